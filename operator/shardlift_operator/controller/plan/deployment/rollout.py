"""The rolling update: how many replicas each revision runs while a new one replaces the others.

The algorithm is that of a Kubernetes Deployment, with a fallback to the last good revision. A
cohort, the replicas of one revision in one role, plays the part of a ReplicaSet.

1. Work out how many old replicas are needed: the desired count, less `rollout.maxUnavailable`,
   less the new revision's ready replicas.
2. Keep that many. Ready replicas come first. Next come unready replicas of revisions that have
   served, since they may only be restarting. The last good revision has priority in both rounds.
3. Scale the new revision up to the desired count, as far as `rollout.maxSurge` allows.

So a good replica is removed only when a ready one has taken its place, or when the user has allowed
a gap.

A new revision that has never been ready, and is stalled, is *failing*. It stops scaling up, and the
last good revision is scaled to the whole count, even from zero. If that revision ran in the main
Deployment, whose template has changed since, it gets a separate *reserve* Deployment.

The main Deployment runs the single-pod replicas outside pools, and Kubernetes itself replaces its
old pods, within the same two limits. Those pods count towards step 1, but form no cohort.
"""

from dataclasses import replace

from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import SHORTAGES
from shardlift_operator.controller.plan.deployment.replica_problems import OngoingProblem
from shardlift_operator.controller.render.objects import REVISION_LABEL, label
from shardlift_operator.controller.render.replicas import Cohort, Role, is_main_deployment
from shardlift_operator.controller.render.revision import Revision


def is_failing(
    observed: Observed, cohort: Cohort, ongoing: OngoingProblem | None, now: float
) -> bool:
    """Whether the cohort is stalled and has never been ready, while a last good revision exists."""
    has_good = observed.deployment.status.ready_revision in observed.revisions
    if ongoing is None or not has_good or _is_proven(observed, cohort):
        return False
    # With maxSurge 0, an old replica was stopped on purpose to free capacity, and must not take
    # that capacity back.
    if not observed.deployment.spec.rollout.max_surge and ongoing.problem.reason in SHORTAGES:
        return False
    return ongoing.verdict("Updating", now).state == "Stalled"


def plan_cohorts(observed: Observed, revision: Revision, count: int, failing: bool) -> list[Cohort]:
    """Returns the cohort of `revision`, then the earlier cohorts to keep, each with its count."""
    rules, last_good = observed.deployment.spec.rollout, observed.deployment.status.ready_revision
    current = observed.cohort(revision.name, "engine")
    needed = count - (0 if failing else rules.unavailable) - _ready(observed, current)
    if revision.rolled_by_kubernetes:
        needed -= sum(
            replica.ready or observed.may_have_served(replica.revision)
            for replica in observed.replicas
            if replica.in_main_deployment and replica.revision != revision.name
        )

    earlier = sorted(_earlier(observed, revision), key=lambda c: c.revision != last_good)
    keepable = [(cohort, _ready(observed, cohort)) for cohort in earlier]
    keepable += [(c, c.count) for c in earlier if observed.may_have_served(c.revision)]
    if failing and last_good:
        role: Role = "reserve" if observed.revisions[last_good].rolled_by_kubernetes else "engine"
        standing = (cohort for cohort in earlier if cohort.revision == last_good)
        keepable.append((next(standing, Cohort(last_good, role, 0)), count))
    kept: dict[Cohort, int] = {}
    for cohort, most in keepable:
        if (granted := min(most - kept.get(cohort, 0), needed)) > 0:
            kept[cohort] = kept.get(cohort, 0) + granted
            needed -= granted

    limit = current.count if failing else count + rules.max_surge - sum(kept.values())
    # A new revision runs one replica even at a count of zero, so that no request is the first to
    # try it.
    own = max(min(count, limit), 0 if _is_proven(observed, current) else 1)
    return [replace(current, count=own), *(replace(c, count=n) for c, n in kept.items())]


def _ready(observed: Observed, cohort: Cohort) -> int:
    return sum(replica.ready for replica in observed.replicas_of(cohort))


def _is_proven(observed: Observed, cohort: Cohort) -> bool:
    last_good = observed.deployment.status.ready_revision
    return cohort.revision == last_good or _ready(observed, cohort) > 0


def _earlier(observed: Observed, revision: Revision) -> list[Cohort]:
    """Returns the earlier cohorts that the operator scales down itself, at their current counts."""
    workloads = observed.workloads("engine")
    apart = {label(each, REVISION_LABEL) for each in workloads if not is_main_deployment(each)}
    reserves = {label(each, REVISION_LABEL) for each in observed.own("Deployment", "reserve")}
    return [
        *(
            observed.cohort(name, "engine")
            for name in sorted(filter(None, apart - {revision.name}))
        ),
        *(observed.cohort(name, "reserve") for name in sorted(filter(None, reserves))),
        *(() if revision.rolled_by_kubernetes else _main_cohort(observed)),
    ]


def _main_cohort(observed: Observed) -> list[Cohort]:
    """Returns the main Deployment as a cohort, for when the new revision runs outside it.

    If the Deployment was itself in mid-update, the cohort gets the revision of its best replica: a
    ready one, and among those one of the last good revision.
    """
    last_good = observed.deployment.status.ready_revision
    pods = [replica for replica in observed.replicas if replica.in_main_deployment]
    best = max(pods, key=lambda r: (r.ready, r.revision == last_good), default=None)
    return [
        Cohort(name, "engine", main["spec"]["replicas"])
        for main in filter(is_main_deployment, observed.workloads("engine"))
        if (name := best.revision if best else label(main, REVISION_LABEL))
    ]
