"""Builds an EnginePool's status, which both its deployments' planners and its users read."""

from collections import Counter
from collections.abc import Mapping, Sequence

from shardlift.contract.layout import READY_PORT
from shardlift.contract.reports import Problem
from shardlift_operator.api.pool import (
    AwakeEngine,
    EnginePool,
    FailedEngine,
    PoolPodStatus,
)
from shardlift_operator.controller.plan.base import Finding
from shardlift_operator.controller.plan.deployment.replica_problems import SILENCE_SECONDS
from shardlift_operator.controller.plan.diagnose import sanitized_problem
from shardlift_operator.controller.plan.pool.members import PoolMember, failures_in, key_of_engine
from shardlift_operator.controller.plan.unready import UNRESPONSIVE, silence_of
from shardlift_operator.controller.render.claim import StoredClaim, claim_in
from shardlift_operator.controller.render.objects import (
    Object,
    is_terminating,
    name_of,
    of_kind,
    to_precise_timestamp,
    to_timestamp,
)

_MOST_FAILURES, _MOST_NAMED = 32, 10
_LATEST_TIME = 1e11


def pod_status(member: PoolMember, earlier: PoolPodStatus | None, blocked: bool) -> PoolPodStatus:
    """Returns a pod's entry in the pool's status.

    While the pod has not reported, as after a restart of the operator, its earlier entry is used.
    """
    awake, given, current_state, state = None, member.assignment, member.current_state, member.state
    if given and member.ready:
        awake = AwakeEngine(
            deployment=(given.task.deployment or "").rpartition("/")[2],
            revision=given.revision,
            since=to_precise_timestamp(given.at),
            ready_at=_plausible(current_state.ready_at, given.at)
            if current_state and current_state.ready_at
            else None,
            start=current_state.start if current_state else None,
            displaced=given.displaced,
            blocked=blocked or None,
        )
        if earlier and (before := earlier.awake) and before.since == awake.since:
            if state is None:
                awake = before
            elif not awake.ready_at and (before.ready_at or before.has_stopped):
                awake = awake.model_copy(update={"has_stopped": True})
    parked = earlier.parked if earlier else []
    if state:
        parked = [each.deployment.rpartition("/")[2] for each in state.parked]
    return PoolPodStatus(name=name_of(member.pod), ready=member.ready, awake=awake, parked=parked)


def _plausible(moment: float, assigned_at: float) -> str:
    """Returns a time that a pod reported as a timestamp, clamped to a range from its assignment on.

    A pod's clock may be behind the operator's, and a pod could report anything.
    """
    return to_precise_timestamp(min(max(moment, assigned_at), assigned_at + 1e8))


def failed_engines(
    pool: EnginePool, members: Sequence[PoolMember], claims: Mapping[str, StoredClaim]
) -> list[FailedEngine]:
    """Returns the models whose pods have frozen, and each claim's latest failure in a pod."""
    found = [(failure, member) for member in members for failure in failures_in([member])]
    latest = {
        key_of_engine(failure.engine): (failure, member)
        for failure, member in sorted(found, key=lambda each: each[0].at)
    }
    reported = [
        _failed(claims[name], member, sanitized_problem(failure.problem), failure.at)
        for name, (failure, member) in latest.items()
        if name in claims
    ]
    frozen = (each for member in members for each in _frozen_engines(pool, member, claims))
    return [*frozen, *reported][:_MOST_FAILURES]


def _failed(claim: StoredClaim, member: PoolMember, problem: Problem, at: float) -> FailedEngine:
    return FailedEngine(
        deployment=claim.deployment,
        revision=claim.revision,
        pod=name_of(member.pod),
        time=to_timestamp(min(max(at, 0), _LATEST_TIME)),
        **problem.model_dump(),
    )


def _frozen_engines(
    pool: EnginePool, member: PoolMember, claims: Mapping[str, StoredClaim]
) -> list[FailedEngine]:
    """Returns the failure of the model that a pod was serving when it stopped answering.

    An unready pod loses its assignment at once, so after that the entry is taken from the status.
    """
    silence = silence_of(member.pod)
    if silence is None or silence.problem.reason != UNRESPONSIVE:
        return []
    if member.engine and member.engine in claims:
        return [_failed(claims[member.engine], member, *silence)]
    own = (name_of(member.pod), UNRESPONSIVE)
    return [each for each in pool.status.failures if (each.pod, each.reason) == own]


def silent_member(
    members: Sequence[PoolMember], unheard: Mapping[str, float], now: float
) -> Problem | None:
    """Returns the problem of the first pod that does not answer the kubelet or the operator."""
    for member in members:
        if silence := silence_of(member.pod):
            return silence.problem
        if now - unheard.get(name_of(member.pod), now) >= SILENCE_SECONDS:
            return Problem(
                reason="PoolUnreachable",
                message=f"the operator does not hear from port {READY_PORT} of pod "
                f"{name_of(member.pod)}, so it gives that pod no model. Let the operator's pods "
                "through the namespace's NetworkPolicies, and keep a mesh off that port.",
            )
    return None


def overflow_finding(objects: Sequence[Object]) -> Finding:
    """Returns the HoldsAllReplicas condition, which is false while any replica overflows."""
    outside: Counter[str] = Counter()
    for workload in of_kind(objects, "Deployment"):
        if (claim := claim_in(workload)) and not is_terminating(workload):
            outside += Counter({claim.deployment: workload["spec"]["replicas"]})
    if not outside:
        return Finding("HoldsAllReplicas", True, "NoOverflow")
    names = ", ".join(sorted(outside)[:_MOST_NAMED]) + (", …" * (len(outside) > _MOST_NAMED))
    message = (
        f"replicas of {names} have overflowed into ordinary pods with GPUs of their own, "
        f"{outside.total()} in all. Raise the pool's replicas, or set scaling.minReplicas: 0 on "
        "its models so that they take turns."
    )
    return Finding("HoldsAllReplicas", False, "Overflowed", message, warning=True)
