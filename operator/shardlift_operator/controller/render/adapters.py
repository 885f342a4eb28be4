"""The ConfigMap that lists a revision's LoRA adapters.

The list is kept out of the pod template, so that it can change without replacing the pods.
"""

from collections.abc import Sequence

from shardlift.contract.assignments import ASSIGNMENT_DIR, ASSIGNMENT_NAME, PodAssignment
from shardlift.contract.tasks import Adapter
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.render import pod
from shardlift_operator.controller.render.metadata import child
from shardlift_operator.controller.render.naming import child_name
from shardlift_operator.controller.render.objects import REVISION_LABEL, Object
from shardlift_operator.controller.render.revision import Revision


def adapters_name(deployment: ModelDeployment, revision: str) -> str:
    return child_name(deployment, "adapters", revision)


def adapters_access(deployment: ModelDeployment, revision: str) -> pod.Wiring:
    source = {"configMap": {"name": adapters_name(deployment, revision)}}
    return pod.volume("assignment", ASSIGNMENT_DIR, source, read_only=True)


def adapters_config(
    deployment: ModelDeployment, revision: Revision, adapters: Sequence[Adapter]
) -> Object:
    assert revision.task
    task = revision.task.model_copy(update={"adapters": tuple(adapters)})
    text = PodAssignment(revision=revision.name, task=task).model_dump_json(exclude_defaults=True)
    return child(
        deployment,
        "v1/ConfigMap",
        adapters_name(deployment, revision.name),
        "adapters",
        {"data": {ASSIGNMENT_NAME: text}},
        labels={REVISION_LABEL: revision.name},
    )


def adapters_in(config: Object) -> tuple[Adapter, ...]:
    """Returns the adapters that a ConfigMap lists, or none if it cannot be parsed."""
    try:
        return PodAssignment.model_validate_json(config["data"][ASSIGNMENT_NAME]).task.adapters
    except (KeyError, ValueError):
        return ()
