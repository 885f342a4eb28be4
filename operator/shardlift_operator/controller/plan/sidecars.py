"""Job pods with a sidecar that is not native, as a service mesh may inject.

Such a sidecar runs on after the main container has ended, so Kubernetes never ends the pod, nor
its Job. A pod whose main container failed is therefore stopped. That keeps its log, and the Job
retries or fails by its own rules. After a success the Job would run a stopped pod again, so there
the planners remove the Job once they have its result.
"""

from collections.abc import Iterable

from shardlift_operator.controller.render.objects import (
    Object,
    controller_uid,
    is_terminating,
    of_kind,
)

STOP_PATCH: Object = {"spec": {"activeDeadlineSeconds": 1}}
"""The one change to a pod that has the kubelet end it without deleting it."""


def main_container(job: Object) -> str:
    """In a pod it need not be the first: sidecars are put before it, and statuses are sorted."""
    return str(job["spec"]["template"]["spec"]["containers"][0]["name"])


def pods_of(job: Object, objects: Iterable[Object]) -> list[Object]:
    return [pod for pod in of_kind(objects, "Pod") if controller_uid(pod) == job["metadata"]["uid"]]


def _states(pod: Object) -> dict[str, Object]:
    containers = pod.get("status", {}).get("containerStatuses", ())
    return {container["name"]: container.get("state", {}) for container in containers}


def main_exit(job: Object, pod: Object) -> Object | None:
    ended: Object | None = _states(pod).get(main_container(job), {}).get("terminated")
    return ended


def lingers(job: Object, pod: Object) -> bool:
    """Whether only a sidecar keeps the pod from ending."""
    unfinished = any("terminated" not in state for state in _states(pod).values())
    return unfinished and main_exit(job, pod) is not None


def pods_to_stop(job: Object, objects: Iterable[Object]) -> list[Object]:
    return [
        pod
        for pod in pods_of(job, objects)
        if (ended := main_exit(job, pod))
        and ended["exitCode"] != 0
        and lingers(job, pod)
        and not is_terminating(pod)
        and pod["spec"].get("activeDeadlineSeconds") != STOP_PATCH["spec"]["activeDeadlineSeconds"]
    ]
