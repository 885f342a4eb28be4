"""Keeps the deregistration time of running replicas equal to that of the current spec.

That is the time for which a stopping replica still takes requests, while load balancers drop it. It
is a pod annotation, so that changing it restarts nothing.
"""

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
    """Returns the pods whose annotation is out of date, each with the new value.

    Pods that were created without the annotation are skipped, since they do not mount it.
    """
    seconds = str(replica_deregistration_seconds(spec))
    return [
        (pod, {DEREGISTRATION_ANNOTATION: seconds})
        for pod in of_kind(children, "Pod", "engine")
        if annotation(pod, DEREGISTRATION_ANNOTATION) not in (None, seconds)
        and not is_terminating(pod)
    ]
