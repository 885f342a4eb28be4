"""What the resources of one file say of each other."""

from collections.abc import Sequence
from typing import TypeVar

from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.cli.manifests.review import Review
from shardlift_operator.core.deployment.joining import joined_spec, pool_conflict

Kind = TypeVar("Kind", bound=Resource)


def _beside(resource: Resource, kind: type[Kind], others: Sequence[Resource]) -> dict[str, Kind]:
    return {
        other.metadata.name: other
        for other in others
        if isinstance(other, kind) and other.metadata.namespace == resource.metadata.namespace
    }


def review_pooling(
    deployment: ModelDeployment, others: Sequence[Resource]
) -> tuple[DeploymentSpec, Review]:
    """With the spec as it is in its pool."""
    spec = deployment.spec
    if spec.pool_ref is None:
        return spec, Review([], [])
    pool = _beside(deployment, EnginePool, others).get(spec.pool_ref.name)
    if conflict := pool_conflict(spec, pool.spec if pool else None):
        return spec, Review([conflict.message], [])
    if pool is None:
        note = f"The EnginePool {spec.pool_ref.name} is not in this file, so it was not compared."
        return spec, Review([], [note])
    return joined_spec(spec, pool), Review([], [])


def gateway_notes(gateway: ModelGateway, others: Sequence[Resource]) -> list[str]:
    """A name that the file lacks may be a typo, or may be defined elsewhere."""
    spec, deployments = gateway.spec, _beside(gateway, ModelDeployment, others)
    notes = []
    if not spec.keys and spec.service.type != "ClusterIP":
        notes.append("Warning: it has no keys, and its Service is open beyond the cluster.")
    if not deployments:
        return notes
    names = {alias.name for alias in spec.aliases}
    for each in deployments.values():
        names |= {each.served_name, *(adapter.name for adapter in each.spec.model.adapters)}
    notes += [
        f"The alias {alias.name} names the deployment {backend.name}, which is not in this file."
        for alias in spec.aliases
        for backend in alias.backends
        if backend.name not in deployments
    ]
    return notes + [
        f"The key {key.name} names the model {model}, which nothing in this file serves."
        for key in spec.keys or ()
        for model in key.models or ()
        if model not in names
    ]
