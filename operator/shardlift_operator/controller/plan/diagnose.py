"""Reads from the status of a pod or a Job why it fails or is stuck, and words the fix."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from shardlift.contract.reports import Problem, TerminationMessage
from shardlift_operator.api.base import Resource
from shardlift_operator.controller.plan.pending import (
    awaits_volumes,
    mount_problem,
    scheduling_problem,
)
from shardlift_operator.controller.plan.sidecars import lingers, main_container, main_exit, pods_of
from shardlift_operator.controller.plan.unready import was_ready_in_this_run
from shardlift_operator.controller.render.objects import (
    OWNER_ANNOTATION,
    ROLE_LABEL,
    Object,
    annotation,
    controller_uid,
    created_at,
    is_terminating,
    label,
    name_of,
    of_kind,
    owner_key,
    to_seconds,
    true_condition,
)

ENDED_BY_NODE = _EVICTED, _REJECTED = "Evicted", "NodeRejected"

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_MEMORY_FIELDS = {
    "engine": "engine.resources",
    "loader": "loader.resources, or lower loader.bufferSize",
    "slicer": "preprocess.resources",
    **{
        name: f"the chart's pods.resources.{name}"
        for name in ("inspect", "preprocess", "activator", "router")
    },
}
_EVICTION_FIXES = {
    "engine": "Request more of that resource in engine.resources",
    "candidate": "Request more of that resource in engine.resources",
    "pool": "Request more of that resource in engine.resources",
    "gateway": "Request more of that resource in resources",
    "preprocess": "Raise preprocess.scratch for disk, or preprocess.resources for memory",
    "batch": "Request more of that resource in resources",
    "evaluation": "Request more of that resource in resources",
}
_SERVING_ROLES = ("engine", "candidate", "activator", "router", "gateway", "pool")
_KILLED = 128 + 9
_EVICTIONS_KEPT = 2
"""How many of a Job's evicted pods are kept, to tell one eviction from repeated ones."""
_ERROR_LINE = re.compile(r"\b\w*(Error|Exception)\b|\berror\b|out of memory", re.IGNORECASE)
_REASON = re.compile(r"[A-Z][A-Za-z0-9]{0,63}")

Message = TypeVar("Message", bound=BaseModel)


def sanitized_problem(problem: Problem) -> Problem:
    """Returns a pod's own problem with a reason and a length that suit conditions and Events."""
    reason = problem.reason if _REASON.fullmatch(problem.reason) else "Failed"
    return Problem(reason=reason, message=problem.message[:1500])


def _parse(kind: type[Message], text: str) -> Message | None:
    try:
        return kind.model_validate_json(text)
    except ValidationError:
        return None


def last_meaningful_line(log: str) -> str:
    """Returns the log's last line that looks like an error, or else its last line."""
    lines = [line.strip() for line in log.splitlines() if line.strip()]
    errors = [line for line in lines if _ERROR_LINE.search(line)]
    return (errors or lines or ["it logged nothing"])[-1][:400]


def _containers(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _waiting_problem(container: Object) -> Problem | None:
    waiting = container.get("state", {}).get("waiting", {})
    reason, detail = waiting.get("reason"), waiting.get("message", "")
    if reason in _PULL_FAILURES:
        # The kubelet's own message changes at each retry, and each change would cost a status
        # write.
        return Problem(
            reason="ImagePullFailed",
            message=f"cannot pull image {container['image']} for container {container['name']}. "
            "Correct the image's name, or add the registry's Secret to pod.imagePullSecrets.",
        )
    if reason == "CreateContainerConfigError" and "secret" in detail.lower():
        return Problem(
            reason="SecretMissing",
            message=f"{detail}. Create the Secret with that key, or correct the reference to it.",
        )
    if reason in ("CreateContainerConfigError", "CreateContainerError"):
        return Problem(
            reason="ContainerInvalid",
            message=f"container {container['name']} cannot start: {detail}. Correct the spec.",
        )
    return None


def _failure(pod: Object, container: Object) -> Object | None:
    """Returns the container's last failed termination, unless the container has recovered since."""
    ended: Object | None = container.get("state", {}).get("terminated")
    if ended is None and not container.get("ready") and not was_ready_in_this_run(pod, container):
        ended = container.get("lastState", {}).get("terminated")
    return ended if ended and ended["exitCode"] != 0 else None


def killed_at(pod: Object, main: str = "engine") -> float | None:
    """Returns when the main container died of SIGKILL. None after an OOM kill or a recovery."""
    ended = next((_failure(pod, each) for each in _containers(pod) if each["name"] == main), None)
    if not ended or ended["exitCode"] != _KILLED or ended.get("reason") == "OOMKilled":
        return None
    return to_seconds(ended["finishedAt"]) if ended.get("finishedAt") else None


def _exit_problem(pod: Object, container: str, ended: Object) -> Problem:
    if ended.get("reason") == "OOMKilled":
        return Problem(
            reason="OutOfMemory",
            message=f"container {container} ran out of host memory. Raise the memory limit in "
            f"{_MEMORY_FIELDS.get(container, 'resources')}.",
        )
    outcome = _parse(TerminationMessage, ended.get("message", ""))
    if outcome and outcome.problem:
        return sanitized_problem(outcome.problem)
    killed = ", as when it is killed for failing its liveness probe. Before that it logged"
    how = killed * (ended["exitCode"] == _KILLED)
    return Problem(
        reason="EngineCrashed" if container == "engine" else "ContainerCrashed",
        message=f"container {container} exited with status {ended['exitCode']}{how}: "
        f"{last_meaningful_line(ended.get('message', ''))}. For the whole log, run: "
        f"kubectl logs -n {pod['metadata']['namespace']} {name_of(pod)} -c {container}"
        + (" --previous" if pod["spec"].get("restartPolicy") == "Always" else ""),
    )


def reported_exits(pod: Object) -> Iterator[tuple[Problem, float]]:
    """Yields each problem in the termination messages of the pod's containers, with its time."""
    for container, state in product(_containers(pod), ("state", "lastState")):
        ended = container.get(state, {}).get("terminated", {})
        outcome = _parse(TerminationMessage, ended["message"]) if ended.get("message") else None
        if outcome and outcome.problem and ended.get("finishedAt"):
            yield sanitized_problem(outcome.problem), to_seconds(ended["finishedAt"])


def node_problem(pod: Object) -> Problem | None:
    """Returns why the kubelet evicted the pod or refused to start it, if it did."""
    status = pod.get("status", {})
    reason, detail = status.get("reason", ""), status.get("message", "").strip()[:1000]
    if reason == _EVICTED:
        fix = _EVICTION_FIXES.get(label(pod, ROLE_LABEL) or "", "Keep other pods off the node")
        message = f"the node evicted the pod: {detail} {fix}, or use a node that has more."
        return Problem(reason=_EVICTED, message=message)
    if reason == "UnexpectedAdmissionError" or reason.startswith("OutOf"):
        message = (
            f"node {pod['spec'].get('nodeName')} would not start the pod: {detail}. Check the "
            "node and its device plugin, or cordon it."
        )
        return Problem(reason=_REJECTED, message=message)
    return None


def pods_to_clear(owner: Resource, objects: Sequence[Object]) -> list[Object]:
    """Returns the owner's failed pods that should be deleted, since Kubernetes lets them pile up.

    A Job keeps the pods that explain its state.
    """
    jobs = {job["metadata"]["uid"] for job in of_kind(objects, "Job")}
    failed = [
        pod
        for pod in of_kind(objects, "Pod")
        if pod.get("status", {}).get("phase") == "Failed"
        and annotation(pod, OWNER_ANNOTATION) == owner_key(owner)
        and not is_terminating(pod)
    ]
    cleared = [pod for pod in failed if label(pod, ROLE_LABEL) in _SERVING_ROLES]
    for uid in sorted(jobs):
        ended = [pod for pod in failed if controller_uid(pod) == uid and node_problem(pod)]
        cleared += sorted(ended, key=created_at)[:-_EVICTIONS_KEPT]
    return cleared


def pod_problem(pod: Object, main: str = "engine") -> Problem | None:
    """Returns the most specific problem in the pod's status. `main` names its main container."""
    if problem := scheduling_problem(pod) or node_problem(pod):
        return problem
    containers = _containers(pod)
    for container in containers:
        if problem := _waiting_problem(container):
            return problem
    for container, state in product(containers, ("state", "lastState")):
        killed = container.get(state, {}).get("terminated", {})
        has_recovered = true_condition(pod, "Ready") or was_ready_in_this_run(pod, container)
        if killed.get("reason") == "OOMKilled" and not has_recovered:
            return _exit_problem(pod, container["name"], killed)
    # Look at the main container first: when it ends the sidecars are killed, which is not the
    # cause.
    main_last = sorted(containers, key=lambda each: each["name"] == main)
    for container in reversed(main_last):
        if ended := _failure(pod, container):
            return _exit_problem(pod, container["name"], ended)
    return None


def unready_pod_problem(pod: Object, refusals: Mapping[str, str]) -> Problem | None:
    """Returns the problem that Kubernetes reports for an unready pod, including a failed mount.

    `refusals` holds the messages of Events about failed mounts, by pod UID.
    """
    refusal = refusals.get(pod["metadata"]["uid"])
    return pod_problem(pod) or (mount_problem(refusal) if refusal else None)


def refusal_problem(detail: str) -> Problem:
    """Returns the problem and its fix, given the API server's message on refusing an object."""
    detail = re.sub(r'^(Error creating: )?pods "[^"]*" is forbidden: ', "", detail).rstrip(".")
    if "quota" in detail and "must specify" in detail:
        return Problem(
            reason="QuotaExceeded",
            message=f"{detail}. The namespace's ResourceQuota demands these: set them in "
            "engine.resources, loader.resources or a sidecar's resources, and for other "
            "containers in the chart's pods.resources.",
        )
    if "quota" in detail:
        return Problem(
            reason="QuotaExceeded",
            message=f"{detail}. Raise the namespace's ResourceQuota, or ask for less.",
        )
    return Problem(
        reason="AdmissionRefused",
        message=f"the API server refused a child object: {detail}. Correct the spec or the policy.",
    )


@dataclass(frozen=True)
class JobState:
    phase: Literal["Running", "Succeeded", "Failed"]
    problem: Problem | None
    """Why the Job failed, which is always set then, or what delays it while it runs."""
    ended_at: float | None = None
    message: str = ""
    """The termination message of the container that succeeded."""
    lingers: bool = False
    """Whether the Job has succeeded while a sidecar keeps its pod running."""

    def result(self, kind: type[Message]) -> Message | None:
        """Parses the termination message as `kind`. Returns None if it is not one."""
        return _parse(kind, self.message)


def end_is_unexplained(job: Object, objects: Iterable[Object]) -> bool:
    """Whether the Job has ended, while its pods among `objects` do not yet show how."""
    if not (true_condition(job, "Complete") or true_condition(job, "Failed")):
        return False
    exits = [main_exit(job, pod) for pod in pods_of(job, objects)]
    if true_condition(job, "Complete"):
        return not any(ended and ended["exitCode"] == 0 for ended in exits)
    return not all(exits) or len(exits) < max(job["status"].get("failed", 0), 1)


def without_end(job: Object) -> Object:
    """Returns the Job without its conditions, so that it appears to be still running."""
    return job | {"status": job["status"] | {"conditions": []}}


def job_state(job: Object, pods: Iterable[Object], refusal: str | None = None) -> JobState:
    """Returns the state of a Job, judged by its conditions and its pods.

    `pods` may hold any objects. `refusal` is why the Job has no pod that can start, if known.
    """
    own = sorted(pods_of(job, pods), key=created_at, reverse=True)
    for pod in own:
        # The pod's status shows the exit a second or two before the Job's does.
        ended = main_exit(job, pod)
        if ended and ended["exitCode"] == 0:
            ended_at, message = to_seconds(ended["finishedAt"]), ended.get("message", "")
            return JobState("Succeeded", None, ended_at, message, lingers(job, pod))
    if complete := true_condition(job, "Complete"):
        return JobState("Succeeded", None, to_seconds(complete["lastTransitionTime"]))
    if failed := true_condition(job, "Failed"):
        problems = (pod_problem(pod, main_container(job)) for pod in own)
        problem = next(filter(None, problems), None) or Problem(
            reason="JobFailed", message=f"Job {name_of(job)} failed: {failed.get('message')}."
        )
        return JobState("Failed", problem, to_seconds(failed["lastTransitionTime"]))
    if not own and refusal:
        return JobState("Running", refusal_problem(refusal))
    if refusal and any(map(awaits_volumes, own)):
        return JobState("Running", mount_problem(refusal))
    # Evictions never fail a Job, so they are reported here. After a single eviction, a newer pod
    # counts as progress.
    evictions = list(filter(None, map(node_problem, own)))
    if len(evictions) >= _EVICTIONS_KEPT or (evictions and node_problem(own[0])):
        return JobState("Running", evictions[0])
    waiting = [pod for pod in own if pod.get("status", {}).get("phase") == "Pending"]
    return JobState("Running", next(filter(None, map(pod_problem, waiting)), None))
