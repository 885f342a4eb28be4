"""Builds the parts that the Jobs of a ModelBatch and of a ModelEvaluation have in common."""

from collections.abc import Sequence
from typing import Literal

from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.render.access import store_access
from shardlift_operator.controller.render.job import job
from shardlift_operator.controller.render.naming import child_name
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.placement import DO_NOT_EVICT
from shardlift_operator.controller.render.pod import Container, Wiring, resources, user_variables
from shardlift_operator.controller.render.pod_template import pod_template

_MEMORY_REQUESTS = {"batch": "512Mi", "evaluation": "1536Mi"}
_LIMITS = {"cpu": "4", "memory": "8Gi"}


def model_job(
    owner: ModelBatch | ModelEvaluation,
    role: Literal["batch", "evaluation"],
    command: Sequence[str],
    wiring: Wiring,
    settings: Settings,
    inputs: str,
) -> Object:
    spec = owner.spec
    requests = {"cpu": "500m", "memory": _MEMORY_REQUESTS[role], "ephemeral-storage": "1Gi"}
    container = Container(
        role,
        settings.workloads_image,
        command,
        user_variables(spec.env) + store_access(settings.store) + wiring,
        resources(requests, _LIMITS, settings.pods.resources.get(role), spec.resources),
    )
    template = pod_template(
        owner, role, settings.pods, spec.pod, container, annotations=DO_NOT_EVICT
    )
    return job(owner, child_name(owner, role), role, template, inputs=inputs)
