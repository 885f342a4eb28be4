"""Lets offered requests in by turns, while the engine could start them.

vLLM's gauges lag: a request shows in them only after the engine's next step. So the requests that
have not begun to answer are counted too, as far as the gauges do not account for them. An engine
with nothing waiting may take a burst, which doubles with each step. One that has a queue is kept
just one request ahead, so that it never idles and the rest stay free to go to another replica.
"""

import asyncio
import os
from dataclasses import dataclass

from prometheus_client import REGISTRY

from shardlift.contract.door import DOOR_SECONDS

_GAUGES = ("vllm:num_requests_running", "vllm:num_requests_waiting")
_AHEAD = 2
_FIRST_BURST = 16
_LOOK_SECONDS = 0.003


@dataclass(frozen=True)
class Gauges:
    running: int
    waiting: int


def has_room(in_flight: int, silent: int, gauges: Gauges | None, slots: int | None) -> bool:
    """`silent` of the requests in flight have not yet sent a byte of their answer."""
    if gauges is None:
        return slots is None or in_flight < slots
    if slots is not None and min(in_flight, gauges.running + silent) >= slots:
        return False
    if in_flight < _AHEAD:  # an idle engine leaves its gauges as they were
        return True
    backlog = max(gauges.waiting, min(silent, in_flight - gauges.running))
    return backlog < (_AHEAD if gauges.waiting else max(_FIRST_BURST, gauges.running))


def read_gauges() -> Gauges | None:
    """None with --disable-log-stats, and with several API processes, which each see a part."""
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        return None
    sums = {
        metric.name: int(sum(sample.value for sample in metric.samples))
        for metric in REGISTRY.restricted_registry(_GAUGES).collect()
    }
    return Gauges(*(sums[name] for name in _GAUGES)) if len(sums) == len(_GAUGES) else None


class Door:
    def __init__(self, slots: int | None) -> None:
        self._slots = slots
        self._turn = asyncio.Lock()
        self.in_flight = self.silent = 0

    async def wait_for_room(self) -> bool:
        """On True, count the request in before the next `await`."""
        try:
            async with asyncio.timeout(DOOR_SECONDS), self._turn:
                while not has_room(self.in_flight, self.silent, read_gauges(), self._slots):
                    await asyncio.sleep(_LOOK_SECONDS)
        except TimeoutError:
            return False
        return True
