"""Many models in one EnginePool, under the real autoscaler and the real placement.

Every model may go to zero, and overflows to ordinary pods when the pool is full. The pool's GPUs
are paid for all the time, whether or not a model is awake on them.
"""

import math
from collections import Counter
from dataclasses import dataclass, field

from benchmarks.autoscale.cluster import Engine, Scenario
from benchmarks.autoscale.proxy_queue import ProxyQueue
from benchmarks.autoscale.scalers import Shardlift
from benchmarks.autoscale.simulation import FIRST_DECISION, Outcome, score, scored_waits
from benchmarks.autoscale.start_times import COLD_SECONDS, PARKED_SECONDS, WARM_SECONDS
from benchmarks.autoscale.trace import WARM_UP_SECONDS, Request
from shardlift.contract.assignments import IDLE_SECONDS
from shardlift_operator.api.pool import PoolSpec
from shardlift_operator.controller.plan.deployment.pooled import ReplicaCounts, overflow_count
from shardlift_operator.controller.plan.pool.placement import Claim, PodReassignment, PoolPod, place

_MOST_PARKED = PoolSpec().parked
_INSTANT = 1e-6


@dataclass
class _Model:
    name: str
    cluster: ProxyQueue
    scaler: Shardlift
    count: int = 1
    """A new deployment is started once, to prove it."""
    since: float = -WARM_UP_SECONDS
    ordinary: list[Engine] = field(default_factory=list)
    """Its replicas outside the pool, the oldest first."""

    def resize(self, now: float) -> None:
        is_due = self.count and self.scaler.is_decision_due(self.cluster, now)
        if is_due or (self.cluster.held and not self.count):
            count = self.scaler.decide(self.cluster, self.count, now).replicas
            self.count, self.since = count, now if count > self.count else self.since

    def answering(self, now: float) -> int:
        return sum(engine.ready_at <= now for engine in self.ordinary)

    def claim(self, now: float) -> Claim:
        elsewhere = self.answering(now)
        return Claim(self.name, self.count, self.since, 0, elsewhere, stranded=not self.ordinary)

    def overflow(self, waiting: int, now: float) -> None:
        cluster, outside = self.cluster, ReplicaCounts(len(self.ordinary), self.answering(now))
        inside = ReplicaCounts(
            cluster.replicas - outside.replicas, len(cluster.ready) - outside.ready
        )
        wanted = overflow_count(self.count, waiting, inside, outside)
        while len(self.ordinary) < wanted:
            self.ordinary.append(self.cluster.start(now, COLD_SECONDS))
        while len(self.ordinary) > wanted:
            self.cluster.drain(self.ordinary.pop(), now)


@dataclass
class _Pod:
    name: str
    awake: tuple[_Model, Engine] | None = None
    vacated_at: float = -math.inf
    parked: list[str] = field(default_factory=list)
    """The least recently used first."""

    def seen(self, now: float) -> PoolPod:
        vacating, parked = self.vacated_at > now, tuple(self.parked)
        if not self.awake:
            return PoolPod(self.name, vacating=vacating, parked=parked)
        model, engine = self.awake
        return PoolPod(
            self.name,
            model.name,
            assigned_at=engine.created_at,
            ready_at=engine.ready_at if engine.ready_at <= now else None,
            idle=now - max(engine.ready_at, engine.busy_until) >= IDLE_SECONDS,
            vacating=vacating,
            parked=parked,
        )

    def assign(self, model: _Model | None, now: float) -> None:
        if self.awake:
            (leaving, engine), self.awake = self.awake, None
            leaving.cluster.stop(engine)
            self.vacated_at = max(self.vacated_at, engine.busy_until)
            if engine.ready_at <= now:
                self.parked.append(leaving.name)
        if model:
            seconds = PARKED_SECONDS if model.name in self.parked else WARM_SECONDS
            self.awake = model, model.cluster.start(now, max(self.vacated_at - now, 0) + seconds)
            self.parked = [name for name in self.parked if name != model.name]
        del self.parked[: max(0, len(self.parked) - _MOST_PARKED)]


class SharedPool:
    def __init__(self, traffic: list[list[Request]], pods: int, target: float, most: int) -> None:
        """`most` is the maximum number of replicas of each model."""
        clusters = (ProxyQueue(Scenario(each, COLD_SECONDS, most, 0)) for each in traffic)
        self._models = {
            str(n): _Model(str(n), cluster, Shardlift(target)) for n, cluster in enumerate(clusters)
        }
        self._pods = {str(n): _Pod(str(n)) for n in range(pods)}

    def run(self, last_second: float) -> Outcome:
        models = self._models.values()
        now: float = FIRST_DECISION
        gpu_seconds = 0
        while now <= last_second or not all(model.cluster.is_done for model in models):
            for model in models:
                model.cluster.advance(now)
                model.resize(now)
            self._place(now)
            if now % 1 == 0 and 0 <= now <= last_second:
                gpu_seconds += len(self._pods)
                gpu_seconds += sum(len(m.ordinary) + len(m.cluster.gone_at) for m in models)
            # A request at zero does not wait for the next second.
            wakes = (model.cluster.next_arrival for model in models if not model.count)
            now = min(math.floor(now) + 1, max(min(wakes, default=math.inf), now) + _INSTANT)
        return score([w for model in models for w in scored_waits(model.cluster)], gpu_seconds)

    def _place(self, now: float) -> None:
        pods = [pod.seen(now) for pod in self._pods.values()]
        placement = place(pods, [m.claim(now) for m in self._models.values() if m.count], now)
        for move in placement.moves:
            self._carry_out(move, now)
        waiting = Counter(placement.waiting)
        for model in self._models.values():
            if model.ordinary or model.name in waiting:
                model.overflow(waiting[model.name], now)

    def _carry_out(self, move: PodReassignment, now: float) -> None:
        self._pods[move.pod].assign(self._models[move.engine] if move.engine else None, now)
        if move.displaced:
            self._models[move.displaced].count -= 1
