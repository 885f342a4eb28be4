"""What `spec.suspend` does: nothing is changed, and requests that cannot be served are refused."""

from dataclasses import replace

from shardlift_operator.core.conditions import standstill
from shardlift_operator.core.deployment.observed import Observed
from shardlift_operator.core.deployment.traffic import proxy_notices
from shardlift_operator.core.plan import Finding, Plan, Verdict
from shardlift_operator.render.replicas import replicas_asked


def is_suspended_at_zero(observed: Observed) -> bool:
    deployment, workloads = observed.deployment, observed.workloads("engine", "reserve")
    at_zero = deployment.status.revision is not None and not any(map(replicas_asked, workloads))
    return deployment.spec.suspend and at_zero


def plan_suspension(observed: Observed, now: float) -> Plan:
    status, asleep = observed.deployment.status, is_suspended_at_zero(observed)
    message = "spec.suspend is true, so nothing is changed and this status is not kept up"
    if asleep:
        message = (
            "spec.suspend is true at zero replicas, so the model will not wake and requests are "
            "refused. Set it to false."
        )
    verdict = Verdict(
        "Ready" if status.is_true("Ready") else "Reconciling", "Suspended", "Suspended", message
    )
    plan, unavailable = (
        standstill(status, verdict),
        Finding("Available", False, "Suspended", message),
    )
    return replace(
        plan,
        findings=tuple(
            unavailable if asleep and f.type == "Available" else f for f in plan.findings
        ),
        pod_annotations=tuple(proxy_notices(observed, now, suspended=asleep)),
    )
