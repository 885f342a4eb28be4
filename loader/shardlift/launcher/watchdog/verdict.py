"""Decides whether an engine has stalled or hung, from the ages of its signs of life. No I/O."""

from dataclasses import dataclass

UNREADY_SECONDS, HUNG_SECONDS = 20, 30
"""The time without progress after which the replica is unready, and after which vLLM is hung.

The kubelet's probe needs 3 s more to take an unready pod out of its Service.
"""
SILENT_SECONDS = 5
"""The replica turns unready when its API server has neither answered nor used CPU for this long."""
BUSY_UNREADY_SECONDS, BUSY_HUNG_SECONDS = 10, 120
"""The same limits for an API server that uses the CPU but does not answer.

That happens when a large request blocks its event loop.
"""
LONGEST_STEP_SECONDS = 1800
"""A step that lasts this long is a hang even if there are signs of work, which can mislead."""


@dataclass(frozen=True)
class Ages:
    """The seconds since each sign of life was last seen."""

    server_answer: float = 0
    server_cpu: float = 0
    core_answer: float = 0
    batch: float = 0
    """Since the scheduler last ran a batch. Counted only while it has requests that it could run.
    """
    work: float = 0
    """Since any pod of the replica was seen to step, compute, compile or load."""


@dataclass(frozen=True)
class Stall:
    """A lack of progress that has lasted long enough to make the replica unready."""

    what: str
    """What has stalled, as the rest of a sentence that begins with "vLLM's"."""
    is_hung: bool
    """Whether vLLM must be killed. If False, the replica is only unready, and may recover."""


def judge(ages: Ages) -> Stall | None:
    """Returns the engine's worst stall, or None if it is idle or making progress."""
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
