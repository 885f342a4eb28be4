"""The planner of a ModelDeployment: computes its children and status from the observed state.

A spec is prepared in four steps: inspection, feasibility, weights and gate. A spec that passes them
all gives an approved revision. The revision is stored, and then its first workload is submitted to
the API server. Only when that workload exists does the revision become the one that serves. Until
then the earlier revision goes on serving, scaling and waking, so a revision that is refused cannot
displace it.
"""

from dataclasses import dataclass, replace

from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.plan.base import Finding, Plan, Verdict
from shardlift_operator.controller.plan.deployment.adapters import plan_adapters
from shardlift_operator.controller.plan.deployment.feasibility import plan_feasibility
from shardlift_operator.controller.plan.deployment.gate import plan_gate
from shardlift_operator.controller.plan.deployment.health import plan_health
from shardlift_operator.controller.plan.deployment.inspection import needs_new_pins, plan_inspection
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart, rolling_out
from shardlift_operator.controller.plan.deployment.pool_spec import source_conflict
from shardlift_operator.controller.plan.deployment.pooled import pool_findings
from shardlift_operator.controller.plan.deployment.prerequisites import (
    has_prerequisites,
    plan_prerequisites,
)
from shardlift_operator.controller.plan.deployment.replica_count import plan_size
from shardlift_operator.controller.plan.deployment.replica_problems import cohort_problem
from shardlift_operator.controller.plan.deployment.rollout import is_failing, plan_cohorts
from shardlift_operator.controller.plan.deployment.startup import plan_startup
from shardlift_operator.controller.plan.deployment.suspension import plan_suspension
from shardlift_operator.controller.plan.deployment.traffic import (
    plan_traffic,
    reaches_pool,
    starting_addresses,
)
from shardlift_operator.controller.plan.deployment.weights import plan_weights
from shardlift_operator.controller.plan.deployment.workloads import (
    deletion_costs,
    half_scheduled_pods,
    workloads_for,
)
from shardlift_operator.controller.plan.deregistration import deregistration_updates
from shardlift_operator.controller.plan.diagnose import pods_to_clear
from shardlift_operator.controller.plan.proxy_membership import ProxyMembership
from shardlift_operator.controller.render.budget import disruption_budget
from shardlift_operator.controller.render.metadata import as_query, restart_token
from shardlift_operator.controller.render.naming import main_name, service_url
from shardlift_operator.controller.render.objects import (
    REVISION_LABEL,
    Object,
    find,
    label,
    name_of,
)
from shardlift_operator.controller.render.replica_template import new_revision
from shardlift_operator.controller.render.replicas import Cohort
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec, resolve_spec
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import answering_pods, main_service, own_pods
from shardlift_operator.controller.render.shared_proxy import PROXY_ROLES

_NODES_SECONDS = 30
_PROXY_SECONDS = 1


@dataclass(frozen=True)
class _Prepared:
    """How far the current spec has got through the four steps."""

    part: PlanPart
    """The steps' combined plan, which has a verdict until the revision is approved."""
    revision: Revision | None = None
    awaited: Verdict | None = None
    """The state of a folder in the store that pods may be waiting for."""
    resolved: ResolvedSpec | None = None


def plan_deployment(observed: Observed, settings: Settings, now: float) -> Plan:
    deployment = observed.deployment
    if deployment.spec.suspend:
        return plan_suspension(observed, now)

    prepared = _prepare(observed, settings, now)
    part = prepared.part
    approved = None if part.verdict else prepared.revision
    serving = _serving(observed, approved)
    served = (
        _serve(observed, serving, prepared.awaited, now) if serving else _left_as_found(observed)
    )
    if approved and (serving is None or approved.name != serving.name):
        part += _offer(observed, approved, served, serving is None, now)
    selector = as_query(answering_pods(deployment, "engine"))
    part += served + PlanPart(status={"selector": selector, "restart": restart_token(deployment)})
    assert part.verdict

    in_use = [found for found in (serving, prepared.revision) if found]
    return Plan(
        status=deployment.status.model_copy(update=part.status),
        verdict=part.verdict,
        children=_distinct(
            [*plan_prerequisites(observed, in_use, prepared.resolved), *part.children]
        ),
        findings=part.findings,
        events=part.events,
        pod_annotations=(
            *part.pod_annotations,
            *deregistration_updates(deployment.spec, observed.objects),
        ),
        pod_deletions=(
            *part.pod_deletions,
            *half_scheduled_pods(observed, now),
            *pods_to_clear(deployment, observed.objects),
        ),
        membership=ProxyMembership(part.route_requests, starting_addresses(observed)),
        requeue=part.requeue,
    )


def _prepare(observed: Observed, settings: Settings, now: float) -> _Prepared:
    """Runs the four steps on the current spec, and stops at the first that gives a verdict."""
    if problem := observed.known_problems.spec:
        return _Prepared(PlanPart(Verdict.stalled(problem)))
    if observed.pool_obstacle:
        return _Prepared(PlanPart(observed.pool_obstacle))
    resolved = resolve_spec(observed.deployment, settings, observed.revisions)
    if resolved is None or needs_new_pins(observed, resolved):
        return _Prepared(plan_inspection(observed, settings, now))
    if observed.deployment.spec.pool_ref and (problem := source_conflict(resolved)):
        return _Prepared(PlanPart(Verdict.stalled(problem)))
    part = plan_feasibility(resolved, observed)
    if part.verdict:
        return _Prepared(part + PlanPart(requeue=_NODES_SECONDS))  # a larger node may join

    store = plan_weights(observed, resolved, now)
    revision = observed.revisions.get(resolved.revision)
    # If the serving revision's weights vanish from the store, they are made again. Meanwhile the
    # verdict comes from the replicas' health.
    serves = resolved.revision == observed.deployment.status.revision
    part += replace(store.part, verdict=None) if serves else store.part
    if part.verdict:
        return _Prepared(part, revision, store.awaited, resolved)
    revision = revision or new_revision(resolved, store.weights)
    part += plan_gate(observed, revision, store.awaited, now)
    return _Prepared(part, revision, store.awaited, resolved)


def _serving(observed: Observed, approved: Revision | None) -> Revision | None:
    """Returns the newest revision that has a workload.

    If none has, it returns the one that served last, preferring one whose workload was not refused.
    """
    status = observed.deployment.status
    known = {**observed.revisions, **({approved.name: approved} if approved else {})}
    earlier = [known[name] for name in (status.revision, status.ready_revision) if name in known]
    choices = [
        *(
            each
            for each in (approved, *earlier)
            if each and each.name in observed.running_revisions
        ),
        *sorted(earlier, key=lambda each: _is_refused(observed, each)),
    ]
    return choices[0] if choices else None


def _is_refused(observed: Observed, revision: Revision) -> bool:
    return any(
        label(child, REVISION_LABEL) == revision.name for child in observed.known_problems.refused
    )


def _offer(
    observed: Observed, revision: Revision, served: PlanPart, first: bool, now: float
) -> PlanPart:
    """Plans a new revision's first workload, once the objects that its pods depend on exist."""
    deployment, name = observed.deployment, main_name(observed.deployment.metadata.name)
    part = PlanPart(rolling_out(revision.name, any(r.ready for r in observed.replicas)))
    if first and not find(served.children, "Service", name):
        # No GPU is requested for a model that nobody could reach.
        return part + PlanPart(children=(main_service(deployment, own_pods(deployment, "engine")),))
    if not has_prerequisites(observed, revision) or _is_refused(observed, revision):
        return part
    if revision.pool and not first and not reaches_pool(observed, revision.pool):
        # Until the proxy routes to the pool, no request could reach the new replicas.
        return part + PlanPart(requeue=_PROXY_SECONDS)
    cohort = Cohort(revision.name, "engine", 1)
    if not first and any(replica.ready for replica in observed.replicas_of(cohort)):
        # These went with a workload that was just deleted, and would be taken for the new one's.
        return part
    return part + PlanPart(children=tuple(workloads_for(observed, cohort, revision, now)))


def _serve(observed: Observed, revision: Revision, awaited: Verdict | None, now: float) -> PlanPart:
    """Plans the serving revision's replica count, traffic, workloads and conditions."""
    deployment = observed.deployment
    standing = observed.cohort(revision.name, "engine")
    ongoing = cohort_problem(observed, standing, awaited, now)
    failing = is_failing(observed, standing, ongoing, now)
    size = plan_size(observed, revision.name, failing, now)
    known = {**observed.revisions, revision.name: revision}
    answering = known[deployment.status.ready_revision or ""] if failing else revision
    traffic = plan_traffic(observed, answering, size.wanted.count)
    # The last replica is removed only after the Service selects a proxy that holds requests.
    count = size.wanted.count or (0 if traffic.held else min(len(observed.replicas), 1))
    workloads = [
        workload
        for cohort in plan_cohorts(observed, revision, count, failing)
        for workload in workloads_for(
            observed, cohort, known.get(cohort.revision), now, size.idlest
        )
    ]
    url = service_url(main_name(deployment.metadata.name), deployment.metadata.namespace)
    return (
        size.part
        + PlanPart(
            children=(*traffic.children, *workloads, disruption_budget(deployment, "engine")),
            status={"revision": revision.name, "url": f"{url}/v1"},
            pod_annotations=tuple(deletion_costs(observed, size.idlest)),
            route_requests=traffic.requests,
        )
        + plan_adapters(observed, revision, now)
        + plan_health(observed, size.wanted, ongoing, traffic, now)
        + plan_startup(observed)
        + PlanPart(findings=pool_findings(observed, revision))
    )


def _left_as_found(observed: Observed) -> PlanPart:
    """Keeps the existing workloads and Services when no serving revision is on record.

    That is the case after a restore from backup, for example.
    """
    kinds = ("Deployment", "StatefulSet", "Service", "PodDisruptionBudget")
    roles = ("engine", "reserve", "service", "budget", "discovery", *PROXY_ROLES)
    answering = any(replica.ready for replica in observed.replicas)
    return PlanPart(
        children=tuple(item for kind in kinds for item in observed.own(kind, *roles)),
        findings=(Finding("Available", answering, "Answering" if answering else "NoReplica"),),
    )


def _distinct(children: list[Object]) -> tuple[Object, ...]:
    first: dict[tuple[str, str], Object] = {}
    for child in children:
        first.setdefault((child["kind"], name_of(child)), child)
    return tuple(first.values())
