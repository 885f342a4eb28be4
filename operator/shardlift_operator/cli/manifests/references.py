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


def pool_notes(pool: EnginePool, others: Sequence[Resource]) -> list[str]:
    """Warns if the replicas that are always awake fill more pods than the pool has, or all."""
    members = [
        each
        for each in _beside(pool, ModelDeployment, others).values()
        if each.spec.pool_ref and each.spec.pool_ref.name == pool.metadata.name
    ]
    awake = [each for each in members if each.spec.scaling.min_replicas]
    needed, pods = sum(each.spec.scaling.min_replicas for each in awake), pool.spec.replicas
    if not awake or needed < pods or (needed == pods and awake == members):
        return []
    left_out = members if needed > pods else [each for each in members if each not in awake]
    overflows = {each.spec.pool_ref and each.spec.pool_ref.overflow for each in left_out}
    fates = {True: "take further GPUs in ordinary pods", False: "wait and never start"}
    fate = ", or ".join(text for overflow, text in fates.items() if overflow in overflows)
    minimums = ", ".join(f"{each.metadata.name} {each.spec.scaling.min_replicas}" for each in awake)
    return [
        f"Warning: it has replicas: {pods}, and scaling.minReplicas keeps {needed} awake at all "
        f"times ({minimums}), so the other replicas {fate}. Set minReplicas: 0 on the models that "
        "should take turns (the default is 1), or raise the pool's replicas."
    ]


def gateway_notes(gateway: ModelGateway, others: Sequence[Resource]) -> list[str]:
    """A name that the file lacks may be a typo, or may be defined elsewhere."""
    spec, deployments = gateway.spec, _beside(gateway, ModelDeployment, others)
    notes = []
    if spec.is_open and spec.service.type != "ClusterIP":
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
