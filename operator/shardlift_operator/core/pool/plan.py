"""From what is observed of an EnginePool to what should be.

A pod's assignment is an annotation, written only if the pod has not changed since it was read. So
a stale cache can neither give one pod to two models nor lose track of a claim, and a new operator
goes on from whatever the last one wrote. The status tells each deployment what it has been given.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from shardlift.contract.assignments import Assignment, EngineName, Failure, PoolState
from shardlift.contract.layout import READY_PORT
from shardlift.contract.reports import Problem
from shardlift_operator.api.pool import (
    AwakeEngine,
    EnginePool,
    FailedEngine,
    PoolPodStatus,
    WaitingEngine,
)
from shardlift_operator.api.settings import Settings
from shardlift_operator.core.changes import belongs_to
from shardlift_operator.core.conditions import degraded
from shardlift_operator.core.deployment.replicas import live_pods
from shardlift_operator.core.deployment.troubles import SILENCE_SECONDS
from shardlift_operator.core.deployment.workloads import DELETION_COST
from shardlift_operator.core.diagnose import pod_trouble, pods_to_clear, tidy
from shardlift_operator.core.own_pods import rollout_verdict
from shardlift_operator.core.plan import Plan
from shardlift_operator.core.pool.placement import Claim, Move, PoolPod, place
from shardlift_operator.core.telling import Annotating
from shardlift_operator.render.budget import disruption_budget
from shardlift_operator.render.claim import StoredClaim, claim_in
from shardlift_operator.render.metadata import restart_token
from shardlift_operator.render.objects import (
    ASSIGNMENT_ANNOTATION,
    REVISION_LABEL,
    Object,
    annotation,
    condition_of,
    is_terminating,
    label,
    name_of,
    of_kind,
    to_precise_timestamp,
    to_seconds,
    true_condition,
)
from shardlift_operator.render.pool import (
    new_pool_revision,
    pool_deployment,
    pool_discovery,
    pool_revision_name,
)
from shardlift_operator.render.replica_template import stored_revision
from shardlift_operator.render.revision import revisions_in

FAILING_SECONDS = 60
"""For how long after a failed start a model takes only free pods."""
CORDON_SECONDS = 3
_MOST_FAILURES = 32


class StoredAssignment(Assignment):
    displaced: str | None = None
    """The token of the claim that lost the pod."""


@dataclass(frozen=True)
class ObservedPool:
    pool: EnginePool
    objects: Sequence[Object] = ()
    """Its children and their pods, and the workloads that have claims on it."""
    states: Mapping[str, PoolState] = field(default_factory=dict)
    """By pod name, of those that have answered."""
    unheard: Collection[str] = ()
    """The pods that have been asked, and do not answer."""
    cordoned: Collection[str] = ()
    """The nodes that take no new work."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    suspended: Collection[str] = ()
    """The deployments that could not ask for a pod again if they lost it."""


@dataclass(frozen=True)
class _Member:
    pod: Object
    assignment: StoredAssignment | None
    state: PoolState | None

    @property
    def ready(self) -> bool:
        return bool(true_condition(self.pod, "Ready"))

    @property
    def engine(self) -> str | None:
        given = self.assignment
        return _engine(given.task.deployment or "", given.revision) if given else None

    @property
    def news(self) -> PoolState | None:
        """Its state, if that is about its present assignment."""
        current = self.assignment and self.state and self.state.assigned_at == self.assignment.at
        return self.state if current else None


def plan_pool(observed: ObservedPool, settings: Settings, now: float) -> Plan:
    pool = observed.pool
    own = [each for each in observed.objects if each["kind"] == "Pod" or belongs_to(each, pool)]
    stored = revisions_in(of_kind(own, "ControllerRevision"))
    revision = stored.get(pool_revision_name(pool, settings)) or new_pool_revision(pool, settings)
    members = [
        _Member(pod, _assignment_of(pod), observed.states.get(name_of(pod)))
        for pod in live_pods(own, "pool")
    ]
    claims = _claims(observed)
    failures = {
        _named(each.engine): each for each in _failures(members) if _named(each.engine) in claims
    }
    placement = place(
        [_pool_pod(member, revision.name, observed) for member in members if member.ready],
        [_claim(engine, claim, failures.get(engine), now) for engine, claim in claims.items()],
        now,
    )
    moves = {move.pod: move for move in placement.moves}
    verdict, problem = rollout_verdict(own, "pool", pool.spec.replicas, observed.refusals, now)
    # A replica that a starting pod will take need not overflow: that would be no sooner.
    coming = sum(_is_coming(member, observed) for member in members)
    coming += 0 if problem else max(pool.spec.replicas - len(members), 0)
    waiting = Counter(placement.waiting[coming:])

    earlier = {each.name: each for each in pool.status.pods}
    pods = [_pod_status(member, earlier.get(name_of(member.pod))) for member in members]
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
        "failures": [_failed(claims[name], each) for name, each in failures.items()][
            :_MOST_FAILURES
        ],
        "restart": restart_token(pool),
    }
    return Plan(
        status=pool.status.model_copy(update=status),
        verdict=verdict,
        children=(
            stored_revision(pool, revision),
            pool_discovery(pool),
            pool_deployment(pool, revision),
            disruption_budget(pool, "pool"),
        ),
        findings=(degraded(problem or _unheard(members, observed.unheard, now)),),
        pod_assignments=tuple(
            each
            for member in members
            for each in _assign(member, moves.get(name_of(member.pod)), claims, now)
        ),
        pod_deletions=tuple(pods_to_clear(pool, own)),
        # Turns end with no event, and no watch announces a cordon.
        requeue=1 if placement.waiting else CORDON_SECONDS,
    )


def _engine(deployment: str, revision: str) -> str:
    """`deployment` may have its namespace in front."""
    return f"{deployment.rpartition('/')[2]}/{revision}"


def _named(engine: EngineName) -> str:
    return _engine(engine.deployment, engine.revision)


def _assignment_of(pod: Object) -> StoredAssignment | None:
    try:
        return StoredAssignment.model_validate_json(annotation(pod, ASSIGNMENT_ANNOTATION) or "")
    except ValueError:
        return None


def _claims(observed: ObservedPool) -> dict[str, StoredClaim]:
    """Until a deployment has taken note of a displaced replica, its claim counts one less."""
    assignments = map(_assignment_of, of_kind(observed.objects, "Pod"))
    displaced = Counter(each.displaced for each in assignments if each)
    workloads = (w for w in of_kind(observed.objects, "Deployment") if not is_terminating(w))
    return {
        _engine(claim.deployment, claim.revision): claim.model_copy(
            update={"minimum": claim.count}
            if claim.deployment in observed.suspended
            else {"count": max(claim.count - displaced[claim.token], 0)}
        )
        for claim in filter(None, map(claim_in, workloads))
    }


def _claim(engine: str, stored: StoredClaim, failure: Failure | None, now: float) -> Claim:
    shared = stored.model_dump(include={"count", "since", "minimum", "elsewhere", "stranded"})
    failing = failure is not None and 0 <= now - failure.at < FAILING_SECONDS
    return Claim(engine, failing=failing, **shared)


def _failures(members: Sequence[_Member]) -> list[Failure]:
    """The latest last."""
    found = (failure for each in members if each.state for failure in each.state.failures)
    return sorted(found, key=lambda failure: failure.at)


def _failed(claim: StoredClaim, failure: Failure) -> FailedEngine:
    problem = tidy(failure.problem).model_dump()
    return FailedEngine(deployment=claim.deployment, revision=claim.revision, **problem)


def _pool_pod(member: _Member, revision: str, observed: ObservedPool) -> PoolPod:
    pod, state, news = member.pod, member.state, member.news
    assigned_at = member.assignment.at if member.assignment else 0
    is_leaving = pod["spec"].get("nodeName") in observed.cordoned or true_condition(
        pod, "DisruptionTarget"
    )
    return PoolPod(
        name=name_of(pod),
        engine=member.engine,
        assigned_at=assigned_at,
        ready_at=news.ready_at if news else None,
        idle=bool(news and news.idle),
        failed=bool(news and not news.ready_at)
        and any(
            _named(each.engine) == member.engine and each.at >= assigned_at
            for each in _failures([member])
        ),
        vacating=bool(state and state.vacating),
        parked=tuple(map(_named, state.parked if state else ())),
        claimable=bool(state) and label(pod, REVISION_LABEL) == revision and not is_leaving,
    )


def _is_coming(member: _Member, observed: ObservedPool) -> bool:
    pod = member.pod
    if member.ready:
        return not (member.state or member.assignment or name_of(pod) in observed.unheard)
    on_lost_node = (condition_of(pod, "ContainersReady") or {}).get("status") == "True"
    return not (on_lost_node or pod_trouble(pod, observed.refusals))


def _assign(
    member: _Member, move: Move | None, claims: Mapping[str, StoredClaim], now: float
) -> Iterator[Annotating]:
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


def _pod_status(member: _Member, earlier: PoolPodStatus | None) -> PoolPodStatus:
    """What a pod last said stands until it is heard again, as after the operator's restart."""
    awake, given, news, state = None, member.assignment, member.news, member.state
    if given and member.ready:
        awake = AwakeEngine(
            deployment=(given.task.deployment or "").rpartition("/")[2],
            revision=given.revision,
            since=to_precise_timestamp(given.at),
            ready_at=_plausible(news.ready_at, given.at) if news and news.ready_at else None,
            start=news.start if news else None,
            displaced=given.displaced,
        )
        if state is None and earlier and earlier.awake and earlier.awake.since == awake.since:
            awake = earlier.awake
    parked = earlier.parked if earlier else []
    if state:
        parked = [each.deployment.rpartition("/")[2] for each in state.parked]
    return PoolPodStatus(name=name_of(member.pod), ready=member.ready, awake=awake, parked=parked)


def _plausible(moment: float, assigned_at: float) -> str:
    """A pod's clock may be behind the operator's, and a pod could report anything."""
    return to_precise_timestamp(min(max(moment, assigned_at), assigned_at + 1e8))


def _unheard(members: Sequence[_Member], unheard: Collection[str], now: float) -> Problem | None:
    for member in members:
        ready = true_condition(member.pod, "Ready")
        since = to_seconds(ready["lastTransitionTime"]) if ready else now
        if name_of(member.pod) in unheard and now - since >= SILENCE_SECONDS:
            return Problem(
                reason="PoolUnreachable",
                message=f"the operator does not hear from port {READY_PORT} of pod "
                f"{name_of(member.pod)}, so it gives that pod no model. Let the operator's pods "
                "through the namespace's NetworkPolicies, and keep a mesh off that port.",
            )
    return None
