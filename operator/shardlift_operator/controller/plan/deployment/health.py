"""Derives a deployment's verdict, and its Available and Degraded conditions, from its replicas.

Whenever requests fail, a condition names the cause. With no ready replica, `Ready` is true only
while a proxy holds requests for a replica that is expected before they time out.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from shardlift.contract.reports import Problem
from shardlift_operator.controller.plan.autoscale import LONGEST_FAILING_SECONDS
from shardlift_operator.controller.plan.base import Finding, Verdict
from shardlift_operator.controller.plan.conditions import degraded
from shardlift_operator.controller.plan.deployment.hangs import HANG_REASONS, plan_hangs
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import SHORTAGES, PlanPart
from shardlift_operator.controller.plan.deployment.replica_problems import (
    OngoingProblem,
    outgoing_problem,
)
from shardlift_operator.controller.plan.deployment.replicas import ObservedReplica
from shardlift_operator.controller.plan.deployment.start_progress import awaited_step
from shardlift_operator.controller.plan.deployment.traffic import TrafficPlan
from shardlift_operator.controller.render.objects import to_seconds, to_timestamp, true_condition
from shardlift_operator.controller.render.replicas import Cohort

WAKE_TIMEOUT = "WakeTimeout"
_NEVER_READY = "NeverReady"
_POLL_SECONDS = 2
_LONGEST_REPORT_DELAY = 60


@dataclass(frozen=True)
class _HealthFacts:
    """The facts from which the conditions are derived."""

    wanted: Cohort
    ready: int
    updated: int
    """How many of the ready replicas are of the wanted revision."""
    outdated: bool
    """Whether a replica of another revision is left."""
    proven: bool
    """Whether a replica of the wanted revision has ever been ready."""
    wakes: bool
    """Whether a request that finds no replica is held, and starts one."""
    cut_off: Problem | None
    """The problem to report while requests need a proxy that does not receive them yet."""
    timed_out: Problem | None
    """The problem to report once a scale from zero has taken longer than requests are held."""
    step: str
    """What the next replica waits for."""


def plan_health(
    observed: Observed,
    wanted: Cohort,
    ongoing: OngoingProblem | None,
    traffic: TrafficPlan,
    now: float,
) -> PlanPart:
    """Returns the verdict, the Available and Degraded conditions, and the replica counts."""
    replicas, status = observed.replicas, observed.deployment.status
    ready = [replica for replica in replicas if replica.ready]
    updated = [replica for replica in ready if replica.revision == wanted.revision]
    last_good = wanted.revision if updated else status.ready_revision
    sleeps = observed.deployment.spec.scaling.min_replicas == 0
    proxy = traffic.proxy
    # A proxy that the operator cannot reach wakes nothing, and no Service is switched to it.
    unheard = proxy.unheard if proxy and (sleeps or not traffic.uses_proxy) else None
    unreachable = OngoingProblem(unheard, now) if unheard else None
    since = (status.unanswered_since or to_timestamp(now)) if wanted.count and not ready else None
    needs_proxy = all(replica.in_pool for replica in ready) and (ready or not wanted.count)
    step = awaited_step(observed, wanted)
    health = _HealthFacts(
        wanted,
        ready=len(ready),
        updated=len(updated),
        outdated=any(replica.revision != wanted.revision for replica in replicas),
        proven=last_good == wanted.revision,
        wakes=sleeps and traffic.held and last_good is not None and not unreachable,
        cut_off=_no_proxy(traffic.role) if needs_proxy and not traffic.held else None,
        timed_out=_timed_out(observed, step, now - to_seconds(since)) if since else None,
        step=step,
    )
    of_proxy = (
        OngoingProblem(proxy.problem, proxy.problem_since) if proxy and proxy.problem else None
    )
    never_ready = _never_ready(observed, health, ongoing, now)
    hang, hang_part = plan_hangs(observed, now)
    if ongoing and hang and ongoing.problem.reason == hang.reason:
        # The hang's message names the pod. Dating the problem from now keeps the restart from
        # counting as a stall for as long as the hang is reported.
        ongoing = OngoingProblem(hang, now)

    if unreachable and wanted.count == 0:
        verdict = Verdict.stalled(unreachable.problem)
    elif never_ready:
        verdict = Verdict.stalled(never_ready)
    else:
        verdict = _verdict(
            health, ongoing or (of_proxy or unreachable if health.cut_off else None), now
        )
    causes = (ongoing, outgoing_problem(observed, wanted.revision, now), of_proxy, unreachable)
    found = next((each.problem for each in causes if each and not each.self_healing), None)
    # Poll, since no watch event comes when a starting pod's report changes, or when a pod stays
    # unready.
    is_unreported = any(_awaits_report(observed, replica, now) for replica in ready)
    is_unsettled = bool(of_proxy) or len(updated) < max(wanted.count, len(replicas))
    return hang_part + PlanPart(
        verdict,
        status={
            "ready_revision": last_good,
            "max_length": _max_length(observed, last_good),
            "replicas": len(replicas),
            "ready_replicas": len(ready),
            "updated_replicas": len(updated),
            "unanswered_since": since,
        },
        findings=(_available(health, verdict), degraded(never_ready or found or hang)),
        requeue=_POLL_SECONDS if is_unsettled or is_unreported else None,
    )


def _awaits_report(observed: Observed, replica: ObservedReplica, now: float) -> bool:
    """Whether a ready replica is still expected to report its start.

    The loader serves the report, and may learn that the engine is ready after Kubernetes does.
    The wait is limited, since a NetworkPolicy can keep the operator from ever reading a report.
    """
    report, ready = observed.reports.get(replica.name), true_condition(replica.leader, "Ready")
    if report is None and replica.in_pool:
        return True
    if not ready or (report and report.ready_at):
        return False
    return now - to_seconds(ready["lastTransitionTime"]) < _LONGEST_REPORT_DELAY


def starts_fail(findings: Iterable[Finding]) -> bool:
    """Whether the Degraded condition names a current problem, rather than a past hang or start."""
    past = (*HANG_REASONS, _NEVER_READY)
    return any(f.type == "Degraded" and f.holds and f.reason not in past for f in findings)


def _verdict(health: _HealthFacts, ongoing: OngoingProblem | None, now: float) -> Verdict:
    desired, asleep = health.wanted.count, health.wakes and health.proven
    phase = "Updating" if health.ready > health.updated else "Starting"
    if asleep and desired == 0:
        return Verdict("Ready", "Idle", "Ready", "scaled to zero; a request wakes it")
    if health.updated and not health.outdated and not health.cut_off:
        return Verdict("Ready", "Serving", "Ready", f"{health.ready} of {desired} replicas answer")
    if ongoing:
        return ongoing.verdict(phase, now)
    if problem := health.cut_off or (health.timed_out if health.wakes else None):
        return Verdict("Reconciling", phase, problem.reason, problem.message)
    if asleep and not health.outdated:
        message = f"requests are held while a replica starts: {health.step}"
        return Verdict("Ready", "Waking", "Ready", message)
    revision = health.wanted.revision
    message = f"{health.updated} of {max(desired, 1)} replicas of revision {revision} answer"
    message += f": {health.step}" if health.updated < desired else ""
    return Verdict("Reconciling", phase, phase, message)


def _available(health: _HealthFacts, verdict: Verdict) -> Finding:
    if health.ready and not health.cut_off:
        return Finding("Available", True, "Answering")
    if problem := health.cut_off or (health.timed_out if health.wakes else None):
        return Finding("Available", False, problem.reason, problem.message)
    if health.wakes:
        return Finding("Available", True, "WakesOnRequest")
    return Finding("Available", False, "NoReplica", verdict.message)


def _no_proxy(role: str | None) -> Problem:
    message = f"requests can reach this model only through its {role}, which is not ready yet"
    return Problem(reason="WaitingForProxy", message=message)


def _timed_out(observed: Observed, step: str, waited: float) -> Problem | None:
    timeout = observed.deployment.spec.scaling.wake_timeout_seconds
    message = (
        f"no replica has answered for {timeout:g} s, so requests that were held for that long get "
        f"503: {step}. If starts take this long, raise scaling.wakeTimeoutSeconds."
    )
    return Problem(reason=WAKE_TIMEOUT, message=message) if waited >= timeout else None


def _never_ready(
    observed: Observed, health: _HealthFacts, ongoing: OngoingProblem | None, now: float
) -> Problem | None:
    """Returns why the model was scaled to zero before any of its starting replicas became ready.

    The problem is reported until a replica is ready.
    """
    status = observed.deployment.status
    if health.ready or not health.proven or (ongoing and health.wanted.count):
        return None
    if (said := status.condition("Degraded")) and said.reason == _NEVER_READY:
        return Problem(reason=said.reason, message=said.message)
    waited = now - to_seconds(status.unanswered_since) if status.unanswered_since else 0
    if health.wanted.count or waited < LONGEST_FAILING_SECONDS:
        return None
    if ongoing and ongoing.problem.reason in SHORTAGES:
        return None  # a shortage of capacity says nothing about the next start
    cause = f"{ongoing.problem.reason}: {ongoing.problem.message}" if ongoing else health.step
    message = (
        "its replicas did not become ready and no request came, so they were removed. The next "
        f"request starts one again. The last state was: {cause}"
    )
    return Problem(reason=_NEVER_READY, message=message)


def _max_length(observed: Observed, last_good: str | None) -> int | None:
    """Returns the longest context that all replicas of the last good revision accept.

    While none of them reports one, as at zero replicas, the value in the status is kept.
    """
    status = observed.deployment.status
    reports = (observed.reports.get(r.name) for r in observed.replicas if r.revision == last_good)
    known = status.max_length if last_good == status.ready_revision else None
    return min((each.max_length for each in reports if each and each.max_length), default=known)
