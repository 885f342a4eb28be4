"""What the resources of one file say of each other."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TypeVar

from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment
from shardlift_operator.api.gateway import GatewaySpec, ModelGateway
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.cli.manifests.review import Review, notes_after_refusal
from shardlift_operator.controller.plan.deployment.joining import joined_spec, pool_conflict
from shardlift_operator.controller.plan.gateway.backends import Backend
from shardlift_operator.controller.plan.gateway.names import Offering, plan_names
from shardlift_operator.controller.plan.gateway.problems import spec_problems

Kind = TypeVar("Kind", bound=Resource)

_MISSING_NAMES = ("BackendMissing", "KeyModelMissing")
"""The reasons of a gateway's problems that a deployment in another file may solve."""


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
        return spec, Review([conflict.message], notes_after_refusal(spec))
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
    """Warns of what the operator would report in the gateway's status, and of an open Service."""
    spec, deployments = gateway.spec, _beside(gateway, ModelDeployment, others)
    warnings = []
    if spec.is_open and spec.service.type != "ClusterIP":
        warnings.append("it has no keys, and its Service is open beyond the cluster.")
    if gateway.metadata.name in deployments:
        warnings.append(
            f"the ModelDeployment {gateway.metadata.name} has the same name, and each needs a "
            "Service of that name, so one of them would stall. Rename one."
        )
    for problem in spec_problems(spec, _offerings(gateway, deployments), deployments):
        if problem.reason == "ModelNameTaken" and spec.selector:
            continue  # the selector may leave one of the two out
        if problem.reason not in _MISSING_NAMES:
            warnings.append(problem.message)
        elif deployments:
            warnings.append(f"going by this file alone, {problem.message}")
    if not deployments:
        warnings += _misspelled_aliases(spec)
    return [f"Warning: {warning}" for warning in warnings]


def _offerings(
    gateway: ModelGateway, deployments: Mapping[str, ModelDeployment]
) -> dict[str, Offering]:
    """Returns the names that the gateway would offer if it selected all of these deployments.

    The selector is left out, since a resource's labels are not parsed.
    """
    backends = [
        Backend(
            name=name,
            labels={},
            created_at=position,
            names=(each.served_name, *(adapter.name for adapter in each.spec.model.adapters)),
        )
        for position, (name, each) in enumerate(deployments.items())
    ]
    spec = gateway.spec.model_copy(update={"selector": None})
    return plan_names(gateway.model_copy(update={"spec": spec}), backends)


def _misspelled_aliases(spec: GatewaySpec) -> list[str]:
    """Finds the keys' models that are nearly an alias's name.

    In a file with no deployments, any other name is probably served by one that is elsewhere.
    """
    aliases = [alias.name for alias in spec.aliases]
    backends = {backend.name for alias in spec.aliases for backend in alias.backends}
    return [
        f"the key {key.name} names the model {model}, which nothing in this file serves. Did you "
        f"mean the alias {similar}?"
        for key in spec.keys or ()
        for model in key.models or ()
        if model not in aliases and model not in backends
        for similar in get_close_matches(model, aliases, n=1, cutoff=0.75)
    ]
