"""Explains why a pod is Pending: it cannot be scheduled, or its volumes cannot be mounted."""

import re

from shardlift.contract.reports import Problem
from shardlift_operator.controller.render.objects import ROLE_LABEL, Object, condition_of, label

UNSCHEDULABLE, MOUNT_FAILED = "Unschedulable", "MountFailed"

_PROXY_FIELDS = "pod.tolerations or the chart's pods.resources"
_PLACING_FIELDS = {
    "inspect": "preprocess.nodeSelector or pod.tolerations",
    "preprocess": "preprocess.resources, preprocess.nodeSelector or pod.tolerations",
    "activator": _PROXY_FIELDS,
    "router": _PROXY_FIELDS,
}


def scheduling_problem(pod: Object) -> Problem | None:
    scheduled = condition_of(pod, "PodScheduled")
    if not scheduled or scheduled.get("reason") != UNSCHEDULABLE:
        return None
    detail = scheduled.get("message", "").partition(" preemption:")[0]
    detail = detail.replace("no new claims to deallocate", "").strip(" .,")
    role = label(pod, ROLE_LABEL) or ""
    fields = _PLACING_FIELDS.get(role, "the resources, pod.nodeSelector or pod.tolerations")
    fix = f"Add such a node, or change {fields}."
    if re.search(r'persistentvolumeclaim "[^"]*" not found', detail):
        fix = "Create that claim in this namespace, or correct its name in the spec."
    elif role == "preprocess" and "ephemeral-storage" in detail:
        fix += " To take the Job's disk from a StorageClass, set preprocess.scratchClassName."
    elif role == "preprocess" and "volume" in detail.lower():
        fix += " Check too that the source's claim and any preprocess.scratchClassName exist."
    return Problem(reason=UNSCHEDULABLE, message=f"no node can run the pod: {detail}. {fix}")


def awaits_volumes(pod: Object) -> bool:
    """Whether the pod has a node but no sandbox, which the kubelet makes once all volumes mount."""
    sandbox = condition_of(pod, "PodReadyToStartContainers") or {}
    return pod.get("status", {}).get("phase") == "Pending" and sandbox.get("status") == "False"


def mount_problem(detail: str) -> Problem:
    return Problem(
        reason=MOUNT_FAILED,
        message=f"{detail[:1000].rstrip('.')}. Create what the volume names, or correct the spec.",
    )
