"""The planner of an EnginePool: computes its children, its status and its pods' assignments.

A pod's assignment is an annotation, written only if the pod has not changed since it was read. So a
stale cache can neither give one pod to two models nor lose track of a claim, and a restarted
operator continues from whatever the last one wrote. The status tells each deployment which pods it
has been given.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from shardlift.contract.assignments import EngineFailure, PoolState
from shardlift_operator.api.pool import (
    EnginePool,
    WaitingEngine,
)
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.plan.base import Plan
from shardlift_operator.controller.plan.changes import belongs_to
from shardlift_operator.controller.plan.conditions import degraded
from shardlift_operator.controller.plan.deployment.replicas import live_pods
from shardlift_operator.controller.plan.deployment.workloads import DELETION_COST
from shardlift_operator.controller.plan.diagnose import pods_to_clear, unready_pod_problem
from shardlift_operator.controller.plan.pod_notifications import AnnotationPatch
from shardlift_operator.controller.plan.pool.members import (
    PoolMember,
    StoredAssignment,
    assignment_of,
    engine_key,
    failures_in,
    key_of_engine,
)
from shardlift_operator.controller.plan.pool.placement import Claim, PodReassignment, PoolPod, place
from shardlift_operator.controller.plan.pool.status import (
    failed_engines,
    overflow_finding,
    pod_status,
    silent_member,
)
from shardlift_operator.controller.plan.unready import silence_of
from shardlift_operator.controller.plan.workload_readiness import rollout_verdict
from shardlift_operator.controller.render.budget import disruption_budget
from shardlift_operator.controller.render.claim import StoredClaim, claim_in
from shardlift_operator.controller.render.metadata import restart_token
from shardlift_operator.controller.render.objects import (
    ASSIGNMENT_ANNOTATION,
    REVISION_LABEL,
    Object,
    is_terminating,
    label,
    name_of,
    of_kind,
    true_condition,
)
from shardlift_operator.controller.render.pool import (
    pool_deployment,
    pool_discovery,
    pool_revision,
)
from shardlift_operator.controller.render.prefetch import prefetch_config
from shardlift_operator.controller.render.replica_template import stored_revision
from shardlift_operator.controller.render.revision import revisions_in

FAILING_SECONDS = 60
"""For how long after a failed start a model takes only free pods."""
CORDON_SECONDS = 3


@dataclass(frozen=True)
class ObservedPool:
    """Everything that the planner of an EnginePool may look at."""

    pool: EnginePool
    objects: Sequence[Object] = ()
    """The pool's children and their pods, and the workloads that have claims on the pool."""
    states: Mapping[str, PoolState] = field(default_factory=dict)
    """The state that each pod last reported, by pod name."""
    unheard: Mapping[str, float] = field(default_factory=dict)
    """By pod name, since when a pod has failed to answer the operator."""
    cordoned: Collection[str] = ()
    """The names of the cordoned nodes."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    suspended: Collection[str] = ()
    """The names of suspended deployments, which could not ask for a pod again if they lost it."""


def plan_pool(observed: ObservedPool, settings: Settings, now: float) -> Plan:
    pool = observed.pool
    own = [each for each in observed.objects if each["kind"] == "Pod" or belongs_to(each, pool)]
    stored = revisions_in(of_kind(own, "ControllerRevision"))
    revision = pool_revision(pool, settings, stored)
    members = [
        PoolMember(pod, assignment_of(pod), observed.states.get(name_of(pod)))
        for pod in live_pods(own, "pool")
    ]
    claims = _claims(observed)
    failures = {
        key_of_engine(each.engine): each
        for each in failures_in(members)
        if key_of_engine(each.engine) in claims
    }
    usable = [_pool_pod(member, revision.name, observed) for member in members if member.ready]
    placement = place(
        usable,
        [_claim(engine, claim, failures.get(engine), now) for engine, claim in claims.items()],
        now,
    )
    moves = {move.pod: move for move in placement.moves}
    verdict, problem = rollout_verdict(own, "pool", pool.spec.replicas, observed.refusals, now)
    # A replica that a starting pod will take need not overflow: an ordinary pod would be ready no
    # sooner.
    coming = sum(_is_coming(member, observed) for member in members)
    coming += 0 if problem else max(pool.spec.replicas - len(members), 0)
    waiting = Counter(placement.waiting[coming:])

    earlier = {each.name: each for each in pool.status.pods}
    blocked = {pod.name for pod in usable if pod.is_blocked(now)}
    pods = [pod_status(m, earlier.get(name_of(m.pod)), name_of(m.pod) in blocked) for m in members]
    status = {
        "engine_image": pool.spec.engine.image or revision.engine.image,
        "ready_replicas": sum(each.ready for each in pods),
        "awake_replicas": sum(each.awake is not None for each in pods),
        "pods": pods,
        "waiting": [
            WaitingEngine(deployment=claim.deployment, revision=claim.revision, replicas=count)
            for engine, claim in claims.items()
            if (count := waiting[engine])
        ],
        "failures": failed_engines(pool, members, claims),
        "restart": restart_token(pool),
    }
    tasks = (claim.task for claim in claims.values())
    return Plan(
        status=pool.status.model_copy(update=status),
        verdict=verdict,
        children=(
            stored_revision(pool, revision),
            pool_discovery(pool),
            pool_deployment(pool, revision),
            disruption_budget(pool, "pool"),
            *([prefetch_config(pool, tasks)] if pool.spec.loader.cache else []),
        ),
        findings=(
            degraded(problem or silent_member(members, observed.unheard, now)),
            overflow_finding(observed.objects),
        ),
        pod_assignments=tuple(
            each
            for member in members
            for each in _assign(member, moves.get(name_of(member.pod)), claims, now)
        ),
        pod_deletions=tuple(pods_to_clear(pool, own)),
        # Poll, since no watch event comes when a time slice ends or a node is cordoned.
        requeue=1 if placement.waiting else CORDON_SECONDS,
    )


def _claims(observed: ObservedPool) -> dict[str, StoredClaim]:
    """Returns the claims on the pool, by engine.

    A claim counts one replica less for each that was displaced, until its deployment has taken note
    of that. A suspended deployment's minimum is its whole count, so that it is not preempted.
    """
    assignments = map(assignment_of, of_kind(observed.objects, "Pod"))
    displaced = Counter(each.displaced for each in assignments if each)
    workloads = (w for w in of_kind(observed.objects, "Deployment") if not is_terminating(w))
    return {
        engine_key(claim.deployment, claim.revision): claim.model_copy(
            update={"minimum": claim.count}
            if claim.deployment in observed.suspended
            else {"count": max(claim.count - displaced[claim.token], 0)}
        )
        for claim in filter(None, map(claim_in, workloads))
    }


def _claim(engine: str, stored: StoredClaim, failure: EngineFailure | None, now: float) -> Claim:
    shared = stored.model_dump(include={"count", "since", "minimum", "elsewhere", "stranded"})
    failing = failure is not None and 0 <= now - failure.at < FAILING_SECONDS
    return Claim(engine, failing=failing, **shared)


def _pool_pod(member: PoolMember, revision: str, observed: ObservedPool) -> PoolPod:
    pod, state, current_state = member.pod, member.state, member.current_state
    assigned_at = member.assignment.at if member.assignment else 0
    is_leaving = pod["spec"].get("nodeName") in observed.cordoned or true_condition(
        pod, "DisruptionTarget"
    )
    return PoolPod(
        name=name_of(pod),
        engine=member.engine,
        assigned_at=assigned_at,
        ready_at=current_state.ready_at if current_state else None,
        idle=bool(current_state and current_state.idle),
        failed=bool(current_state and not current_state.ready_at)
        and any(
            key_of_engine(each.engine) == member.engine and each.at >= assigned_at
            for each in failures_in([member])
        ),
        vacating=bool(state and state.vacating),
        parked=tuple(map(key_of_engine, state.parked if state else ())),
        claimable=bool(state) and label(pod, REVISION_LABEL) == revision and not is_leaving,
    )


def _is_coming(member: PoolMember, observed: ObservedPool) -> bool:
    """Whether the pod is still starting, with no problem, and so should soon take a model."""
    pod = member.pod
    if member.ready:
        return not (member.state or member.assignment or name_of(pod) in observed.unheard)
    return not (silence_of(pod) or unready_pod_problem(pod, observed.refusals))


def _assign(
    member: PoolMember, move: PodReassignment | None, claims: Mapping[str, StoredClaim], now: float
) -> Iterator[AnnotationPatch]:
    """Yields the pod's new assignment annotation, if the assignment has changed."""
    current = wanted = member.assignment
    if not member.ready or (move and move.engine is None):
        wanted = None
    elif move and move.engine:
        claim = claims[move.engine]
        wanted = StoredAssignment(
            revision=claim.revision,
            task=claim.task,
            at=round(now, 3),
            displaced=claims[move.displaced].token if move.displaced else None,
        )
    elif current and member.engine:
        wanted = current.model_copy(update={"task": claims[member.engine].task})
    if wanted != current:
        text = wanted.model_dump_json(exclude_defaults=True) if wanted else ""
        # When the pool shrinks, Kubernetes removes the free pods first.
        yield member.pod, {ASSIGNMENT_ANNOTATION: text, DELETION_COST: "1" if wanted else "0"}
