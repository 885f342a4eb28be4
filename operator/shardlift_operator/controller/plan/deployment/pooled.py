"""Plans a cohort that runs in an EnginePool: its claim on the pool, and its overflow.

The overflow is the replicas for which the pool has no pod. They run as ordinary pods, with GPUs of
their own.
"""

from typing import NamedTuple

from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.plan.base import Finding
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.replicas import ObservedReplica
from shardlift_operator.controller.plan.diagnose import pod_problem
from shardlift_operator.controller.render.claim import StoredClaim, claim_in
from shardlift_operator.controller.render.objects import Object, true_condition
from shardlift_operator.controller.render.replicas import Cohort, pooled_deployment
from shardlift_operator.controller.render.revision import Revision

_PROVING_SECONDS = 60
"""How long a new revision's trial start waits for the pool before it overflows.

A model with `minReplicas: 0` is started once for each revision, only to show that it works.
"""


class ReplicaCounts(NamedTuple):
    """The numbers of a cohort's replicas, either inside its pool or outside it."""

    replicas: int
    ready: int


def overflow_count(count: int, waiting: int, inside: ReplicaCounts, outside: ReplicaCounts) -> int:
    """Returns how many of `count` replicas run as ordinary pods, when `waiting` have no pod."""
    asked = max(outside.replicas, outside.ready + waiting)
    # A ready overflow replica stays until its replacement in the pool is ready. An unready one is
    # removed at once.
    staying = min(outside.ready, count - inside.ready)
    return max(staying, min(asked, count - inside.replicas), 0)


def displaced_replicas(observed: Observed) -> int:
    """Returns how many replicas the pool has preempted since the claims were last written."""
    claims = filter(None, map(claim_in, observed.own("Deployment", "engine")))
    return sum(_losses(observed, claim) for claim in claims)


def _losses(observed: Observed, claim: StoredClaim) -> int:
    pods = (pod for pool in observed.pools.values() for pod in pool.status.pods)
    return sum(pod.awake is not None and pod.awake.displaced == claim.token for pod in pods)


def blocked_replicas(observed: Observed, cohort: Cohort) -> list[ObservedReplica]:
    """Returns the replicas whose pod in the pool is still finishing another model's requests."""
    pods = (pod for pool in observed.pools.values() for pod in pool.status.pods)
    blocked = {pod.name for pod in pods if pod.awake and pod.awake.blocked}
    return [each for each in observed.replicas_of(cohort) if each.in_pool and each.name in blocked]


def lacking_since(
    observed: Observed, cohort: Cohort, claim: StoredClaim | None, now: float
) -> float:
    """Returns since when the cohort waits for a pod: since its count rose or it lost a replica."""
    has_lost = len(observed.replicas) < min(observed.deployment.status.replicas, cohort.count)
    return claim.since if claim and cohort.count <= claim.count and not has_lost else round(now, 3)


def pool_findings(observed: Observed, revision: Revision) -> tuple[Finding, ...]:
    """Returns the UsingPool condition, which is false while any replica has overflowed."""
    if revision.pool is None:
        return ()
    claims = [each for each in observed.own("Deployment", "engine") if claim_in(each)]
    if not (outside := sum(each["spec"]["replicas"] for each in claims)):
        return (Finding("UsingPool", True, "NoOverflow"),)
    message = (
        f"the EnginePool {revision.pool} has no pod for {outside} of this model's replicas, which "
        "have overflowed into ordinary pods with GPUs of their own. Raise the pool's replicas, "
        "set scaling.minReplicas: 0 on its models so that they take turns, or set "
        "poolRef.overflow: false."
    )
    return (Finding("UsingPool", False, "Overflowed", message, warning=True),)


def pooled_workload(observed: Observed, cohort: Cohort, revision: Revision, now: float) -> Object:
    """Returns the Deployment that runs the cohort's overflow and carries its claim on the pool."""
    assert revision.task
    deployment, count, spec = observed.deployment, cohort.count, observed.deployment.spec
    standing = observed.deployment_of(cohort)
    earlier = claim_in(standing) if standing else None
    since = lacking_since(observed, cohort, earlier, now)
    replicas = observed.replicas_of(cohort)
    blocked = blocked_replicas(observed, cohort)
    placed = [replica for replica in replicas if replica.in_pool and replica not in blocked]
    outside = [replica for replica in replicas if not replica.in_pool]
    answering = sum(replica.ready for replica in outside)

    overflow = 0
    if spec.pool_ref is None or spec.pool_ref.overflow:
        proves = not spec.scaling.min_replicas and deployment.status.ready_revision != revision.name
        defers_overflow = proves and now - since < _PROVING_SECONDS
        waiting = (
            0
            if defers_overflow
            else _waiting(observed.pools.get(revision.pool or ""), observed, cohort)
        )
        overflow = overflow_count(
            count,
            waiting,
            inside=ReplicaCounts(len(placed), sum(replica.ready for replica in placed)),
            outside=ReplicaCounts(standing["spec"]["replicas"] if standing else 0, answering),
        )
    is_stuck = (standing and true_condition(standing, "ReplicaFailure")) or any(
        pod_problem(replica.leader) for replica in outside if not replica.ready
    )
    claim = StoredClaim(
        deployment=deployment.metadata.name,
        revision=revision.name,
        count=count,
        since=since,
        minimum=min(count, observed.minimum_replicas),
        elsewhere=min(answering, overflow),
        stranded=not overflow or bool(is_stuck),
        # A new claim's serial starts from the current time, so that a pod that was preempted
        # from an earlier claim does not count as lost by this one.
        serial=earlier.serial + bool(_losses(observed, earlier)) if earlier else int(now),
        task=revision.task.model_copy(update={"adapters": observed.adapters(revision)}),
    )
    return pooled_deployment(deployment, revision, claim, overflow, standing)


def _waiting(pool: EnginePool | None, observed: Observed, cohort: Cohort) -> int:
    if pool is None:
        return cohort.count
    own = (observed.deployment.metadata.name, cohort.revision)
    return sum(w.replicas for w in pool.status.waiting if (w.deployment, w.revision) == own)
