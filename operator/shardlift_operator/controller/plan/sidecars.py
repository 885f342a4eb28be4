"""Handles Job pods with a sidecar that is not a native one, such as a service mesh may inject.

Such a sidecar keeps running after the main container has ended, so Kubernetes never ends the pod or
its Job. The operator therefore stops a pod whose main container has failed. That keeps the pod's
log, and the Job retries or fails by its own rules. Stopping a pod that has succeeded would make the
Job run it again, so in that case the planners delete the Job once they have its result.
"""

from collections.abc import Iterable

from shardlift_operator.controller.render.objects import (
    Object,
    controller_uid,
    is_terminating,
    of_kind,
)

STOP_PATCH: Object = {"spec": {"activeDeadlineSeconds": 1}}
"""The only patch that makes the kubelet end a pod without the pod being deleted."""


def main_container(job: Object) -> str:
    """Returns the name of the Job's main container, which is the first in its template.

    In a pod it need not be the first: sidecars are injected before it, and statuses are sorted.
    """
    return str(job["spec"]["template"]["spec"]["containers"][0]["name"])


def pods_of(job: Object, objects: Iterable[Object]) -> list[Object]:
    return [pod for pod in of_kind(objects, "Pod") if controller_uid(pod) == job["metadata"]["uid"]]


def _states(pod: Object) -> dict[str, Object]:
    containers = pod.get("status", {}).get("containerStatuses", ())
    return {container["name"]: container.get("state", {}) for container in containers}


def main_exit(job: Object, pod: Object) -> Object | None:
    """Returns the `terminated` state of the pod's main container, or None if it has not ended."""
    ended: Object | None = _states(pod).get(main_container(job), {}).get("terminated")
    return ended


def lingers(job: Object, pod: Object) -> bool:
    """Whether only a sidecar keeps the pod from ending."""
    unfinished = any("terminated" not in state for state in _states(pod).values())
    return unfinished and main_exit(job, pod) is not None


def pods_to_stop(job: Object, objects: Iterable[Object]) -> list[Object]:
    """Returns the Job's pods whose main container has failed while a sidecar keeps running."""
    return [
        pod
        for pod in pods_of(job, objects)
        if (ended := main_exit(job, pod))
        and ended["exitCode"] != 0
        and lingers(job, pod)
        and not is_terminating(pod)
        and pod["spec"].get("activeDeadlineSeconds") != STOP_PATCH["spec"]["activeDeadlineSeconds"]
    ]
