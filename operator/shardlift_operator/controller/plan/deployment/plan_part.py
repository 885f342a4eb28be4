"""The partial plan that each step of the deployment's planner returns, and helpers for verdicts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from shardlift.contract.reports import ENGINE_HUNG, Problem
from shardlift_operator.controller.plan.base import Event, Finding, Verdict
from shardlift_operator.controller.plan.pending import MOUNT_FAILED, UNSCHEDULABLE
from shardlift_operator.controller.plan.proxy_membership import RouteRequest
from shardlift_operator.controller.plan.unready import NODE_LOST, UNRESPONSIVE
from shardlift_operator.controller.render.objects import Object

INSUFFICIENT_GPUS, POOL_FULL, POOL_POD_BUSY = "InsufficientGpus", "PoolFull", "PoolPodBusy"
SHORTAGES = (INSUFFICIENT_GPUS, UNSCHEDULABLE, "QuotaExceeded", POOL_FULL, POOL_POD_BUSY)
"""The condition reasons which mean that a replica is sound, and only lacks capacity to run on."""
_MAY_BE_TRANSIENT = (
    UNSCHEDULABLE,
    INSUFFICIENT_GPUS,
    POOL_FULL,
    POOL_POD_BUSY,
    MOUNT_FAILED,
    ENGINE_HUNG,
    UNRESPONSIVE,
    NODE_LOST,
)
NODE_WAIT_SECONDS = 300
"""How long a node or a volume gets to appear before a pending pod counts as a stall."""


@dataclass(frozen=True)
class PlanPart:
    """One step's contribution to a plan. Parts combine with `+`, and the first verdict wins."""

    verdict: Verdict | None = None
    """The verdict to report, if the spec has got no further than this step."""
    children: tuple[Object, ...] = ()
    status: Mapping[str, object] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    events: tuple[Event, ...] = ()
    pod_annotations: tuple[tuple[Object, dict[str, str]], ...] = ()
    pod_deletions: tuple[Object, ...] = ()
    requeue: float | None = None
    route_requests: tuple[RouteRequest, ...] | None = None
    """The routes that the deployment needs on shared proxies. None leaves them as they are."""

    def __add__(self, later: "PlanPart") -> "PlanPart":
        return PlanPart(
            self.verdict or later.verdict,
            self.children + later.children,
            {**self.status, **later.status},
            self.findings + later.findings,
            self.events + later.events,
            self.pod_annotations + later.pod_annotations,
            self.pod_deletions + later.pod_deletions,
            soonest([self.requeue, later.requeue]),
            self.route_requests if later.route_requests is None else later.route_requests,
        )


def soonest(delays: Iterable[float | None]) -> float | None:
    return min((delay for delay in delays if delay is not None), default=None)


def verdict_for_problem(problem: Problem, phase: str, waited: float) -> Verdict:
    """Returns the verdict for a problem that has lasted for `waited` seconds.

    A problem that may resolve itself is Reconciling for `NODE_WAIT_SECONDS`, and then Stalled. Any
    other problem is Stalled at once.
    """
    if problem.reason in _MAY_BE_TRANSIENT and waited < NODE_WAIT_SECONDS:
        return Verdict("Reconciling", phase, problem.reason, problem.message)
    return Verdict.stalled(problem)


def rolling_out(revision: str, replaces: bool) -> Verdict:
    phase = "Updating" if replaces else "Starting"
    return Verdict("Reconciling", phase, phase, f"revision {revision} is being rolled out")
