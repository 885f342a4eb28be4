"""Runs a policy on a cluster, one second at a time, and scores the run."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from benchmarks.autoscale.cluster import Cluster
from benchmarks.autoscale.trace import WARM_UP_SECONDS

LATE_SECONDS = 2
FIRST_DECISION = 30 - WARM_UP_SECONDS
"""No policy is shown the empty engines with which the simulation begins."""


class Scaler(Protocol):
    def act(self, cluster: Cluster, now: float) -> None: ...


class Outcome(NamedTuple):
    late_requests: int
    gpu_seconds: int
    p99_wait: float
    ready_replicas: Sequence[int] = ()
    """For each second from time 0."""

    def __str__(self) -> str:
        return f"{self.late_requests:,} / {self.gpu_seconds:,} / {self.p99_wait:.1f} s"


def scored_waits(cluster: Cluster) -> list[float]:
    """Returns the waits of the requests that arrived after the warm-up."""
    return cluster.waits[bisect_left(cluster.scenario.arrivals, 0) :]


def score(waits: Sequence[float], gpu_seconds: int, ready_replicas: Sequence[int] = ()) -> Outcome:
    seconds = np.array(waits or [0])
    late = int((seconds > LATE_SECONDS).sum())
    return Outcome(late, gpu_seconds, float(np.percentile(seconds, 99)), ready_replicas)


def simulate(cluster: Cluster, scaler: Scaler, last_second: float | None = None) -> Outcome:
    """Runs `scaler` on `cluster` until the trace ends, and returns the scored outcome.

    A GPU is paid for from its pod's creation to the end of its drain. Paying ends with
    `last_second`, or else with the last arrival.
    """
    scenario = cluster.scenario
    if last_second is None:
        last_second = scenario.requests[-1].arrival
    for _ in range(scenario.first_replicas):
        cluster.start(-2 * WARM_UP_SECONDS, scenario.start_seconds)
    gpu_seconds, ready_replicas = 0, []
    for now in count(FIRST_DECISION):
        cluster.advance(now)
        if now > last_second and cluster.is_done:
            break
        scaler.act(cluster, now)
        if 0 <= now <= last_second:
            gpu_seconds += cluster.replicas + len(cluster.gone_at)
            ready_replicas.append(len(cluster.ready))
    return score(scored_waits(cluster), gpu_seconds, ready_replicas)
