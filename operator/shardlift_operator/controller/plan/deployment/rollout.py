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
last good revision is scaled to the whole count, even from zero.

Every cohort has workloads of its own, so the same steps roll single pods, groups of pods and
replicas in a pool, and move a deployment from one of these to another.
"""

from dataclasses import replace

from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import SHORTAGES
from shardlift_operator.controller.plan.deployment.replica_problems import OngoingProblem
from shardlift_operator.controller.render.objects import REVISION_LABEL, label, name_of
from shardlift_operator.controller.render.replicas import Cohort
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
    last_good, (surge, gap) = observed.deployment.status.ready_revision, _limits(observed, revision)
    current = observed.cohort(revision.name, "engine")
    needed = count - (0 if failing else gap) - _staying(observed, current)

    others = observed.running_revisions - {revision.name}
    names = sorted(others, key=lambda name: (name != last_good, name))
    earlier = [observed.cohort(name, "engine") for name in names]
    keepable = [(cohort, _staying(observed, cohort)) for cohort in earlier]
    # An upgrade replaces a pool's pods too. A replica that has lost its pod must not take a new
    # one, which might leave none for its successor.
    if not (revision.pool and observed.is_upgrade(revision.name)):
        keepable += [(c, c.count) for c in earlier if observed.may_have_served(c.revision)]
    if failing and last_good:
        keepable.append((observed.cohort(last_good, "engine"), count))
    kept: dict[Cohort, int] = {}
    for cohort, most in keepable:
        if (granted := min(most - kept.get(cohort, 0), needed)) > 0:
            kept[cohort] = kept.get(cohort, 0) + granted
            needed -= granted

    limit = current.count if failing else count + surge - sum(kept.values())
    if kept and _ready(observed, current) > current.count:
        # After a revert, a higher count would make replicas that were removed look like new ones.
        limit = min(limit, current.count)
    # A new revision runs one replica even at a count of zero, so that no request is the first to
    # try it.
    own = max(min(count, limit), 0 if _is_proven(observed, current) else 1)
    return [replace(current, count=own), *(replace(c, count=n) for c, n in kept.items())]


def _limits(observed: Observed, revision: Revision) -> tuple[int, int]:
    """Returns `maxSurge` and `maxUnavailable` for the rollout of this revision.

    A rollout that an upgrade of the operator has begun leaves no gap, since nobody chose its time.
    """
    rules = observed.deployment.spec.rollout
    if observed.is_upgrade(revision.name):
        return max(rules.max_surge, 1), 0
    return rules.max_surge, rules.unavailable


def _ready(observed: Observed, cohort: Cohort) -> int:
    """Returns how many ready replicas would be lost with the cohort's workloads.

    A pod counts for the Deployment that owns it. The pod's revision label can differ from the
    Deployment's, which keeps its old pods for a while after its template has been changed.
    """
    owners = {name_of(each): label(each, REVISION_LABEL) for each in observed.own("Deployment")}
    revisions = (owners.get(r.owner, r.revision) for r in observed.replicas if r.ready)
    return sum(revision == cohort.revision for revision in revisions)


def _staying(observed: Observed, cohort: Cohort) -> int:
    """Returns the cohort's ready replicas, less those whose removal has yet to be observed."""
    return min(_ready(observed, cohort), cohort.count)


def any_replica_stays(observed: Observed) -> bool:
    """Whether any ready replica is one that its workload still asks for."""
    cohorts = (observed.cohort(name, "engine") for name in observed.running_revisions)
    return any(_staying(observed, cohort) for cohort in cohorts)


def _is_proven(observed: Observed, cohort: Cohort) -> bool:
    last_good = observed.deployment.status.ready_revision
    return cohort.revision == last_good or _ready(observed, cohort) > 0
