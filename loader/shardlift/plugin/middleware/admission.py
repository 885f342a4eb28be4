"""Admission control: admits proxies' requests in order, when the engine is able to start them.

vLLM's running and waiting gauges lag: a request shows in them only after the engine's next step. So
requests whose response has not begun are counted too, as far as the gauges do not account for them.
An engine with no waiting requests may take a burst, which doubles with each step. An engine with a
queue is kept just one request ahead, so that it never idles and the other requests can still go to
another replica.
"""

import asyncio
import os
from dataclasses import dataclass

from prometheus_client import REGISTRY

from shardlift.contract.admission import ADMISSION_SECONDS

_GAUGES = ("vllm:num_requests_running", "vllm:num_requests_waiting")
_AHEAD = 2
_FIRST_BURST = 16
_POLL_SECONDS = 0.003


@dataclass(frozen=True)
class Gauges:
    """vLLM's own counts of its running and waiting requests."""

    running: int
    waiting: int


def has_capacity(in_flight: int, silent: int, gauges: Gauges | None, slots: int | None) -> bool:
    """Whether the engine can take one more request.

    `silent` is how many of the requests in flight have not yet sent a byte of their response body.
    `slots` is --max-num-seqs, if that was given.
    """
    if gauges is None:
        return slots is None or in_flight < slots
    if slots is not None and min(in_flight, gauges.running + silent) >= slots:
        return False
    if in_flight < _AHEAD:  # an idle engine does not update its gauges, so they may be stale
        return True
    backlog = max(gauges.waiting, min(silent, in_flight - gauges.running))
    return backlog < (_AHEAD if gauges.waiting else max(_FIRST_BURST, gauges.running))


def read_gauges() -> Gauges | None:
    """Reads vLLM's gauges from this process's Prometheus registry.

    Returns None with --disable-log-stats, and with several API processes, since each of those sees
    only some of the requests.
    """
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        return None
    sums = {
        metric.name: int(sum(sample.value for sample in metric.samples))
        for metric in REGISTRY.restricted_registry(_GAUGES).collect()
    }
    return Gauges(*(sums[name] for name in _GAUGES)) if len(sums) == len(_GAUGES) else None


class AdmissionControl:
    """Holds the counts of requests in flight, and makes new requests wait for capacity in order."""

    def __init__(self, slots: int | None) -> None:
        self._slots = slots
        self._turn = asyncio.Lock()
        self.in_flight = self.silent = 0

    async def wait_for_capacity(self) -> bool:
        """Waits briefly for capacity. Returns False on a timeout.

        On True, the caller must add the request to the counts before its next `await`.
        """
        try:
            async with asyncio.timeout(ADMISSION_SECONDS), self._turn:
                while not has_capacity(self.in_flight, self.silent, read_gauges(), self._slots):
                    await asyncio.sleep(_POLL_SECONDS)
        except TimeoutError:
            return False
        return True
