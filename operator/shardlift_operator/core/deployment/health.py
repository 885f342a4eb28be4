"""What the replicas' state amounts to."""

from shardlift_operator.core.conditions import degraded
from shardlift_operator.core.deployment.observed import Observed
from shardlift_operator.core.deployment.plan_part import PlanPart, soonest
from shardlift_operator.core.deployment.replicas import live_pods
from shardlift_operator.core.deployment.traffic import Traffic
from shardlift_operator.core.deployment.troubles import (
    SILENCE_SECONDS,
    Trouble,
    proxy_trouble,
    unheard_proxy,
)
from shardlift_operator.core.plan import Finding, Verdict
from shardlift_operator.render.replicas import Cohort


def plan_health(
    observed: Observed, wanted: Cohort, trouble: Trouble | None, traffic: Traffic, now: float
) -> PlanPart:
    replicas, revision, desired = observed.replicas, wanted.revision, wanted.count
    ready = [replica for replica in replicas if replica.ready]
    updated = [replica for replica in ready if replica.revision == revision]
    outdated = [replica for replica in replicas if replica.revision != revision]
    last_good = revision if updated else observed.deployment.status.ready_revision
    sleeps = observed.deployment.spec.scaling.min_replicas == 0
    proxies = live_pods(observed.objects, traffic.proxy) if traffic.proxy else []
    unheard = unheard_proxy(proxies, observed.unheard, "ActivatorUnreachable") if sleeps else None
    grace = unheard.since + SILENCE_SECONDS - now if unheard else 0
    unreachable = unheard if grace <= 0 else None
    wakes = sleeps and traffic.held and last_good is not None and not unreachable
    reachable = traffic.held or not all(replica.in_pool for replica in ready)
    phase = "Updating" if any(replica.ready for replica in outdated) else "Starting"

    if unreachable and desired == 0:
        verdict = Verdict.stalled(unreachable.problem)
    elif wakes and last_good == revision and desired == 0:
        verdict = Verdict("Ready", "Idle", "Ready", "scaled to zero; a request wakes it")
    elif updated and not outdated and reachable:
        verdict = Verdict("Ready", "Serving", "Ready", f"{len(ready)} of {desired} replicas answer")
    elif trouble:
        verdict = trouble.verdict(phase, now)
    elif wakes and last_good == revision and not outdated:
        verdict = Verdict("Ready", "Waking", "Ready", "requests are held while a replica starts")
    else:
        message = f"{len(updated)} of {max(desired, 1)} replicas of revision {revision} answer"
        verdict = Verdict("Reconciling", phase, phase, message)

    found = trouble if trouble and not trouble.passing else None
    found = found or (proxy_trouble(observed, traffic.proxy) if traffic.proxy else None)
    found = found or unreachable
    available = Finding("Available", True, "Answering")
    if not ready:
        available = Finding("Available", wakes, "WakesOnRequest" if wakes else "NoReplica")
    # No watch announces what starting pods report.
    is_unreported = any(r.in_pool and r.name not in observed.reports for r in ready)
    poll = 2 if len(updated) < max(desired, len(replicas)) or is_unreported else None
    return PlanPart(
        verdict,
        status={
            "ready_revision": last_good,
            "max_length": _max_length(observed, last_good),
            "replicas": len(replicas),
            "ready_replicas": len(ready),
            "updated_replicas": len(updated),
        },
        findings=(available, degraded(found.problem if found else None)),
        requeue=soonest([poll, grace if grace > 0 else None]),
    )


def _max_length(observed: Observed, last_good: str | None) -> int | None:
    """The longest context that all replicas of the last good revision accept.

    While none of them reports, as at zero replicas, the value in the status stands.
    """
    status = observed.deployment.status
    reports = (observed.reports.get(r.name) for r in observed.replicas if r.revision == last_good)
    known = status.max_length if last_good == status.ready_revision else None
    return min((each.max_length for each in reports if each and each.max_length), default=known)
