"""Plans the Deployments and StatefulSets that run a cohort's replicas.

A cohort of single-pod replicas has one Deployment. A replica that spans nodes is a *group*, with a
StatefulSet of its own. Kubernetes has no gang scheduling, so two groups can deadlock, each holding
a part of the GPUs that one needs. Hence groups are added one at a time, and the scheduled pods of a
group that stays partly scheduled are deleted.
"""

from collections.abc import Iterator
from itertools import count as counting

from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.pooled import pooled_workload
from shardlift_operator.controller.plan.deployment.replicas import ObservedReplica
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.objects import (
    GROUP_LABEL,
    Object,
    annotation,
    created_at,
    label,
    name_of,
    of_kind,
    to_seconds,
    true_condition,
)
from shardlift_operator.controller.render.replicas import (
    Cohort,
    group,
    group_name,
    replica_deployment,
)
from shardlift_operator.controller.render.revision import Revision

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
HOLD_SECONDS = 60
"""The least time for which part of a group keeps its GPUs while the rest cannot be scheduled."""


def workloads_for(
    observed: Observed,
    cohort: Cohort,
    revision: Revision | None,
    now: float,
    idlest: tuple[str, ...] = (),
) -> list[Object]:
    """Returns the workloads that run the cohort. `idlest` is the order in which to remove replicas.

    `revision` is None if its ControllerRevision has been deleted. The cohort can then only shrink.
    """
    groups = _best_groups(observed, cohort, idlest)
    if revision is None:
        return groups or observed.workloads_of(cohort)
    if revision.pool and revision.task and cohort.role == "engine":
        return [pooled_workload(observed, cohort, revision, now)]
    if not revision.grouped:
        existing = observed.deployment_of(cohort)
        return [replica_deployment(observed.deployment, cohort, revision, existing)]
    names = list(map(name_of, groups))
    placed = {
        replica.group
        for replica in observed.replicas_of(cohort)
        if len(replica.pods) == revision.nodes and all(map(_is_scheduled, replica.pods))
    }
    if len(names) < cohort.count and placed.issuperset(names):
        names.append(next(_free_names(observed, cohort)))
    return [group(observed.deployment, cohort, revision, name) for name in names]


def _in_removal_order(
    replicas: list[ObservedReplica], idlest: tuple[str, ...]
) -> list[ObservedReplica]:
    rank = {name: position for position, name in enumerate(idlest)}
    return sorted(replicas, key=lambda r: (r.ready, rank.get(r.name, len(rank)), -r.created_at))


def _is_scheduled(pod: Object) -> bool:
    return bool(pod["spec"].get("nodeName"))


def _best_groups(observed: Observed, cohort: Cohort, idlest: tuple[str, ...]) -> list[Object]:
    """Returns the cohort's existing StatefulSets to keep, at most as many as its count."""
    replicas = _in_removal_order(observed.replicas_of(cohort), idlest)
    worth = {replica.group: position for position, replica in enumerate(replicas)}
    groups = of_kind(observed.workloads_of(cohort), "StatefulSet")
    return sorted(groups, key=lambda each: -worth.get(name_of(each), -1))[: cohort.count]


def _free_names(observed: Observed, cohort: Cohort) -> Iterator[str]:
    taken = {label(pod, GROUP_LABEL) for pod in of_kind(observed.objects, "Pod")}
    taken |= set(map(name_of, of_kind(observed.objects, "StatefulSet")))
    names = (group_name(observed.deployment, cohort, index) for index in counting())
    return (name for name in names if name not in taken)


def half_scheduled_pods(observed: Observed, now: float) -> list[Object]:
    """Returns the scheduled pods of groups that have been partly scheduled for too long.

    Deleting them frees their GPUs, so that a competing group can be scheduled in full.
    """
    overdue = []
    for replica in (*observed.replicas, *observed.candidates):
        placed = [pod for pod in replica.pods if _is_scheduled(pod)]
        if not placed or len(placed) == len(replica.pods):
            continue
        scheduled = filter(None, (true_condition(pod, "PodScheduled") for pod in placed))
        changes = [to_seconds(condition["lastTransitionTime"]) for condition in scheduled]
        # Competing groups get different deadlines, so that they do not both release their GPUs at
        # once and swap places.
        jitter = int(digest(placed[0]["metadata"]["uid"]), 16) % HOLD_SECONDS
        if now - max([*changes, *map(created_at, replica.pods)]) > HOLD_SECONDS + jitter:
            overdue += placed
    return overdue


def deletion_costs(
    observed: Observed, idlest: tuple[str, ...]
) -> list[tuple[Object, dict[str, str]]]:
    """Returns the annotations that make Kubernetes remove pods in the order of `idlest`."""
    costs = {name: str(position - len(idlest)) for position, name in enumerate(idlest)}
    return [
        (replica.leader, {DELETION_COST: costs[replica.name]})
        for replica in observed.replicas
        if not (replica.group or replica.in_pool)
        and replica.name in costs
        and annotation(replica.leader, DELETION_COST) != costs[replica.name]
    ]
