"""Keeps the replicas' deregistration time equal to that of the current spec."""

from collections.abc import Iterable

from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.controller.render.deregistration import (
    DEREGISTRATION_ANNOTATION,
    replica_deregistration_seconds,
)
from shardlift_operator.controller.render.objects import Object, annotation, is_terminating, of_kind


def deregistration_updates(
    spec: DeploymentSpec, children: Iterable[Object]
) -> list[tuple[Object, dict[str, str]]]:
    """The pods to annotate. Skips those created without the annotation: they do not mount it."""
    seconds = str(replica_deregistration_seconds(spec))
    return [
        (pod, {DEREGISTRATION_ANNOTATION: seconds})
        for pod in of_kind(children, "Pod", "engine")
        if annotation(pod, DEREGISTRATION_ANNOTATION) not in (None, seconds)
        and not is_terminating(pod)
    ]
