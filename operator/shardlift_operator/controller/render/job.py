"""Builds Jobs that retry after a transient failure, and stop at the first permanent one."""

from shardlift.contract.reports import PERMANENT_FAILURE
from shardlift_operator.api.base import Resource
from shardlift_operator.controller.render.metadata import child
from shardlift_operator.controller.render.objects import INPUTS_ANNOTATION, Object


def job(
    owner: Resource, name: str, role: str, template: Object, *, inputs: str, retries: int = 3
) -> Object:
    """Returns a Job that runs the pod `template`.

    A Job is never updated. It is replaced when `inputs`, a digest of its settings, changes.
    """
    permanent = {
        "containerName": template["spec"]["containers"][0]["name"],
        "operator": "In",
        "values": [PERMANENT_FAILURE],
    }
    spec = {
        "backoffLimit": retries,
        "podFailurePolicy": {
            "rules": [
                {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
                {"action": "FailJob", "onExitCodes": permanent},
            ]
        },
        "template": template | {"spec": template["spec"] | {"restartPolicy": "Never"}},
    }
    annotations = {INPUTS_ANNOTATION: inputs}
    return child(owner, "batch/v1/Job", name, role, {"spec": spec}, annotations=annotations)
