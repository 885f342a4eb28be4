"""The readiness of a ModelGateway or an EnginePool, each of which runs as one Deployment."""

from collections.abc import Mapping, Sequence

from shardlift.contract.reports import Problem
from shardlift_operator.controller.plan.base import Verdict
from shardlift_operator.controller.plan.deployment.plan_part import verdict_for_problem
from shardlift_operator.controller.plan.deployment.replicas import live_pods
from shardlift_operator.controller.plan.diagnose import refusal_problem, unready_pod_problem
from shardlift_operator.controller.render.objects import Object, created_at, of_kind, true_condition


def rollout_verdict(
    objects: Sequence[Object], role: str, wanted: int, refusals: Mapping[str, str], now: float
) -> tuple[Verdict, Problem | None]:
    """Returns the verdict on the Deployment with this role, and the first problem of its pods.

    The verdict is Ready once a pod of the current template is ready and no older pod is left.
    """
    pods, workloads = live_pods(objects, role), of_kind(objects, "Deployment", role)
    ready = [pod for pod in pods if true_condition(pod, "Ready")]
    problems = unready_problems(pods, workloads, refusals)
    problem, since = problems[0] if problems else (None, now)
    message = f"{len(ready)} of {wanted} pods are ready"
    if workloads and all(map(_is_updated, workloads)) and (ready or not wanted):
        return Verdict("Ready", "Serving", "Ready", message), problem
    phase = "Updating" if ready else "Starting"
    if problem:
        return verdict_for_problem(problem, phase, now - since), problem
    if ready:
        message = f"its pods are being replaced, and {len(ready)} answer meanwhile"
    return Verdict("Reconciling", phase, phase, message), None


def unready_problems(
    pods: Sequence[Object], workloads: Sequence[Object], refusals: Mapping[str, str]
) -> list[tuple[Problem, float]]:
    """Returns why these pods are not ready or the Deployments cannot make more, and since when."""
    return [
        (problem, created_at(pod))
        for pod in pods
        if not true_condition(pod, "Ready") and (problem := unready_pod_problem(pod, refusals))
    ] + [
        (refusal_problem(failure.get("message", "")), created_at(workload))
        for workload in workloads
        if (failure := true_condition(workload, "ReplicaFailure"))
    ]


def _is_updated(workload: Object) -> bool:
    status = workload.get("status", {})
    seen = status.get("observedGeneration") == workload["metadata"]["generation"]
    return bool(seen and status.get("updatedReplicas", 0) == status.get("replicas", 0))
