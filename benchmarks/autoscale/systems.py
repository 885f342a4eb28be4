"""Whole systems on twenty models with long-tailed traffic, each with its own start times.

A peer's models are independent, so each model is run with every setting, and the peer gets the
best combination in hindsight. The budget is the least for which any peer keeps 99% of the requests
on time. Shardlift has one setting for all models, and meets each peer with the best size of pool
within what that peer really used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from benchmarks.autoscale.cluster import SLOTS, EngineQueues, Scenario
from benchmarks.autoscale.contest import LATE_SHARE, PEERS, on_all_cores
from benchmarks.autoscale.long_tail import long_tail
from benchmarks.autoscale.pool import SharedPool
from benchmarks.autoscale.scalers import Hpa, Keda, KubeAi
from benchmarks.autoscale.shapes import SECONDS
from benchmarks.autoscale.simulation import Outcome, Scaler, score, scored_waits, simulate
from benchmarks.autoscale.start_times import STOCK_SECONDS
from benchmarks.autoscale.trace import Request

RATES = (0.5, 2, 8)
"""Requests a second, over all models."""
POOL_SIZES = (4, 8, 12, 16, 17, 18, 19, 20, 21)
_MOST_REPLICAS = 12
_TARGETS = (4, 8, 12, 24)
_QUEUE_TARGETS = (0.1, 2, 64)
_COOLDOWN_SECONDS = (60, 300)


class Choice(NamedTuple):
    """The summed cost and waits of some models, each with one chosen setting."""

    gpu_seconds: int
    late_requests: int
    waits: tuple[list[float], ...]

    def outcome(self) -> Outcome:
        return score([wait for model in self.waits for wait in model], self.gpu_seconds)


@dataclass(frozen=True)
class Comparison:
    rate: float
    requests: int
    peers: dict[str, Outcome]
    pools: dict[int, Outcome]
    """By the number of pods."""

    @property
    def best_peer(self) -> str:
        """The peer with the fewest late requests, even if it could not keep to the budget."""
        return min(self.peers, key=self.peers.__getitem__)

    def ours_against(self, peer: str) -> Outcome:
        """Returns Shardlift's best outcome within the peer's cost, or else its cheapest."""
        budget = self.peers[peer].gpu_seconds
        return min(self.pools.values(), key=lambda run: (max(run.gpu_seconds, budget), run))


def compare_systems() -> list[Comparison]:
    with on_all_cores() as cores:
        return list(cores.map(compare, RATES))


def compare(rate: float) -> Comparison:
    traffic = long_tail(rate)
    requests = sum(request.arrival >= 0 for model in traffic for request in model)
    frontiers = {peer: frontier([list(_choices(peer, m)) for m in traffic]) for peer in PEERS}
    allowed = LATE_SHARE * requests
    every_choice = [choice for choices in frontiers.values() for choice in choices]
    budget = _cheapest_on_time(every_choice, allowed).gpu_seconds
    peers = {
        peer: best_within(choices, budget, allowed).outcome() for peer, choices in frontiers.items()
    }
    pools = {
        pods: SharedPool(traffic, pods, SLOTS, _MOST_REPLICAS).run(SECONDS - 1)
        for pods in POOL_SIZES
    }
    return Comparison(rate, requests, peers, pools)


def best_within(choices: list[Choice], budget: int, allowed: float) -> Choice:
    """Returns the choice with the fewest late requests within the budget.

    If none is within it, the result is that of `_cheapest_on_time`, so a peer that is over the
    budget anyway is not made to save its last few GPU-seconds.
    """
    within = [choice for choice in choices if choice.gpu_seconds <= budget]
    return min(within, key=lambda c: c.late_requests, default=_cheapest_on_time(choices, allowed))


def _cheapest_on_time(choices: list[Choice], allowed: float) -> Choice:
    return min(choices, key=lambda c: (max(c.late_requests, allowed), c.gpu_seconds))


def frontier(models: list[list[Choice]]) -> list[Choice]:
    """Returns the Pareto frontier, by cost and late requests, of one choice for each model."""
    best = [Choice(0, 0, ())]
    for choices in models:
        sums = [
            Choice(
                a.gpu_seconds + b.gpu_seconds, a.late_requests + b.late_requests, a.waits + b.waits
            )
            for a in best
            for b in choices
        ]
        best = []
        for choice in sorted(sums, key=lambda each: each[:2]):
            if not best or choice.late_requests < best[-1].late_requests:
                best.append(choice)
    return best


def _choices(peer: str, requests: list[Request]) -> Iterator[Choice]:
    for least, scaler in _settings(peer):
        cluster = EngineQueues(Scenario(requests, STOCK_SECONDS, _MOST_REPLICAS, least))
        outcome = simulate(cluster, scaler, SECONDS - 1)
        yield Choice(outcome.gpu_seconds, outcome.late_requests, (scored_waits(cluster),))


def _settings(peer: str) -> list[tuple[int, Scaler]]:
    """Returns a peer's settings to try, as (minimum replicas, scaler).

    The HPA cannot go to zero.
    """
    if peer == "hpa":
        return [(1, Hpa(target)) for target in _QUEUE_TARGETS]
    if peer == "kubeai":
        return [(least, KubeAi(target)) for least in (0, 1) for target in _TARGETS]
    sleeping = [(0, Keda(target, seconds)) for target in _TARGETS for seconds in _COOLDOWN_SECONDS]
    return [*sleeping, *((1, Keda(target)) for target in _TARGETS)]
