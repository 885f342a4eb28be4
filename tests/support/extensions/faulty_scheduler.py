"""A scheduler for real vLLM whose KV cache has no free block once FAULT_FILE exists."""

import os

from vllm.v1.core.sched.async_scheduler import AsyncScheduler


class Leaking(AsyncScheduler):
    def schedule(self, *arguments):
        if os.path.exists(os.environ["FAULT_FILE"]):
            self.kv_cache_manager.allocate_slots = lambda *_, **__: None
        return super().schedule(*arguments)
