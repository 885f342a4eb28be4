"""The real policy, and models of its peers at their default timings."""

import math
from collections import deque
from collections.abc import Callable

from benchmarks.autoscale.cluster import SCRAPE_SECONDS, Cluster
from benchmarks.autoscale.simulation import Scaler
from shardlift_operator.controller.plan.autoscale import AutoscalerState, Decision, step
from shardlift_operator.controller.plan.autoscale_inputs import Fleet, FleetReplica, Policy


class Shardlift:
    def __init__(self, target: float) -> None:
        self._target = target
        self._memory = AutoscalerState()
        self._held = 0
        self._scraped: dict[str, FleetReplica] = {}

    def act(self, cluster: Cluster, now: float) -> None:
        if self.is_decision_due(cluster, now):
            decision = self.decide(cluster, cluster.replicas, now)
            cluster.scale(decision.replicas, now, decision.idlest)

    def is_decision_due(self, cluster: Cluster, now: float) -> bool:
        """Returns whether the policy's input may have changed at this time.

        The real operator decides every second. The simulation skips the seconds in which nothing
        changes.
        """
        is_holding = bool(self._held or cluster.held)
        return now % SCRAPE_SECONDS in (0, 1) or (is_holding and now % 1 == 0)

    def decide(self, cluster: Cluster, replicas: int, now: float) -> Decision:
        # A scrape takes a second to reach the operator, as it does for the peers.
        if now % SCRAPE_SECONDS == 1:
            self._scraped = {
                e.name: FleetReplica(e.name, True, e.created_at, e.scraped) for e in cluster.ready
            }
        members = [
            self._scraped.get(e.name) or FleetReplica(e.name, True, e.created_at)
            for e in cluster.ready
        ]
        members += [FleetReplica(e.name, False, e.created_at) for e in cluster.starting]
        self._held = cluster.held
        fleet = Fleet(replicas, tuple(members), self._held, cluster.start_seconds)
        policy = Policy(cluster.scenario.min_replicas, cluster.scenario.max_replicas, self._target)
        self._memory, decision = step(policy, self._memory, fleet, now)
        return decision


class Hpa:
    """The HorizontalPodAutoscaler on a Pods metric, vllm:num_requests_waiting."""

    SYNC_SECONDS = 15
    STABILIZATION_SECONDS = 300
    TOLERANCE = 0.1

    def __init__(self, target: float) -> None:
        self._target = target
        self._advice: deque[int] = deque(maxlen=self.STABILIZATION_SECONDS // self.SYNC_SECONDS)

    def act(self, cluster: Cluster, now: float) -> None:
        if now % self.SYNC_SECONDS != 1:  # just after a scrape, which is its best case
            return
        current, advice = cluster.replicas, self._advise(cluster)
        if not self._advice:
            self._advice.append(current)
        self._advice.append(advice)
        if advice > current:
            cluster.scale(min(advice, max(2 * current, current + 4)), now)
        else:
            cluster.scale(min(current, max(1, *self._advice)), now)

    def _advise(self, cluster: Cluster) -> int:
        queues = [engine.scraped.waiting for engine in cluster.ready if engine.scraped]
        if not queues:
            return cluster.replicas
        rising = sum(queues) > self._target * len(queues)
        # Pods with no metric count as idle on the way up, and as on target on the way down.
        total = sum(queues) + (0 if rising else self._target * (cluster.replicas - len(queues)))
        ratio = total / (self._target * cluster.replicas)
        if abs(ratio - 1) <= self.TOLERANCE or (ratio > 1) != rising:
            return cluster.replicas
        return math.ceil(total / self._target)


class Keda(Hpa):
    """KEDA's Prometheus scaler on running + waiting requests: an External metric for the HPA.

    KEDA itself only makes the steps to and from zero, for which it has its HTTP add-on.
    """

    def __init__(self, target: float, cooldown_seconds: float = 300) -> None:
        super().__init__(target)
        self._cooldown_seconds = cooldown_seconds
        self._routed, self._used_at = 0, -math.inf

    def act(self, cluster: Cluster, now: float) -> None:
        _wake(cluster)
        if cluster.routed != self._routed or any(cluster.active) or not cluster.ready:
            self._routed, self._used_at = cluster.routed, now
        if not cluster.scenario.min_replicas and now - self._used_at >= self._cooldown_seconds:
            cluster.scale(0, now)
        if cluster.replicas:
            super().act(cluster, now)
        else:
            self._advice.clear()

    def _advise(self, cluster: Cluster) -> int:
        loads = [engine.scraped for engine in cluster.ready if engine.scraped]
        total = sum(load.running + load.waiting for load in loads) + cluster.held
        if abs(total / (self._target * cluster.replicas) - 1) <= self.TOLERANCE:
            return cluster.replicas
        return math.ceil(total / self._target)


class KubeAi:
    """KubeAI's autoscaler: a moving average of the active requests, which its own proxy counts."""

    INTERVAL_SECONDS = 10
    WINDOW_SECONDS = 600
    SCALE_DOWN_DELAY_SECONDS = 30

    def __init__(self, target: float) -> None:
        self._target = target
        self._active: deque[int] = deque(maxlen=self.WINDOW_SECONDS // self.INTERVAL_SECONDS)
        self._scale_downs = 0

    def act(self, cluster: Cluster, now: float) -> None:
        _wake(cluster)
        if now % self.INTERVAL_SECONDS:
            return
        self._active.append(sum(cluster.active) + cluster.held)
        wanted = math.ceil(sum(self._active) / len(self._active) / self._target)
        self._scale_downs = self._scale_downs + 1 if wanted < cluster.replicas else 0
        if not 0 < self._scale_downs <= self.SCALE_DOWN_DELAY_SECONDS // self.INTERVAL_SECONDS:
            cluster.scale(wanted, now)


def _wake(cluster: Cluster) -> None:
    """Starts the first replica at the instant when a request arrives, as a peer's proxy does."""
    if not cluster.replicas and cluster.held:
        cluster.scale(1, cluster.next_arrival)


SCALERS: dict[str, Callable[[float], Scaler]] = {
    "shardlift": Shardlift,
    "hpa": Hpa,
    "keda": Keda,
    "kubeai": KubeAi,
}
