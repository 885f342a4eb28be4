"""Puts one engine to sleep and wakes it, and measures the memory that each of those needs."""

import json
import logging

from shardlift.contract.engine_control import ControlRequest, WorkerMemory
from shardlift.errors import ShardliftError
from shardlift.launcher.attempt import Running
from shardlift.launcher.control import Call
from shardlift.launcher.first_request import Post
from shardlift.launcher.pool.parking_memory import can_wake, freed_bytes, sleep_bytes
from shardlift.launcher.pool.wake_check import Sample, difference, read_sample, sample_requests

_SLEEP_SECONDS, _WAKE_SECONDS = 600, 120

log = logging.getLogger(__name__)


class Parking:
    """Puts one engine to sleep, and wakes it.

    Only the engine's own thread may call the methods that take `running`.
    """

    def __init__(self, *, allowed: bool = False, offloads: bool = False) -> None:
        """`offloads` says that the platform's sleep moves the weights to host memory."""
        self._allowed, self._offloads = allowed, allowed and offloads
        # Sleep mode turns some of vLLM's fast paths off, so it is enabled only if it will be used.
        self.engine_args = ("--enable-sleep-mode",) if self._offloads else ()
        self.asleep = self._has_slept = False
        self.is_switching = False
        """Whether vLLM is going to sleep or waking."""
        self.other_engines = 0
        """How many other engines the pod has. When that drops, a blocked wake is tried again."""
        self._others_at_shortage: int | None = None
        """How many other engines the pod had when this one last lacked GPU memory for a wake."""
        self._awake_memory: list[WorkerMemory] = []
        """Each worker's memory, as measured just before the sleep."""
        self._sleep_bytes: int | None = 0
        self._wake_bytes: list[int] = []
        """For each worker, the most GPU memory that a sleep has freed."""
        self._first_sample: tuple[Post, Sample] | None = None

    def bytes_to_sleep(self) -> int | None:
        """Returns the host memory that a sleep needs, or None if the engine cannot be parked."""
        if self._first_sample is None:  # the check after a wake needs a sample
            return None
        return 0 if self.asleep else self._sleep_bytes

    def lacks_gpu_memory(self) -> bool:
        """Whether another parked engine must end before this one fits on its GPUs again."""
        return self._others_at_shortage == self.other_engines

    def take_first_sample(self, running: Running) -> None:
        """Records the answer that the engine must give again after each wake."""
        if not self._allowed:
            return
        for post in sample_requests(running.endpoint.task, running.endpoint.model):
            if not (call := _call(running, post)).failure:
                self._first_sample = post, read_sample(call.answer)
                return
        log.warning("%s refused a sample request, so it will not be parked", running.endpoint.model)

    def measure_for_sleep(self, running: Running) -> None:
        """Works out the result of `bytes_to_sleep`, for an engine that has no requests left."""
        self._others_at_shortage = None
        if self._offloads and not self.asleep:
            self._awake_memory = workers = _measure(running)
            self._sleep_bytes = sleep_bytes(workers, self._has_slept) if workers else None

    def sleep(self, running: Running) -> bool:
        """Puts the engine to sleep unless it already is asleep, and returns True."""
        if not self.asleep:
            self.asleep = self._has_slept = True
            self._switch(running, ControlRequest(verb="Sleep"), _SLEEP_SECONDS)
            if self._offloads:
                freed = freed_bytes(self._awake_memory, _measure(running))
                self._wake_bytes = list(map(max, freed, self._wake_bytes or freed))
        return True

    def waits_for_gpu_memory(self, running: Running) -> bool:
        """Measures the GPUs if the pod's engines have changed, and returns `lacks_gpu_memory`."""
        others = self.other_engines
        if self._offloads and others and others != self._others_at_shortage:
            fits = can_wake(_measure(running), self._wake_bytes)
            self._others_at_shortage = None if fits else others
            if not fits:
                log.info("%s needs the GPU memory of a parked engine", running.endpoint.model)
                running.status.changes.announce()
        return others == self._others_at_shortage

    def wake(self, running: Running) -> None:
        """Wakes the engine. Raises ShardliftError unless it answers as it did before it slept."""
        self._switch(running, ControlRequest(verb="Wake"), _WAKE_SECONDS)
        if self._first_sample:
            post, before = self._first_sample
            call = _call(running, post)
            if how := call.failure or difference(before, read_sample(call.answer)):
                raise ShardliftError(f"vLLM answered differently after its wake: {how}")
        self.asleep, self._others_at_shortage = False, None

    def _switch(self, running: Running, order: ControlRequest, seconds: float) -> None:
        self.is_switching = True
        failure = _call(running, order, seconds).failure
        self.is_switching = False
        if failure:
            raise ShardliftError(f"vLLM did not {order.verb.lower()}: {failure}")


def _measure(running: Running) -> list[WorkerMemory]:
    """Returns each worker's memory. Empty if vLLM cannot measure it, which prevents parking."""
    call = _call(running, ControlRequest(verb="Measure"))
    if call.failure:
        log.warning("cannot measure the memory of %s: %s", running.endpoint.model, call.failure)
        return []
    return [WorkerMemory.model_validate(each) for each in json.loads(call.answer)]


def _call(running: Running, what: ControlRequest | Post, seconds: float = _WAKE_SECONDS) -> Call:
    call = Call(running.endpoint, what, seconds, running.status.changes.announce)
    running.supervisor.wait(lambda: call.ended, 0.1)
    return call
