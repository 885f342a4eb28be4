"""Decides from the ages of an engine's last signs of life whether it is hung. No I/O."""

from dataclasses import dataclass

UNREADY_SECONDS, HUNG_SECONDS = 20, 30
"""Without progress. The kubelet's probe needs 3 s more to take the pod out of its Service."""
SILENT_SECONDS = 5
"""After which a server that neither answers nor runs is unready."""
BUSY_UNREADY_SECONDS, BUSY_HUNG_SECONDS = 10, 120
"""For a server that runs and does not answer, as when a large request blocks its event loop."""
LONGEST_STEP_SECONDS = 1800
"""Signs of work can mislead, so they excuse a step for only this long."""


@dataclass(frozen=True)
class Ages:
    """The seconds since each sign was last seen."""

    server_answer: float = 0
    server_cpu: float = 0
    core_answer: float = 0
    batch: float = 0
    """Counted only while the scheduler has requests that it could run."""
    work: float = 0
    """A step, a computation, a compilation or a load, in any pod of the replica."""


@dataclass(frozen=True)
class Stall:
    what: str
    """Completes the sentence "vLLM's ..."."""
    is_hung: bool
    """If not, the replica is only unready, and may recover."""


def judge(ages: Ages) -> Stall | None:
    """None for an engine that is idle or making progress."""
    stalls = [each for each in (_server_stall(ages), _core_stall(ages)) if each]
    return max(stalls, key=lambda stall: stall.is_hung, default=None)


def _server_stall(ages: Ages) -> Stall | None:
    silent, frozen = ages.server_answer, min(ages.server_answer, ages.server_cpu)
    if frozen < SILENT_SECONDS and silent < BUSY_UNREADY_SECONDS:
        return None
    is_hung = frozen >= HUNG_SECONDS or silent >= BUSY_HUNG_SECONDS
    return Stall(f"API server has not answered for {silent:.0f} s", is_hung)


def _core_stall(ages: Ages) -> Stall | None:
    stalled = max(ages.core_answer, ages.batch)
    if stalled >= LONGEST_STEP_SECONDS:
        return Stall(f"core has not finished a step for {stalled:.0f} s", is_hung=True)
    if (idle := min(stalled, ages.work)) < UNREADY_SECONDS:
        return None
    if ages.batch > ages.core_answer:
        what = f"scheduler has had requests and run none for {stalled:.0f} s"
    else:
        what = f"core has not finished a step for {stalled:.0f} s, and nothing is computing"
    return Stall(what, idle >= HUNG_SECONDS)
