"""Checks the references between the deployments, pools and gateways of one manifest file."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import TypeVar

from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment
from shardlift_operator.api.gateway import GatewaySpec, ModelGateway
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.cli.manifests.review import Review, notes_after_refusal
from shardlift_operator.controller.plan.deployment.pool_spec import joined_spec, pool_conflict
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment
from shardlift_operator.controller.plan.gateway.names import Offering, plan_names
from shardlift_operator.controller.plan.gateway.problems import spec_problems

Kind = TypeVar("Kind", bound=Resource)

_MISSING_NAMES = ("BackendMissing", "KeyModelMissing")
"""The reasons for gateway problems that a deployment in another file might resolve."""


def _in_same_namespace(
    resource: Resource, kind: type[Kind], others: Sequence[Resource]
) -> dict[str, Kind]:
    """Returns the resources of `kind` that are in the same namespace as `resource`, by name."""
    return {
        other.metadata.name: other
        for other in others
        if isinstance(other, kind) and other.metadata.namespace == resource.metadata.namespace
    }


def review_pooling(
    deployment: ModelDeployment, others: Sequence[Resource]
) -> tuple[DeploymentSpec, Review]:
    """Checks a deployment against its EnginePool, if it has one.

    Returns the spec and the findings. The spec has the pool's settings merged in, if the pool is in
    the file and does not conflict with it.
    """
    spec = deployment.spec
    if spec.pool_ref is None:
        return spec, Review([], [])
    pool = _in_same_namespace(deployment, EnginePool, others).get(spec.pool_ref.name)
    if conflict := pool_conflict(spec, pool.spec if pool else None):
        return spec, Review([conflict.message], notes_after_refusal(spec))
    if pool is None:
        note = f"The EnginePool {spec.pool_ref.name} is not in this file, so it was not compared."
        return spec, Review([], [note])
    return joined_spec(spec, pool), Review([], [])


def pool_notes(pool: EnginePool, others: Sequence[Resource]) -> list[str]:
    """Warns if the `minReplicas` of a pool's deployments leave some replicas without a pod."""
    members = [
        each
        for each in _in_same_namespace(pool, ModelDeployment, others).values()
        if each.spec.pool_ref and each.spec.pool_ref.name == pool.metadata.name
    ]
    awake = [each for each in members if each.spec.scaling.min_replicas]
    needed, pods = sum(each.spec.scaling.min_replicas for each in awake), pool.spec.replicas
    if not awake or needed < pods or (needed == pods and awake == members):
        return []
    left_out = members if needed > pods else [each for each in members if each not in awake]
    overflows = {each.spec.pool_ref and each.spec.pool_ref.overflow for each in left_out}
    outcomes = {True: "take further GPUs in ordinary pods", False: "wait and never start"}
    outcome = ", or ".join(text for overflow, text in outcomes.items() if overflow in overflows)
    minimums = ", ".join(f"{each.metadata.name} {each.spec.scaling.min_replicas}" for each in awake)
    return [
        f"Warning: it has replicas: {pods}, and scaling.minReplicas keeps {needed} awake at all "
        f"times ({minimums}), so the other replicas {outcome}. Set minReplicas: 0 on the models "
        "that should take turns (the default is 1), or raise the pool's replicas."
    ]


def gateway_notes(gateway: ModelGateway, others: Sequence[Resource]) -> list[str]:
    """Returns warnings about a gateway.

    They cover the problems that the operator would report in its status, and a Service that is
    exposed outside the cluster with no keys.
    """
    spec, deployments = gateway.spec, _in_same_namespace(gateway, ModelDeployment, others)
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
        BackendDeployment(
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
    """Returns a warning for each model in a key's `models` that looks like a misspelled alias.

    In a file with no deployments, any other unknown name probably belongs to a deployment in
    another file.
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
