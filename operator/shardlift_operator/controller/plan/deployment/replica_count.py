"""Decides the replica count, from the spec, its schedules and the autoscaler's recommendation."""

from dataclasses import dataclass

from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.deployment_status import DeploymentStatus, ScalingDecision
from shardlift_operator.controller.plan.autoscale_inputs import Policy
from shardlift_operator.controller.plan.base import Event, Finding
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart
from shardlift_operator.controller.plan.deployment.pooled import displaced_replicas
from shardlift_operator.controller.plan.deployment.schedules import plan_schedules
from shardlift_operator.controller.render.objects import to_timestamp
from shardlift_operator.controller.render.replicas import Cohort

_NEW_REVISION = "NewRevision"


@dataclass(frozen=True)
class Size:
    """The desired cohort of the serving revision, and the plan part that records its count."""

    wanted: Cohort
    part: PlanPart
    idlest: tuple[str, ...] = ()
    """The replicas' names in the order in which to remove them. Set only when the count falls."""


def _scheduled(status: DeploymentStatus) -> int:
    return status.schedule.min_replicas if status.schedule else 0


def scaling_policy(deployment: ModelDeployment, status: DeploymentStatus) -> Policy:
    """Returns the autoscaler's policy. The minimum is at least 1 until a revision is ready."""
    scaling = deployment.spec.scaling
    return Policy(
        min_replicas=max(
            scaling.min_replicas, _scheduled(status), 0 if status.ready_revision else 1
        ),
        max_replicas=max(scaling.ceiling, _scheduled(status)),
        target_requests=scaling.target_requests,
        scale_down_delay_seconds=scaling.scale_down_delay_seconds,
        idle_seconds=scaling.idle_seconds,
    )


def _metrics_findings(observed: Observed) -> list[Finding]:
    if not observed.deployment.spec.scaling.automatic:
        return []
    if observed.advice is None:
        return observed.carried("MetricsAvailable")
    if problem := observed.advice.decision.problem:
        return [Finding("MetricsAvailable", False, problem.reason, problem.message, warning=True)]
    return [Finding("MetricsAvailable", True, "MetricsFresh")]


def _queue_finding(observed: Observed, count: int, most: int) -> Finding:
    ready = sum(replica.ready for replica in observed.replicas)
    if not (observed.queueing and ready):
        return Finding("KeepingUp", True, "NoQueue")
    if ready < count:
        message = f"requests queue while only {ready} of {count} replicas answer"
        return Finding("KeepingUp", False, "ReplicasNotReady", message)
    if observed.queues_without_load:
        message = (
            "requests queue in a proxy, and no replica's metrics show a running request. A replica "
            "may have frozen, which Degraded says within 30 s. Otherwise check that proxies reach "
            "the replicas, and that the operator can read their metrics."
        )
        return Finding("KeepingUp", False, "RequestsNotTaken", message)
    if count >= most:
        message = (
            f"requests queue, and all {count} replicas that the spec allows are running. Raise "
            "scaling.maxReplicas."
        )
        return Finding("KeepingUp", False, "AtMaxReplicas", message, warning=True)
    message = (
        "requests queue, though the load calls for no more replicas. Lower scaling.targetRequests "
        "to what one replica runs at once."
    )
    return Finding("KeepingUp", False, "TargetTooHigh", message, warning=True)


def _next_count(
    observed: Observed, status: DeploymentStatus, revision: str, failing: bool
) -> tuple[int, str, str]:
    """Returns the new replica count, and the reason and the message to record if it has changed.

    `status` has the schedules' new state.
    """
    deployment, advice = observed.deployment, observed.advice
    policy, current = scaling_policy(deployment, status), status.desired_replicas
    advised = advice.decision if advice and advice.from_replicas == current else None
    if current and (lost := displaced_replicas(observed)) and current > policy.min_replicas:
        message = "the pool has given a pod of this model to one that was waiting"
        return max(current - lost, policy.min_replicas), "Displaced", message
    wanted = advised.replicas if advised else current or 0
    count = min(max(wanted, policy.min_replicas), policy.max_replicas)
    if count == 0 and revision not in (status.revision, status.ready_revision):
        return 1, _NEW_REVISION, "a new revision is started once, to check that it works"
    proving = status.last_scaling is not None and status.last_scaling.reason == _NEW_REVISION
    if failing and proving and count == current and policy.min_replicas == 0:
        return 0, "RevisionFailed", "the new revision fails, so a request wakes the last good one"
    if advised and advised.replicas == count:
        return count, advised.reason, advised.message
    if wanted < count == _scheduled(status):
        return count, "WindowOpens", f"a schedule asks for at least {count}"
    if wanted > count and _scheduled(status) < _scheduled(deployment.status):
        return count, "WindowClosed", "a schedule's window is over"
    bounds = f"{policy.min_replicas} to {policy.max_replicas}"
    return count, "BoundsChanged", f"the count must be {bounds}"


def plan_size(observed: Observed, revision: str, failing: bool, now: float) -> Size:
    current, advice = observed.deployment.status.desired_replicas, observed.advice
    part = plan_schedules(observed.deployment, now)
    status = observed.deployment.status.model_copy(update=part.status)
    count, reason, why = _next_count(observed, status, revision, failing)
    wanted = Cohort(revision, "engine", count)
    most = scaling_policy(observed.deployment, status).max_replicas
    findings = (*_metrics_findings(observed), _queue_finding(observed, count, most))
    part += PlanPart(status={"desired_replicas": count}, findings=findings)
    if current is None or count == current:
        return Size(wanted, part)

    decision = ScalingDecision(
        time=to_timestamp(now), from_replicas=current, to_replicas=count, reason=reason, message=why
    )
    event = Event("ScaledUp" if count > current else "ScaledDown", f"{current} -> {count}: {why}")
    part += PlanPart(status={"last_scaling": decision}, events=(event,))
    if advice and advice.from_replicas == current and count < current:
        return Size(wanted, part, advice.decision.idlest)
    return Size(wanted, part)
