"""Which model each pod of a pool serves.

Pods that a model no longer needs are released first. Then the replicas that lack a pod take
turns: those of the model that has the fewest first, and among equals the one that has waited
longest. Each takes the best of these that there is:

1. a pod in which its model is parked, if that is free or could be taken as in 4;
2. a free pod;
3. a pod whose model fails to start;
4. a pod whose model is idle, and above its minimum;
5. a released pod that is still finishing requests;
6. a busy pod whose model is above its minimum and has had its turn. This is the last resort of a
   model that would otherwise starve.

A model that loses a pod in 4 or 6 is *displaced*: its count of replicas falls by one, and rises
again with its next waiting request.

A pod always finishes its requests before it changes model, and a stream can last for an hour. A
replica that has waited a few seconds for that is *blocked*. It keeps its pod, but counts as
waiting, so it can overflow, and it changes to any pod of 1 to 4 that turns up.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

PATIENCE_SECONDS = 5.0
"""How long a model waits for a pod to fall idle before it takes a busy one."""
TURN_SECONDS = 10.0
"""A model keeps a busy pod for this long, or for as long as its start took if that is more."""
_LONGEST_START_SECONDS = 1800.0
_PARKED, _FREE, _FAILED, _IDLE, _VACATING, _BUSY = range(6)


@dataclass(frozen=True)
class Claim:
    """One revision of one deployment, which is one `engine` wherever it runs."""

    engine: str
    count: int
    since: float = 0
    """When the count last rose."""
    minimum: int = 0
    elsewhere: int = 0
    """Its ready replicas in ordinary pods. They move in only when a pod is free."""
    stranded: bool = True
    """No ordinary pod is on its way for it."""
    failing: bool = False
    """It has just failed to start, and takes nobody's pod."""


@dataclass(frozen=True)
class PoolPod:
    name: str
    engine: str | None = None
    assigned_at: float = 0
    ready_at: float | None = None
    idle: bool = False
    failed: bool = False
    vacating: bool = False
    parked: tuple[str, ...] = ()
    claimable: bool = True

    def is_blocked(self, now: float) -> bool:
        """Whether its model has waited too long for the previous model's requests to end."""
        waits = self.engine is not None and self.vacating and self.ready_at is None
        return waits and now - self.assigned_at >= PATIENCE_SECONDS

    @property
    def turn_ends_at(self) -> float:
        if self.ready_at is None:
            return self.assigned_at + _LONGEST_START_SECONDS
        return self.ready_at + max(TURN_SECONDS, self.ready_at - self.assigned_at)


@dataclass(frozen=True)
class Move:
    pod: str
    engine: str | None
    """None releases the pod."""
    displaced: str | None = None


@dataclass(frozen=True)
class Placement:
    moves: tuple[Move, ...]
    waiting: tuple[str, ...]
    """An engine for each needed replica that cannot start in a pod, the most urgent first."""


class _Need(NamedTuple):
    """A replica that looks for a pod."""

    claim: Claim
    number: int
    """How many replicas of its claim come before it."""
    blocked_in: str | None


def place(pods: Sequence[PoolPod], claims: Iterable[Claim], now: float) -> Placement:
    wanted = {claim.engine: claim for claim in claims}
    holders = _holders_after_release(pods, wanted)
    held = Counter(holders.values())
    moves = {
        pod.name: Move(pod.name, None) for pod in pods if pod.engine and pod.name not in holders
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
            moves[blocked_in] = Move(blocked_in, None)
        else:
            held[claim.engine] += 1
        if holder:
            held[holder.engine] -= 1
        displaced = holder.engine if holder and not pod.failed else None
        moves[pod.name] = Move(pod.name, claim.engine, displaced)
    return Placement(tuple(moves.values()), tuple(waiting))


def _needs(claim: Claim, held: Counter[str], blocked: Sequence[PoolPod]) -> list[_Need]:
    """The claim's replicas that are blocked, and then those that have no pod."""
    pods: list[str | None] = [pod.name for pod in blocked if pod.engine == claim.engine]
    placed = held[claim.engine] - len(pods)
    pods += [None] * (claim.count - held[claim.engine])
    return [_Need(claim, number, pod) for number, pod in enumerate(pods, placed)]


def _urgency(need: _Need) -> tuple[bool, int, float, str]:
    """The most urgent sorts first."""
    claim, number, _ = need
    return not _is_needed(claim, number), number, claim.since, claim.engine


def _holders_after_release(pods: Sequence[PoolPod], claims: dict[str, Claim]) -> dict[str, str]:
    """By pod. A model keeps its most useful pods."""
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
    """None if the pod is not to be had."""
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
    if holder is None:
        return True
    if not _is_needed(claim, number):
        return False
    starves = claim.stranded and number + claim.elsewhere < max(claim.minimum, 1)
    return rank != _BUSY or (starves and now - claim.since >= PATIENCE_SECONDS)
