"""Turns the replicas' start-up reports into status fields, conditions and Events."""

from typing import get_args

from shardlift.contract.reports import NODE_CACHE_REASONS, ReplicaReport, Weights
from shardlift_operator.api.deployment_status import Start, Transfer
from shardlift_operator.controller.plan.base import Event, Finding
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart
from shardlift_operator.controller.plan.deployment.replicas import ObservedReplica
from shardlift_operator.controller.render.objects import (
    Object,
    created_at,
    name_of,
    to_seconds,
    to_timestamp,
    true_condition,
)

# A fixed list, since these become metric labels and a pod could report anything.
_REPORTED_PHASES = ("transfer", "imports", "engineInit", "weightLoad", "compile", "warmUp", "wake")
PHASES = ("scheduling", "init", *_REPORTED_PHASES, "probeDelay")
_LONGEST_PROBE_DELAY = 30
_LONGEST_CAUSE = 500
_MOST_SPEED_UPS = 16


def measured_start(pod: Object, report: ReplicaReport) -> Start | None:
    """Returns how long the pod's start took, phase by phase.

    Returns None unless this is the pod's first and only start. The times that come from Kubernetes
    are whole seconds.
    """
    scheduled, ready = true_condition(pod, "PodScheduled"), true_condition(pod, "Ready")
    if not (scheduled and ready and report.ready_at and report.engine_started_at):
        return None
    scheduled_at = to_seconds(scheduled["lastTransitionTime"])
    ready_at = max(to_seconds(ready["lastTransitionTime"]), report.ready_at)
    restarts = sum(c.get("restartCount", 0) for c in pod["status"].get("containerStatuses", ()))
    if (
        restarts
        or abs(to_seconds(ready["lastTransitionTime"]) - report.ready_at) > _LONGEST_PROBE_DELAY
    ):
        return None
    seconds = report.phases | {
        "scheduling": scheduled_at - created_at(pod),
        "init": report.engine_started_at - scheduled_at,
        "probeDelay": ready_at - report.ready_at,
    }
    use = report.node_cache
    left_out = [each[:_LONGEST_CAUSE] for each in report.speed_ups_left_out[:_MOST_SPEED_UPS]]
    return Start(
        pod=name_of(pod),
        time=to_timestamp(ready_at),
        kind=report.start,
        total_seconds=round(ready_at - created_at(pod), 1),
        phases={name: round(max(seconds[name], 0), 1) for name in PHASES if name in seconds},
        compile_cache=report.compile_cache,
        speed_ups_left_out=left_out or None,
        workers=report.workers,
        why_spawned=report.why_spawned and report.why_spawned[:_LONGEST_CAUSE],
        why_not_woken=report.why_not_woken and report.why_not_woken[:_LONGEST_CAUSE],
        bytes_from_cache=use.bytes_from_cache if use else None,
        bytes_from_store=use.bytes_from_store if use else None,
    )


def _last_start(
    observed: Observed, reported: list[tuple[ObservedReplica, ReplicaReport]]
) -> PlanPart:
    starts = filter(None, (measured_start(replica.leader, report) for replica, report in reported))
    latest = max(starts, key=lambda start: (start.time, start.pod), default=None)
    known = observed.deployment.status.last_start
    if latest is None or (known and known.time >= latest.time):
        return PlanPart()
    # a pool's pod starts many engines
    if known and known.pod == latest.pod and latest.kind == "Cold":
        return PlanPart()
    phases = ", ".join(f"{name} {seconds:g}" for name, seconds in latest.phases.items())
    message = (
        f"{latest.pod} answered after {latest.total_seconds:g} s, {latest.kind.lower()} ({phases})"
    )
    return PlanPart(status={"last_start": latest}, events=(Event("ReplicaStarted", message),))


def _transfer(observed: Observed) -> Transfer | None:
    """Returns how far the starting replicas have got with fetching their weights."""
    starting = (pod for replica in observed.replicas if not replica.ready for pod in replica.pods)
    reports = list(filter(None, (observed.reports.get(name_of(pod)) for pod in starting)))
    total = sum(report.bytes_total for report in reports)
    done = sum(report.bytes_done for report in reports)
    return Transfer(bytes_done=done, bytes_total=total) if total else None


def _weights_finding(reports: list[ReplicaReport]) -> Finding:
    """Returns the UsingShards condition, for the replica that is furthest from using shards."""
    report = max(reports, key=lambda each: get_args(Weights).index(each.weights))
    if report.weights == "Shards":
        return Finding("UsingShards", True, "Shards")
    copied, cause = report.weights == "Copy", report.fallback
    reason = "Copy" if copied else "LayoutDiffers" if cause else "NoShards"
    message = f"the {'verified copy of the' if copied else 'original'} checkpoint is served"
    message += f": {cause}" if cause else ""
    return Finding("UsingShards", False, reason, message, warning=bool(cause))


def _findings(observed: Observed, reports: list[ReplicaReport]) -> list[Finding]:
    if not reports:
        return observed.carried("UsingShards") + observed.carried("UsingGpu")
    shards = _weights_finding(reports)
    if not observed.deployment.spec.gpu.enabled:
        return [shards]
    if any(report.device == "cpu" for report in reports):
        message = (
            "a replica was given a GPU but computes on the CPU. Use a GPU build of vLLM as "
            "engine.image and check the node's driver, or set gpu.enabled: false."
        )
        return [shards, Finding("UsingGpu", False, "ComputingOnCpu", message, warning=True)]
    return [shards, Finding("UsingGpu", True, "NotOnCpu")]


def _node_cache_findings(
    observed: Observed, reported: list[tuple[ObservedReplica, ReplicaReport]]
) -> list[Finding]:
    if not observed.deployment.spec.loader.cache:
        return []
    uses = [(replica.leader, report.node_cache) for replica, report in reported]
    if not any(use for _, use in uses):
        return observed.carried("UsingNodeCache")
    for pod, use in sorted(uses, key=lambda each: name_of(each[0])):
        if use and (problem := use.problem):
            reason = problem.reason if problem.reason in NODE_CACHE_REASONS else "NodeCacheFailed"
            place = f"{name_of(pod)} on {pod['spec'].get('nodeName')}"
            message = f"{place}: {problem.message[:_LONGEST_CAUSE]}"
            return [Finding("UsingNodeCache", False, reason, message, warning=True)]
    return [Finding("UsingNodeCache", True, "NodeCacheWorks")]


def plan_startup(observed: Observed) -> PlanPart:
    reported = [
        (replica, report)
        for replica in observed.replicas
        if replica.ready and (report := observed.reports.get(replica.name)) and report.ready_at
    ]
    return _last_start(observed, reported) + PlanPart(
        status={"transfer": _transfer(observed)},
        findings=(
            *_findings(observed, [report for _, report in reported]),
            *_node_cache_findings(observed, reported),
        ),
    )
