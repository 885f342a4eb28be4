"""What a ModelBatch and a ModelEvaluation both observe."""

import contextlib
from collections.abc import Iterable

from pydantic import ValidationError

from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.plan.deployment.joining import join_pool
from shardlift_operator.controller.plan.job_planning import Surroundings
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.runtime.context import Context, Kind, resource_key
from shardlift_operator.controller.runtime.pooling import read_pool


def valid_resources(
    context: Context, kind: type[Kind], namespace: str, names: Iterable[str]
) -> dict[str, Kind]:
    """Another resource's invalid spec is reported in its own status, and must not stop this one."""
    found = {}
    for name in names:
        with contextlib.suppress(ValidationError):
            if resource := context.resource(kind, namespace, name):
                found[name] = resource
    return found


def observe_surroundings(
    context: Context, owner: Resource, models: Iterable[str], children: list[Object], now: float
) -> Surroundings:
    namespace = owner.metadata.namespace
    found = valid_resources(context, ModelDeployment, namespace, models)
    for name, model in found.items():
        if reference := model.spec.pool_ref:  # its API key is the pool's
            found[name], _ = join_pool(model, read_pool(context, namespace, reference.name))
    return Surroundings(
        children,
        found,
        context.refusals(resource_key(owner), children, now),
    )
