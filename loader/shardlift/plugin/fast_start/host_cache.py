"""On a CPU, allocates the KV cache from newly mapped pages, so that start-up need not zero it.

A thread faults the pages in afterwards, so that a lack of memory shows early and not under load.

Private vLLM names, tried on 0.33.0: `gpu_model_runner.allocate_kv_cache`.
"""

from typing import Any


def allocate_without_writing() -> None:
    from vllm.platforms import current_platform

    if not current_platform.is_cpu():
        return
    from vllm.v1.worker import gpu_model_runner

    from shardlift.plugin.fast_start.fresh_pages import FreshZeros

    original = gpu_model_runner.allocate_kv_cache

    def allocate_fresh(*arguments: Any, **options: Any) -> Any:
        with FreshZeros():
            return original(*arguments, **options)

    gpu_model_runner.allocate_kv_cache = allocate_fresh
