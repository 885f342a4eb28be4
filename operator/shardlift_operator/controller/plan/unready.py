"""Explains why a pod that was ready has turned unready, although no container has ended."""

from typing import NamedTuple

from shardlift.contract.reports import Problem
from shardlift_operator.controller.render.objects import (
    Object,
    condition_of,
    is_terminating,
    name_of,
    to_seconds,
    true_condition,
)

UNRESPONSIVE, NODE_LOST = "PodUnresponsive", "NodeLost"
UNRESPONSIVE_SECONDS = 5
"""How long to wait for an unready pod to report an error."""
_ROUNDING_SECONDS = 2


class Silence(NamedTuple):
    """The problem of a pod that has stopped answering, and the time at which Kubernetes noticed."""

    problem: Problem
    since: float


def _unready_since(pod: Object) -> float | None:
    ready = condition_of(pod, "Ready") or {}
    changed = ready.get("lastTransitionTime") if ready.get("status") == "False" else None
    return to_seconds(changed) if changed else None


def was_ready_in_this_run(pod: Object, container: Object) -> bool:
    """Whether the pod turned unready after the container last started."""
    started = container.get("state", {}).get("running", {}).get("startedAt")
    since = _unready_since(pod)
    return bool(started and since and since > to_seconds(started) + _ROUNDING_SECONDS)


def is_stopping(pod: Object) -> bool:
    """Whether the pod was deleted or is being evicted. Such a pod turns unready to drain."""
    return is_terminating(pod) or bool(true_condition(pod, "DisruptionTarget"))


def silence_of(pod: Object) -> Silence | None:
    """Returns why the pod has stopped answering: its node is lost, or its readiness probe fails.

    Returns None for a pod that is ready, starting, restarting or draining.
    """
    since, node = _unready_since(pod), pod["spec"].get("nodeName")
    if since is None:
        return None
    # Only the node controller and readiness gates make a pod unready while its containers are
    # ready.
    is_gated = (condition_of(pod, "Ready") or {}).get("reason") == "ReadinessGatesNotReady"
    if (condition_of(pod, "ContainersReady") or {}).get("status") == "True" and not is_gated:
        message = (
            f"node {node} has stopped reporting, so pod {name_of(pod)} takes no requests. "
            "Kubernetes replaces the pod once it evicts it. Repair the node, or delete it."
        )
        return Silence(Problem(reason=NODE_LOST, message=message), since)
    if is_stopping(pod):
        return None
    for container in pod["status"].get("containerStatuses", ()):
        if not container.get("ready") and was_ready_in_this_run(pod, container):
            message = (
                f"container {container['name']} of pod {name_of(pod)} was ready and has stopped "
                "passing its readiness probe. It is restarted if it fails its liveness probe too. "
                f"If this recurs, check node {node} for a stuck GPU or a lack of memory or CPU."
            )
            return Silence(Problem(reason=UNRESPONSIVE, message=message), since)
    return None
