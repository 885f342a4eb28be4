"""The stand-in's scheduler: a batch of limited size, a queue, and vLLM's metrics about both."""

import asyncio
import os
import time

from prometheus_client import Counter, Gauge, Histogram

from vllm.faults import EngineDeadError, fail_if_due

SECONDS = (0.01, 0.1, 0.3, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160)


class Scheduler:
    def __init__(self, model, batch_size):
        def metric(kind, name, **options):
            return kind(f"vllm:{name}", name, ("engine", "model_name"), **options).labels(
                "0", model
            )

        self.running = metric(Gauge, "num_requests_running")
        self.waiting = metric(Gauge, "num_requests_waiting")
        self.cache_usage = metric(Gauge, "kv_cache_usage_perc")
        self.generated = metric(Counter, "generation_tokens")
        self.queue_time = metric(Histogram, "request_queue_time_seconds", buckets=SECONDS)
        self.first_token = metric(Histogram, "time_to_first_token_seconds", buckets=SECONDS)
        reasons = ("engine", "model_name", "finished_reason")
        self.finished = Counter("vllm:request_success", "", reasons).labels("0", model, "length")
        self.token_seconds = float(os.environ.get("STANDIN_TOKEN_SECONDS", 0.01))
        self.batch_size = batch_size
        self.slots = asyncio.Semaphore(batch_size)
        self.unfinished = self.answered = 0
        self.accepting, self.aborting = True, False
        self.model, self.errored, self.asleep = model, False, False
        self.is_garbled = False
        self.responsive = asyncio.Event()
        self.responsive.set()

    async def generate(self, tokens):
        """Yield once a token. It yields too few if the engine shuts down meanwhile."""
        try:
            fail_if_due(self.model, self.answered)
        except EngineDeadError:
            self.errored = True
            raise
        assert not self.asleep, "a request reached an engine that is asleep"
        arrived = time.monotonic()
        self._count(+1)
        try:
            async with self.slots:
                started = time.monotonic()
                self.queue_time.observe(started - arrived)
                for index in range(tokens):
                    if self.aborting:
                        return
                    await asyncio.sleep(
                        started + (index + 1) * self.token_seconds - time.monotonic()
                    )
                    await self.responsive.wait()
                    if index == 0:
                        self.first_token.observe(time.monotonic() - arrived)
                    self.generated.inc()
                    yield index
            self.answered += 1
            self.finished.inc()
        finally:
            self._count(-1)

    async def sleep(self, level):
        assert not self.unfinished, "vLLM would cut these requests off"
        self.asleep = True

    async def is_sleeping(self):
        await self.responsive.wait()
        return self.asleep

    async def wake_up(self):
        self.asleep = "STANDIN_WAKE_FAILS" in os.environ
        self.is_garbled = "STANDIN_WAKE_GARBLES" in os.environ
        return not self.asleep

    async def remove_lora(self, lora_id):
        return True

    async def shut_down(self, drain_seconds):
        self.accepting = False
        deadline = time.monotonic() + drain_seconds
        while self.unfinished and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        self.aborting = True

    def _count(self, change):
        self.unfinished += change
        running = min(self.unfinished, self.batch_size)
        self.running.set(running)
        self.waiting.set(self.unfinished - running)
        self.cache_usage.set(running / self.batch_size / 2)
