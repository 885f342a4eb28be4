"""Finds why a deployment's replicas are not ready, and picks the cause to report."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from shardlift.contract.reports import ENGINE_HUNG, Problem
from shardlift_operator.contract.proxy import CONTROL_PORT
from shardlift_operator.controller.plan.base import Verdict
from shardlift_operator.controller.plan.deployment.gpus import gpu_nodes
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import (
    INSUFFICIENT_GPUS,
    POOL_FULL,
    POOL_POD_BUSY,
    verdict_for_problem,
)
from shardlift_operator.controller.plan.deployment.pooled import blocked_replicas, lacking_since
from shardlift_operator.controller.plan.deployment.replicas import pod_address
from shardlift_operator.controller.plan.diagnose import (
    ENDED_BY_NODE,
    killed_at,
    node_problem,
    refusal_problem,
    sanitized_problem,
    unready_pod_problem,
)
from shardlift_operator.controller.plan.pending import UNSCHEDULABLE
from shardlift_operator.controller.plan.unready import (
    UNRESPONSIVE,
    UNRESPONSIVE_SECONDS,
    Silence,
    is_stopping,
    silence_of,
)
from shardlift_operator.controller.render.claim import claim_in
from shardlift_operator.controller.render.metadata import RESTART_ANNOTATION
from shardlift_operator.controller.render.objects import (
    GROUP_LABEL,
    IN_POOL,
    POOLED_LABEL,
    REVISION_LABEL,
    Object,
    condition_of,
    created_at,
    label,
    name_of,
    of_kind,
    to_seconds,
    true_condition,
)
from shardlift_operator.controller.render.replicas import Cohort

SILENCE_SECONDS = 10
"""How long a ready pod may fail to answer the operator before that is reported."""
_POOL_WAIT_SECONDS = 30
"""How long a replica may wait for a pool's pod unreported, since models normally take turns."""
_LIVENESS_SECONDS = 120
"""The longest time from a frozen container's turning unready until its liveness probe ends it."""
DAMAGED_SHARD = "DamagedShard"
_WAITING_FOR_COPY = "WaitingForCopy"
_FIXED_IN_STORE = (_WAITING_FOR_COPY, DAMAGED_SHARD, "DegreeMissing")


@dataclass(frozen=True)
class OngoingProblem:
    """A problem, and the time since which it has lasted."""

    problem: Problem
    since: float
    self_healing: bool = False
    """Whether the problem is being resolved without anybody's help, and so is never a stall."""

    def verdict(self, phase: str, now: float) -> Verdict:
        if self.self_healing:
            return Verdict("Reconciling", phase, self.problem.reason, self.problem.message)
        return verdict_for_problem(self.problem, phase, now - self.since)


def pod_problems(observed: Observed, pod: Object) -> list[Problem]:
    """Returns an unready pod's problems: the one that Kubernetes reports, then the pod's own."""
    if true_condition(pod, "Ready"):
        return []
    report = observed.reports.get(name_of(pod))
    reported = sanitized_problem(report.problem) if report and report.problem else None
    found = _killed_for_freezing(observed, pod) or unready_pod_problem(pod, observed.refusals)
    return list(filter(None, (found, reported)))


def _killed_for_freezing(observed: Observed, pod: Object) -> Problem | None:
    """Returns a problem if the liveness probe killed the pod for the hang in `lastHang`."""
    hang, killed = observed.deployment.status.last_hang, killed_at(pod)
    if not (hang and killed) or (hang.pod, hang.reason) != (name_of(pod), UNRESPONSIVE):
        return None
    if not 0 <= killed - to_seconds(hang.time) <= _LIVENESS_SECONDS:
        return None
    message = "it stopped answering, failed its liveness probe, and is being restarted"
    return Problem(reason=UNRESPONSIVE, message=f"pod {name_of(pod)}: {message}")


def silent_pod(observed: Observed, pod: Object, now: float) -> Silence | None:
    """Returns why the pod has stopped answering, unless it is only restarting or draining."""
    silence, report = silence_of(pod), observed.reports.get(name_of(pod))
    if label(pod, POOLED_LABEL) == IN_POOL and not true_condition(pod, "Ready"):
        # A replica in a pool has a Ready condition only once the pool has seen it answer, which can
        # take a while.
        has_served = condition_of(pod, "Ready") and report and report.ready_at
        message = f"the engine in pod {name_of(pod)} has stopped answering, and is being restarted"
        return Silence(Problem(reason=UNRESPONSIVE, message=message), now) if has_served else None
    if silence is None or silence.problem.reason != UNRESPONSIVE:
        return silence
    is_starting = report is not None and report.ready_at is None
    is_recent = now - silence.since < UNRESPONSIVE_SECONDS
    return None if is_starting or is_recent or _group_is_stopping(observed, pod) else silence


def _group_is_stopping(observed: Observed, pod: Object) -> bool:
    """Whether any pod of this pod's multi-node replica is stopping, which drains them all."""
    group, pods = label(pod, GROUP_LABEL), of_kind(observed.objects, "Pod")
    return bool(group) and any(is_stopping(p) for p in pods if label(p, GROUP_LABEL) == group)


def _problems_of_pods(observed: Observed, pods: list[Object], now: float) -> list[OngoingProblem]:
    causes, silences = [], []
    for pod in pods:
        if problems := pod_problems(observed, pod):
            self_healing = problems[0].reason == _WAITING_FOR_COPY
            causes.append(OngoingProblem(problems[0], created_at(pod), self_healing))
        elif silence := silent_pod(observed, pod, now):
            silences.append(OngoingProblem(*silence))
    # When one pod of a multi-node replica fails, the others fail too, with a less useful reason
    # that starts with "Group". Those sort last.
    return sorted(
        causes + silences, key=lambda t: (t.problem.reason.startswith("Group"), t.self_healing)
    )


def _creation_problems(observed: Observed, workloads: list[Object]) -> Iterator[OngoingProblem]:
    for workload in workloads:
        failure = true_condition(workload, "ReplicaFailure") or {}
        if detail := failure.get("message") or observed.refusals.get(workload["metadata"]["uid"]):
            yield OngoingProblem(refusal_problem(detail), created_at(workload))


def _evictions(observed: Observed, cohort: Cohort) -> Iterator[OngoingProblem]:
    for pod in sorted(of_kind(observed.objects, "Pod", cohort.role), key=created_at, reverse=True):
        if label(pod, REVISION_LABEL) == cohort.revision and (problem := node_problem(pod)):
            yield OngoingProblem(problem, created_at(pod))


def _recorded_evictions(observed: Observed, cohort: Cohort) -> Iterator[OngoingProblem]:
    """Yields the eviction that a condition records, since the evicted pod is deleted at once."""
    deployment = observed.deployment
    said = deployment.status.condition("Stalled" if cohort.role == "candidate" else "Degraded")
    current = said is not None and said.observed_generation == deployment.metadata.generation
    if said and current and said.reason in ENDED_BY_NODE:
        problem = Problem(reason=said.reason, message=said.message)
        yield OngoingProblem(problem, to_seconds(said.last_transition_time))


def _way_to_allow_gap(observed: Observed, cohort: Cohort) -> str:
    """Returns what the user must do so that an old replica stops before the cohort's starts."""
    if observed.is_upgrade(cohort.revision):
        return f"set rollout.maxSurge: 0 and a new value of the annotation {RESTART_ANNOTATION}"
    return "set rollout.maxSurge: 0"


def _gpu_shortage(observed: Observed, cohort: Cohort) -> Problem:
    spec, status = observed.deployment.spec, observed.deployment.status
    each, resource = spec.parallelism.gpus, spec.gpu.resource
    desired = status.desired_replicas or 1
    exist = ""
    if observed.nodes is not None:
        devices = [node.devices[resource] for node in gpu_nodes(spec, observed.nodes)]
        exist = f"; {sum(devices)} exist, at most {max(devices, default=0)} on a node"
    replacing = any(r.ready and r.revision != cohort.revision for r in observed.replicas)
    if cohort.role == "candidate":
        need, ways = f"the gate's candidate needs {each} spare", "remove rollout.gate"
    elif replacing and (spec.rollout.max_surge or observed.is_upgrade(cohort.revision)):
        need = f"the old replicas serve on, since the update needs {each} spare"
        ways = f"{_way_to_allow_gap(observed, cohort)} to stop an old replica first"
    else:
        need = f"{desired} replicas of {each} each need {desired * each}"
        ways = "lower the replica count, or share a GPU with gpu.fraction"
    return Problem(
        reason=INSUFFICIENT_GPUS,
        message=f"too few free GPUs: {need} {resource}{exist}. Add or free GPUs, or {ways}.",
    )


def _pool_problems(observed: Observed, cohort: Cohort, now: float) -> Iterator[OngoingProblem]:
    revision = observed.revisions.get(cohort.revision)
    pool = observed.pools.get(revision.pool or "") if revision else None
    claim = next(filter(None, map(claim_in, observed.workloads_of(cohort))), None)
    if pool is None or claim is None:
        return
    since = lacking_since(observed, cohort, claim, now)
    for failure in pool.status.failures:
        is_own = (failure.deployment, failure.revision) == (claim.deployment, claim.revision)
        # a frozen pod has already lost its assignment
        if is_own and failure.reason != UNRESPONSIVE:
            yield OngoingProblem(Problem(reason=failure.reason, message=failure.message), since)
    replicas, blocked = observed.replicas_of(cohort), blocked_replicas(observed, cohort)
    if blocked and len(replicas) - len(blocked) < cohort.count:
        message = (
            f"it waits for pod {blocked[0].name} of the EnginePool {pool.metadata.name} to finish "
            "another model's requests. Raise the pool's replicas, limit the length of those "
            "requests, or set poolRef.overflow: true."
        )
        is_short = now - since <= _POOL_WAIT_SECONDS
        yield OngoingProblem(
            Problem(reason=POOL_POD_BUSY, message=message), since, self_healing=is_short
        )
    if len(replicas) < cohort.count and now - since > _POOL_WAIT_SECONDS:
        replacing = any(r.in_pool and r.revision != cohort.revision for r in observed.replicas)
        way = _way_to_allow_gap(observed, cohort)
        message = (
            f"no pod of the EnginePool {pool.metadata.name} is available: it has "
            f"{pool.status.ready_replicas} ready. See its status, raise its replicas, "
            + (way if replacing else "lower its other models' minReplicas")
            + ", or set poolRef.overflow: true."
        )
        yield OngoingProblem(Problem(reason=POOL_FULL, message=message), since)


def cohort_problem(
    observed: Observed, cohort: Cohort, awaited: Verdict | None, now: float
) -> OngoingProblem | None:
    """Returns the problem that best explains why the cohort's replicas are not ready, if any.

    `awaited` is the state of a folder in the store that the replicas need and lack.
    """
    replicas = observed.replicas_of(cohort)
    causes = [
        *_problems_of_pods(observed, [pod for replica in replicas for pod in replica.pods], now),
        *_creation_problems(observed, observed.workloads_of(cohort)),
    ]
    if sum(replica.ready for replica in replicas) < cohort.count:
        causes = [*_evictions(observed, cohort), *causes]
        causes += _recorded_evictions(observed, cohort)
        causes += _pool_problems(observed, cohort, now)
    if not causes:
        return None
    # A hang comes first, since it explains the other problems.
    causes.sort(key=lambda cause: cause.problem.reason != ENGINE_HUNG)
    problem, since = causes[0].problem, causes[0].since
    shortage = f"Insufficient {observed.deployment.spec.gpu.resource}"
    if problem.reason == UNSCHEDULABLE and shortage in problem.message:
        return OngoingProblem(_gpu_shortage(observed, cohort), since)
    if awaited and problem.reason in _FIXED_IN_STORE:
        if awaited.state == "Stalled":
            return OngoingProblem(Problem(reason=awaited.reason, message=awaited.message), since)
        return OngoingProblem(problem, since, self_healing=True)
    return causes[0]


def outgoing_problem(observed: Observed, revision: str, now: float) -> OngoingProblem | None:
    """Returns the problem of an earlier revision's replica that `revision` has yet to replace."""
    outgoing = (r for r in observed.replicas if r.revision != revision and not r.ready)
    pods = [pod for r in outgoing if observed.may_have_served(r.revision) for pod in r.pods]
    return next(
        (each for each in _problems_of_pods(observed, pods, now) if not each.self_healing), None
    )


def unheard_proxy(
    pods: Iterable[Object], unheard: Mapping[str, float], reason: str
) -> OngoingProblem | None:
    """Returns a problem for the ready proxy that the operator has failed to reach for longest."""
    silent = [
        (max(since, to_seconds(ready["lastTransitionTime"])), name_of(pod))
        for pod in pods
        if (ready := true_condition(pod, "Ready"))
        and (since := unheard.get(pod_address(pod) or "")) is not None
    ]
    if not silent:
        return None
    since, pod = min(silent)
    message = (
        f"the operator cannot reach port {CONTROL_PORT} of pod {pod}, so it can neither confirm "
        "the pod's routes nor wake a model for its requests. Let the operator's pods through the "
        "namespace's NetworkPolicies. With Istio's strict mTLS, add "
        f'traffic.sidecar.istio.io/excludeInboundPorts: "{CONTROL_PORT}" to pod.annotations.'
    )
    return OngoingProblem(Problem(reason=reason, message=message), since)
