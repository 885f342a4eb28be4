"""Extracts from a ModelDeployment what a gateway needs to know about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from shardlift.contract.reports import Problem
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.plan.deployment.hangs import HANG_REASONS
from shardlift_operator.controller.plan.deployment.health import WAKE_TIMEOUT
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.suspension import is_suspended_at_zero
from shardlift_operator.controller.plan.deployment.traffic import (
    has_discovery_service,
    starting_addresses,
)
from shardlift_operator.controller.render.objects import Object, created_at


@dataclass(frozen=True)
class BackendDeployment:
    """A ModelDeployment, as the planner of a gateway sees it."""

    name: str
    labels: Mapping[str, str]
    created_at: float
    names: tuple[str, ...]
    """The served name, then the adapters' names. Empty until a replica has first been ready."""
    awaited_names: tuple[str, ...] = ()
    """The names in its spec that no replica has served yet."""
    max_length: int | None = None
    prefix_aware: bool = False
    has_router: bool = False
    has_discovery_service: bool = False
    """Whether the deployment has a headless Service of its own, so that a gateway needs none."""
    wake_timeout_seconds: float = 600
    pools: tuple[str, ...] = ()
    keyed: bool = False
    """Whether the deployment's replicas require an API key."""
    keyed_pods: tuple[Object, ...] = ()
    """The leader pods of a `keyed` deployment's replicas, with only their metadata."""
    starting: Mapping[str, float] = field(default_factory=dict)
    """The creation time of each starting replica, by address."""
    suspended: bool = False
    failing: bool = False
    problem: Problem | None = None
    """Why the deployment is suspended, stalled, degraded or slow to wake, as its status words it.
    """


def backend_of(observed: Observed, stored: Object) -> BackendDeployment:
    """Returns a deployment as a gateway's backend.

    Only names that have been served get a route, since requests for others might wait for ever.
    """
    deployment, status = observed.deployment, observed.deployment.status
    answering = observed.revisions.get(status.ready_revision or "")
    served = observed.served_names(answering) if answering else ()
    wanted = deployment.served_name, *(each.name for each in deployment.spec.model.adapters)
    backend = BackendDeployment(
        name=deployment.metadata.name,
        labels=stored["metadata"].get("labels", {}),
        created_at=created_at(stored),
        names=served,
        awaited_names=tuple(name for name in wanted if name not in served),
        problem=_problem(deployment),
    )
    if answering is None:
        return backend
    running = {replica.revision for replica in observed.replicas}
    revisions = [answering, *(each for name, each in observed.revisions.items() if name in running)]
    keyed = any(each.api_key for each in revisions)
    pods = (replica.leader for replica in observed.replicas if keyed)
    return replace(
        backend,
        max_length=status.max_length,
        prefix_aware=deployment.spec.routing.policy == "PrefixAware",
        has_router=deployment.spec.routing.policy != "Service",
        has_discovery_service=has_discovery_service(observed),
        wake_timeout_seconds=deployment.spec.scaling.wake_timeout_seconds,
        pools=observed.pool_names,
        keyed=keyed,
        keyed_pods=tuple({"kind": "Pod", "metadata": pod["metadata"]} for pod in pods),
        starting=starting_addresses(observed),
        suspended=is_suspended_at_zero(observed),
        failing=_is_failing(observed),
    )


def _is_failing(observed: Observed) -> bool:
    """Whether the deployment has no ready replica, and a request cannot expect to wake one."""
    status = observed.deployment.status
    if any(replica.ready for replica in observed.replicas):
        return False
    degraded = status.condition("Degraded")
    # A hang is reported for minutes, even after the model has recovered and scaled to zero.
    is_past = degraded and degraded.reason in HANG_REASONS and status.phase in ("Idle", "Waking")
    return not status.is_true("Available") or (status.is_true("Degraded") and not is_past)


def _problem(deployment: ModelDeployment) -> Problem | None:
    if deployment.spec.suspend:
        return Problem(reason="Suspended", message="spec.suspend is true. Set it to false.")
    for name in ("Stalled", "Degraded"):
        if (found := deployment.status.condition(name)) and found.status == "True":
            return Problem(reason=found.reason, message=found.message)
    if (found := deployment.status.condition("Available")) and found.reason == WAKE_TIMEOUT:
        return Problem(reason=found.reason, message=found.message)
    return None
