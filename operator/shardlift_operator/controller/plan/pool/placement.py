"""The pool's scheduler, which decides the model that each pod serves.

It is a greedy scheduler with max-min fairness, cache affinity and preemption. First it releases the
pods that a model does not need any more. Then it goes through the replicas that lack a pod: first
those of the model that has the fewest, and among equals the one that has waited longest. Each
replica takes the best pod that there is, in this order:

1. a pod in which its model is parked, if that pod is free or could be taken as in 3 or 4;
2. a free pod;
3. a pod whose model fails to start;
4. a pod whose model is idle, and has more than its minimum of replicas;
5. a released pod that is still draining its requests;
6. a busy pod whose model has more than its minimum and has used up its time slice. This is the
   last resort of a model that would otherwise starve.

A model that is preempted in 4 or 6 is *displaced*: its replica count falls by one, and rises again
with its next waiting request.

A pod always drains its requests before it changes model, and a stream can last for an hour. A
replica that has waited a few seconds for that is *blocked*. It keeps its pod, but counts as
waiting. So it can overflow into an ordinary pod, and it moves to any pod of 1 to 4 that becomes
available.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

WAIT_TIMEOUT_SECONDS = 5.0
"""How long a replica waits before it preempts a busy pod, or counts as blocked in a draining one.
"""
TURN_SECONDS = 10.0
"""The time slice: a model keeps a busy pod for this long, or for as long as its start took if more.
"""
_LONGEST_START_SECONDS = 1800.0
_PARKED, _FREE, _FAILED, _IDLE, _VACATING, _BUSY = range(6)


@dataclass(frozen=True)
class Claim:
    """The replicas that one revision of a deployment asks of the pool. `engine` is its key."""

    engine: str
    count: int
    since: float = 0
    """When the count last rose, or a replica was lost."""
    minimum: int = 0
    """The number of replicas below which the model is not preempted, unless it fails to start."""
    elsewhere: int = 0
    """How many of its replicas are ready in ordinary pods. They move in only when a pod is free."""
    stranded: bool = True
    """Whether no ordinary pod is on its way for the model, so that it depends on the pool."""
    failing: bool = False
    """Whether the model has recently failed to start. It then preempts no other model."""


@dataclass(frozen=True)
class PoolPod:
    """What the scheduler knows of one ready pod of the pool."""

    name: str
    engine: str | None = None
    assigned_at: float = 0
    ready_at: float | None = None
    idle: bool = False
    failed: bool = False
    vacating: bool = False
    """Whether an engine that has lost this pod is still draining its requests."""
    parked: tuple[str, ...] = ()
    claimable: bool = True
    """Whether the pod may be given another model."""

    def is_blocked(self, now: float) -> bool:
        """Whether the pod's model has waited too long for the previous model's requests to end."""
        waits = self.engine is not None and self.vacating and self.ready_at is None
        return waits and now - self.assigned_at >= WAIT_TIMEOUT_SECONDS

    @property
    def turn_ends_at(self) -> float:
        if self.ready_at is None:
            return self.assigned_at + _LONGEST_START_SECONDS
        return self.ready_at + max(TURN_SECONDS, self.ready_at - self.assigned_at)


@dataclass(frozen=True)
class PodReassignment:
    """A change of the model that one pod serves."""

    pod: str
    engine: str | None
    """The pod's new engine. None releases the pod."""
    displaced: str | None = None
    """The engine that is preempted, if any."""


@dataclass(frozen=True)
class PoolPlacement:
    """The scheduler's result: the pods to reassign, and the replicas that still wait."""

    moves: tuple[PodReassignment, ...]
    waiting: tuple[str, ...]
    """The engine of each needed replica that cannot start in a pod, the most urgent first."""


class _Need(NamedTuple):
    """A replica that needs a pod."""

    claim: Claim
    number: int
    """How many replicas of the same claim come before this one."""
    blocked_in: str | None
    """The name of the draining pod in which the replica waits, if it is blocked."""


def place(pods: Sequence[PoolPod], claims: Iterable[Claim], now: float) -> PoolPlacement:
    """Runs the scheduler once, as the module's docstring describes."""
    wanted = {claim.engine: claim for claim in claims}
    holders = _holders_after_release(pods, wanted)
    held = Counter(holders.values())
    moves = {
        pod.name: PodReassignment(pod.name, None)
        for pod in pods
        if pod.engine and pod.name not in holders
    }
    blocked = [pod for pod in pods if pod.name in holders and pod.is_blocked(now)]
    needs = (need for claim in wanted.values() for need in _needs(claim, held, blocked))
    lacking = sorted(needs, key=_urgency)
    sought = {need.claim.engine for need in lacking}
    offered, waiting = [pod for pod in pods if pod.claimable and pod not in blocked], []
    for claim, number, blocked_in in lacking:
        choices = []
        for pod in offered:
            holder = wanted.get(holders.get(pod.name, ""))
            rank = _rank(pod, holder, held[holder.engine] if holder else 0, claim, now)
            if rank is None or (blocked_in and rank >= _VACATING):
                continue
            if _may_take(rank, holder, claim, number, now):
                spares = len(sought.intersection(pod.parked)), len(pod.parked)
                richest = -held[holder.engine] if holder else 0
                choices.append(((rank, richest, *spares, pod.turn_ends_at, pod.name), pod, holder))
        if not choices:
            waiting += [claim.engine] if _is_needed(claim, number) else []
            continue
        _, pod, holder = min(choices, key=lambda choice: choice[0])
        offered.remove(pod)
        if blocked_in:
            moves[blocked_in] = PodReassignment(blocked_in, None)
        else:
            held[claim.engine] += 1
        if holder:
            held[holder.engine] -= 1
        displaced = holder.engine if holder and not pod.failed else None
        moves[pod.name] = PodReassignment(pod.name, claim.engine, displaced)
    return PoolPlacement(tuple(moves.values()), tuple(waiting))


def _needs(claim: Claim, held: Counter[str], blocked: Sequence[PoolPod]) -> list[_Need]:
    """Returns the claim's replicas that are blocked, and then those that have no pod."""
    pods: list[str | None] = [pod.name for pod in blocked if pod.engine == claim.engine]
    placed = held[claim.engine] - len(pods)
    pods += [None] * (claim.count - held[claim.engine])
    return [_Need(claim, number, pod) for number, pod in enumerate(pods, placed)]


def _urgency(need: _Need) -> tuple[bool, int, float, str]:
    """Returns the key that sorts the most urgent replica first."""
    claim, number, _ = need
    return not _is_needed(claim, number), number, claim.since, claim.engine


def _holders_after_release(pods: Sequence[PoolPod], claims: dict[str, Claim]) -> dict[str, str]:
    """Returns the engine that keeps each pod, by pod name. A model keeps its most useful pods."""
    kept: Counter[str] = Counter()
    holders = {}
    for pod in sorted(
        pods, key=lambda p: (p.failed, p.ready_at is None, p.vacating, not p.claimable, p.idle)
    ):
        if (claim := claims.get(pod.engine or "")) and kept[claim.engine] < claim.count:
            kept[claim.engine] += 1
            holders[pod.name] = claim.engine
    return holders


def _is_needed(claim: Claim, number: int) -> bool:
    return number < claim.count - claim.elsewhere and not claim.failing


def _rank(pod: PoolPod, holder: Claim | None, holds: int, claim: Claim, now: float) -> int | None:
    """Returns how good the pod is for the claim, lowest first, or None if it is unavailable."""
    if holder is None:
        if pod.vacating or (pod.engine and pod.ready_at is not None and not pod.idle):
            return _VACATING
        return _PARKED if claim.engine in pod.parked else _FREE
    if holder.engine == claim.engine:
        return None
    if pod.failed:
        return _PARKED if claim.engine in pod.parked else _FAILED
    if holds + holder.elsewhere <= holder.minimum:
        return None
    if pod.idle:
        return _PARKED if claim.engine in pod.parked else _IDLE
    return _BUSY if now >= pod.turn_ends_at else None


def _may_take(rank: int, holder: Claim | None, claim: Claim, number: int, now: float) -> bool:
    """Whether the replica may take the pod. Only a starving model may preempt a busy one."""
    if holder is None:
        return True
    if not _is_needed(claim, number):
        return False
    starves = claim.stranded and number + claim.elsewhere < max(claim.minimum, 1)
    return rank != _BUSY or (starves and now - claim.since >= WAIT_TIMEOUT_SECONDS)
