"""Gathers the inputs that the planners of ModelBatches and ModelEvaluations both need."""

import contextlib
from collections.abc import Iterable

from pydantic import ValidationError

from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.plan.deployment.pool_spec import join_pool
from shardlift_operator.controller.plan.model_jobs import JobObservations
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.runtime.context import ControllerContext, Kind, resource_key
from shardlift_operator.controller.runtime.deployment_pools import read_pool


def valid_resources(
    context: ControllerContext, kind: type[Kind], namespace: str, names: Iterable[str]
) -> dict[str, Kind]:
    """Returns, by name, those of the named resources that exist and are valid.

    An invalid spec is reported in its own resource's status, and must not stop another resource.
    """
    found = {}
    for name in names:
        with contextlib.suppress(ValidationError):
            if resource := context.resource(kind, namespace, name):
                found[name] = resource
    return found


def observe_job_inputs(
    context: ControllerContext,
    owner: Resource,
    models: Iterable[str],
    children: list[Object],
    now: float,
) -> JobObservations:
    """Returns the owner's children, the deployments in `models`, and why its pods do not start."""
    namespace = owner.metadata.namespace
    found = valid_resources(context, ModelDeployment, namespace, models)
    for name, model in found.items():
        if reference := model.spec.pool_ref:  # a pooled model has its pool's API key
            found[name], _ = join_pool(model, read_pool(context, namespace, reference.name))
    return JobObservations(
        children,
        found,
        context.refusals(resource_key(owner), children, now),
    )
