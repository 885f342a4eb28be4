"""A cohort that runs in a pool: its claim, and the ordinary pods that take its overflow."""

from typing import NamedTuple

from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.plan.base import Finding
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.replicas import Replica
from shardlift_operator.controller.plan.diagnose import pod_problem
from shardlift_operator.controller.render.claim import StoredClaim, claim_in
from shardlift_operator.controller.render.objects import Object, true_condition
from shardlift_operator.controller.render.replicas import Cohort, pooled_deployment
from shardlift_operator.controller.render.revision import Revision

_PROVING_SECONDS = 60
"""How long a start that only proves a sleeping model waits for the pool before it overflows."""


class Tally(NamedTuple):
    """A cohort's replicas inside its pool, or outside it."""

    replicas: int
    ready: int


def overflow_count(count: int, waiting: int, inside: Tally, outside: Tally) -> int:
    """How many of `count` replicas are ordinary pods, when the pool has no room for `waiting`."""
    asked = max(outside.replicas, outside.ready + waiting)
    # One that answers stays until the pool's does. One that does not yet goes at once.
    staying = min(outside.ready, count - inside.ready)
    return max(staying, min(asked, count - inside.replicas), 0)


def displaced_replicas(observed: Observed) -> int:
    """How many the pool has taken from this deployment since its claims were last written."""
    claims = filter(None, map(claim_in, observed.own("Deployment", "engine")))
    return sum(_losses(observed, claim) for claim in claims)


def _losses(observed: Observed, claim: StoredClaim) -> int:
    pods = (pod for pool in observed.pools.values() for pod in pool.status.pods)
    return sum(pod.awake is not None and pod.awake.displaced == claim.token for pod in pods)


def blocked_replicas(observed: Observed, cohort: Cohort) -> list[Replica]:
    """Those that have a pool's pod, which is still finishing another model's requests."""
    pods = (pod for pool in observed.pools.values() for pod in pool.status.pods)
    blocked = {pod.name for pod in pods if pod.awake and pod.awake.blocked}
    return [each for each in observed.replicas_of(cohort) if each.in_pool and each.name in blocked]


def lacking_since(
    observed: Observed, cohort: Cohort, claim: StoredClaim | None, now: float
) -> float:
    """When the cohort began to wait for a pod: when its count rose, or when it lost a replica."""
    has_lost = len(observed.replicas) < min(observed.deployment.status.replicas, cohort.count)
    return claim.since if claim and cohort.count <= claim.count and not has_lost else round(now, 3)


def pool_findings(observed: Observed, revision: Revision) -> tuple[Finding, ...]:
    """Whether the replicas run in their pool, or take GPUs of their own beside it."""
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
    assert revision.task
    deployment, count, spec = observed.deployment, cohort.count, observed.deployment.spec
    standing = next(iter(observed.workloads_of(cohort)), None)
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
        patient = proves and now - since < _PROVING_SECONDS
        waiting = (
            0 if patient else _waiting(observed.pools.get(revision.pool or ""), observed, cohort)
        )
        overflow = overflow_count(
            count,
            waiting,
            inside=Tally(len(placed), sum(replica.ready for replica in placed)),
            outside=Tally(standing["spec"]["replicas"] if standing else 0, answering),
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
        # A new claim starts from the time, so that no mark from an earlier one can match it.
        serial=earlier.serial + bool(_losses(observed, earlier)) if earlier else int(now),
        task=revision.task.model_copy(update={"adapters": observed.adapters(revision)}),
    )
    return pooled_deployment(deployment, revision, claim, overflow)


def _waiting(pool: EnginePool | None, observed: Observed, cohort: Cohort) -> int:
    if pool is None:
        return cohort.count
    own = (observed.deployment.metadata.name, cohort.revision)
    return sum(w.replicas for w in pool.status.waiting if (w.deployment, w.revision) == own)
