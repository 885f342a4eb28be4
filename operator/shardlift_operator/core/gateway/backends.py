"""A ModelDeployment, as a gateway sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardlift_operator.api.pods import KeyRef
from shardlift_operator.core.deployment.observed import Observed
from shardlift_operator.core.deployment.suspension import is_suspended_at_zero
from shardlift_operator.core.deployment.traffic import starting_addresses
from shardlift_operator.render.objects import Object, created_at


@dataclass(frozen=True)
class Backend:
    name: str
    labels: Mapping[str, str]
    created_at: float
    names: tuple[str, ...]
    """The served name, then the adapters' names."""
    prefix_aware: bool = False
    wake_timeout_seconds: float = 600
    pools: tuple[str, ...] = ()
    keyed: bool = False
    own_key: KeyRef | None = None
    """Set while it has replicas that take no other key."""
    keyed_pods: tuple[Object, ...] = ()
    """Their metadata alone."""
    starting: Mapping[str, float] = field(default_factory=dict)
    suspended: bool = False
    failing: bool = False


def backend_of(observed: Observed, stored: Object) -> Backend | None:
    """None until a replica has answered: a request would wait for what may never work."""
    deployment, status = observed.deployment, observed.deployment.status
    answering = observed.revisions.get(status.ready_revision or "")
    if answering is None:
        return None
    running = {replica.revision for replica in observed.replicas}
    revisions = [answering, *(each for name, each in observed.revisions.items() if name in running)]
    keyed = any(each.api_key for each in revisions)
    pods = (replica.leader for replica in observed.replicas if keyed)
    in_trouble = not status.is_true("Available") or status.is_true("Degraded")
    return Backend(
        name=deployment.metadata.name,
        labels=stored["metadata"].get("labels", {}),
        created_at=created_at(stored),
        names=observed.served_names(answering),
        prefix_aware=deployment.spec.routing.policy == "PrefixAware",
        wake_timeout_seconds=deployment.spec.scaling.wake_timeout_seconds,
        pools=observed.pool_names,
        keyed=keyed,
        own_key=next((each.api_key for each in revisions if each.refuses_gateways), None),
        keyed_pods=tuple({"kind": "Pod", "metadata": pod["metadata"]} for pod in pods),
        starting=starting_addresses(observed),
        suspended=is_suspended_at_zero(observed),
        failing=in_trouble and not any(replica.ready for replica in observed.replicas),
    )
