"""The plan for a deployment with `spec.suspend`, whose children are neither changed nor scaled.

At zero replicas its proxies are told to refuse requests, since no replica will be started.
"""

from dataclasses import replace

from shardlift_operator.controller.plan.base import Finding, Plan, Verdict
from shardlift_operator.controller.plan.conditions import degraded, verdict_only_plan
from shardlift_operator.controller.plan.deployment.hangs import plan_hangs
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.replica_problems import cohort_problem
from shardlift_operator.controller.plan.deployment.traffic import lost_route, starting_addresses
from shardlift_operator.controller.plan.proxy_membership import ProxyMembership
from shardlift_operator.controller.render.replicas import replicas_asked

_POLL_SECONDS = 2


def is_suspended_at_zero(observed: Observed) -> bool:
    deployment, workloads = observed.deployment, observed.workloads("engine")
    at_zero = deployment.status.revision is not None and not any(map(replicas_asked, workloads))
    return deployment.spec.suspend and at_zero


def plan_suspension(observed: Observed, now: float) -> Plan:
    status, asleep = observed.deployment.status, is_suspended_at_zero(observed)
    message = "spec.suspend is true, so nothing is changed or scaled"
    if asleep:
        message = (
            "spec.suspend is true at zero replicas, so the model will not wake and requests are "
            "refused. Set it to false."
        )
    verdict = Verdict(
        "Ready" if status.is_true("Ready") else "Reconciling", "Suspended", "Suspended", message
    )
    plan = replace(
        verdict_only_plan(status, verdict),
        membership=ProxyMembership(starting=starting_addresses(observed), suspended=asleep),
    )
    if status.revision is None:
        return plan

    # The replicas go on running, so their health is still reported.
    ongoing = cohort_problem(observed, observed.cohort(status.revision, "engine"), None, now)
    problem = ongoing.problem if ongoing else None
    hang, part = plan_hangs(observed, now)
    ready = sum(replica.ready for replica in observed.replicas)
    available = Finding("Available", True, "Answering")
    if asleep:
        available = Finding("Available", False, "Suspended", message)
    elif lost := lost_route(observed):
        advice = f"{lost.message}. Set spec.suspend to false, so that the route is written again."
        available = Finding("Available", False, lost.reason, advice)
    elif not ready:
        available = Finding("Available", False, "NoReplica", "no replica answers")
    fresh = {each.type: each for each in (available, degraded(problem or hang))}
    counts = {"replicas": len(observed.replicas), "ready_replicas": ready}
    return replace(
        plan,
        status=status.model_copy(update={**part.status, **counts}),
        findings=tuple(fresh.get(each.type, each) for each in plan.findings),
        events=part.events,
        requeue=_POLL_SECONDS if ready < len(observed.replicas) else part.requeue,
    )
