"""Gives each policy its best target, and compares them at equal cost.

Fewer late requests can always be bought with more GPUs. So a scenario's budget is the least for
which any peer keeps 99% of the requests on time, and each peer takes its best target within that.
Shardlift then gets only the GPU-seconds that the best peer really used.
"""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import repeat

from benchmarks.autoscale.cluster import SLOTS, EngineQueues, Scenario
from benchmarks.autoscale.proxy_queue import ProxyQueue
from benchmarks.autoscale.scalers import SCALERS, Shardlift
from benchmarks.autoscale.simulation import Outcome, simulate
from benchmarks.autoscale.trace import Request, resize, with_warm_up

LATE_SHARE = 0.01
PEERS = ("hpa", "keda", "kubeai")
NO_PROXY = "no proxy"
"""Our policy at the same target, with its queue in the engines. It shows what the proxy adds."""
START_SECONDS = (20, 120)
Sizes = tuple[tuple[int, int], ...]
SIZES: Sizes = ((1, 1), (5, 5), (20, 20), (1, 20))
"""Replicas that the busiest minute would need, at the trace's ends and in its middle."""
UTILIZATION = 0.8
_TARGETS = (1, 3, 6, 9, 12, 16, 24, 64)
_QUEUE_TARGETS = (0.01, 0.1, 0.5, 2, 8, 64)
_REFINEMENTS = 5
_MOST_PROCESSES = 8
_FIRST_TARGET, _STRIDE = 10.0, 1.4


class Sweep:
    """The outcomes of one policy in one scenario, for each target that was tried."""

    def __init__(self, scenario: Scenario, policy: str, targets: Iterable[float]) -> None:
        self._scenario = scenario
        self._policy = policy
        self.outcomes: dict[float, Outcome] = {}
        for target in targets:
            self._run(target)

    def _run(self, target: float) -> None:
        cluster = (EngineQueues if self._policy in PEERS else ProxyQueue)(self._scenario)
        self.outcomes[target] = simulate(cluster, SCALERS[self._policy](target))

    def bracket(self, budget: int) -> None:
        """Find a target on each side of the budget, in fewer runs than the peers' grid takes."""
        target, strides = _FIRST_TARGET, 0
        while target not in self.outcomes and _TARGETS[0] <= target <= _TARGETS[-1]:
            self._run(target)
            strides += 1 if self.outcomes[target].gpu_seconds > budget else -1
            target = _FIRST_TARGET * _STRIDE**strides

    def refine(self, low_enough: Callable[[Outcome], bool]) -> None:
        """Bisect towards the highest target that is low enough."""
        for _ in range(_REFINEMENTS):
            low = max((t for t, outcome in self.outcomes.items() if low_enough(outcome)), default=0)
            higher = [target for target in self.outcomes if target > low]
            if not low or not higher or min(higher) / low < 1.005:
                return
            self._run(math.sqrt(low * min(higher)))

    def best_within(self, budget: int) -> tuple[float, Outcome]:
        """Returns the best target within the budget and its outcome, or else the cheapest."""
        self.refine(lambda outcome: outcome.gpu_seconds > budget)
        return min(
            self.outcomes.items(),
            key=lambda run: (max(run[1].gpu_seconds, budget), *run[1][:2]),
        )


@dataclass
class Heat:
    name: str
    scenario: Scenario
    sweeps: dict[str, Sweep]
    best: dict[str, tuple[float, Outcome]]


def run_peers(name: str, scenario: Scenario) -> Heat:
    allowed = LATE_SHARE * sum(request.arrival >= 0 for request in scenario.requests)
    sweeps = {
        policy: Sweep(scenario, policy, _QUEUE_TARGETS if policy == "hpa" else _TARGETS)
        for policy in PEERS
    }
    for sweep in sweeps.values():
        sweep.refine(lambda outcome: outcome.late_requests <= allowed)
    budget = min(
        (outcome for sweep in sweeps.values() for outcome in sweep.outcomes.values()),
        key=lambda outcome: (max(outcome.late_requests, allowed), outcome.gpu_seconds),
    ).gpu_seconds
    return Heat(
        name, scenario, sweeps, {p: sweep.best_within(budget) for p, sweep in sweeps.items()}
    )


def total(heats: list[Heat], policy: str) -> dict[str, int]:
    outcomes = [heat.best[policy][1] for heat in heats]
    return {
        "late_requests": sum(outcome.late_requests for outcome in outcomes),
        "gpu_seconds": sum(outcome.gpu_seconds for outcome in outcomes),
    }


def best_peer(heats: list[Heat]) -> str:
    return min(PEERS, key=lambda peer: total(heats, peer)["late_requests"])


def run_ours(heat: Heat, rival: str) -> Heat:
    budget = heat.best[rival][1].gpu_seconds
    sweep = heat.sweeps["shardlift"] = Sweep(heat.scenario, "shardlift", ())
    sweep.bracket(budget)
    target, _ = heat.best["shardlift"] = sweep.best_within(budget)
    heat.best[NO_PROXY] = target, simulate(EngineQueues(heat.scenario), Shardlift(target))
    return heat


def make_scenarios(trace: list[Request], sizes: Sizes) -> dict[str, Scenario]:
    scenarios, each = {}, SLOTS * UTILIZATION
    for ends, middle in sizes:
        requests = with_warm_up(resize(trace, ends * each, middle * each))
        size = str(ends) if ends == middle else f"{ends} to {middle}"
        for start in START_SECONDS:
            scenarios[f"size {size}, {start} s start"] = Scenario(requests, start, 2 * middle + 2)
    return scenarios


def on_all_cores() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_PROCESSES))


def run_contest(trace: list[Request], sizes: Sizes = SIZES) -> list[Heat]:
    scenarios = make_scenarios(trace, sizes)
    with on_all_cores() as cores:
        heats = list(cores.map(run_peers, scenarios, scenarios.values()))
        return list(cores.map(run_ours, heats, repeat(best_peer(heats))))
