"""How many replicas each revision runs while one takes over from the others.

The current revision grows as far as `rollout.maxSurge` allows. Earlier replicas are kept for as
long as they are needed to make up the count, less `rollout.maxUnavailable`: first those that are
ready, then those of revisions that have served, which may be restarting. So a good replica goes
only when a ready one has taken its place, or the user has allowed a gap.

A successor that has never answered, and is stalled, is *failing*. It stops growing, and the last
good revision is brought up to the whole count, even from zero.

Kubernetes itself rolls the old pods of the main Deployment, by the same two limits. They count
towards what is needed, but are no cohort of their own.
"""

from dataclasses import replace

from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import SHORTAGES
from shardlift_operator.controller.plan.deployment.troubles import Trouble
from shardlift_operator.controller.render.objects import REVISION_LABEL, label
from shardlift_operator.controller.render.replicas import Cohort, Role, is_main_deployment
from shardlift_operator.controller.render.revision import Revision


def is_failing(observed: Observed, cohort: Cohort, trouble: Trouble | None, now: float) -> bool:
    has_good = observed.deployment.status.ready_revision in observed.revisions
    if trouble is None or not has_good or _is_proven(observed, cohort):
        return False
    # With no surge an old replica has made room on purpose, and must not take it back.
    if not observed.deployment.spec.rollout.max_surge and trouble.problem.reason in SHORTAGES:
        return False
    return trouble.verdict("Updating", now).state == "Stalled"


def plan_cohorts(observed: Observed, revision: Revision, count: int, failing: bool) -> list[Cohort]:
    """The cohort of `revision`, then the earlier ones that are kept."""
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
    claims = [(cohort, _ready(observed, cohort)) for cohort in earlier]
    claims += [(c, c.count) for c in earlier if observed.may_have_served(c.revision)]
    if failing and last_good:
        role: Role = "reserve" if observed.revisions[last_good].rolled_by_kubernetes else "engine"
        standing = (cohort for cohort in earlier if cohort.revision == last_good)
        claims.append((next(standing, Cohort(last_good, role, 0)), count))
    kept: dict[Cohort, int] = {}
    for cohort, claim in claims:
        if (granted := min(claim - kept.get(cohort, 0), needed)) > 0:
            kept[cohort] = kept.get(cohort, 0) + granted
            needed -= granted

    room = current.count if failing else count + rules.max_surge - sum(kept.values())
    # A new revision runs even at zero, so that no request is the first to try it.
    own = max(min(count, room), 0 if _is_proven(observed, current) else 1)
    return [replace(current, count=own), *(replace(c, count=n) for c, n in kept.items())]


def _ready(observed: Observed, cohort: Cohort) -> int:
    return sum(replica.ready for replica in observed.replicas_of(cohort))


def _is_proven(observed: Observed, cohort: Cohort) -> bool:
    last_good = observed.deployment.status.ready_revision
    return cohort.revision == last_good or _ready(observed, cohort) > 0


def _earlier(observed: Observed, revision: Revision) -> list[Cohort]:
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
    """If the main Deployment was itself in mid-update, it goes on with its best revision."""
    last_good = observed.deployment.status.ready_revision
    pods = [replica for replica in observed.replicas if replica.in_main_deployment]
    best = max(pods, key=lambda r: (r.ready, r.revision == last_good), default=None)
    return [
        Cohort(name, "engine", main["spec"]["replicas"])
        for main in filter(is_main_deployment, observed.workloads("engine"))
        if (name := best.revision if best else label(main, REVISION_LABEL))
    ]
