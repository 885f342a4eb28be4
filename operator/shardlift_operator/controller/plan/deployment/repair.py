"""Decides when a complete folder in the store must be verified and made again.

A pod that finds a wrong checksum reports it, and names the file. A Job then reads the whole folder,
and makes it again if the fault is in the store. Pods that reported the damage and predate the Job's
end are replaced, so any later report is of new damage. The attempts are counted in the status,
because a fault outside the store would otherwise start Jobs for ever. The count is reset once all
replicas are ready.
"""

from shardlift_operator.api.deployment_status import Repair
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.replica_problems import (
    DAMAGED_SHARD,
    pod_problems,
)
from shardlift_operator.controller.plan.deployment.replicas import live_pods
from shardlift_operator.controller.render.objects import (
    Object,
    created_at,
    to_seconds,
    true_condition,
)
from shardlift_operator.controller.render.weight_folder import WeightFolder

MOST_ATTEMPTS = 2


def _pods_reporting_damage(observed: Observed, folder: WeightFolder) -> list[Object]:
    return [
        pod
        for pod in live_pods(observed.objects, "engine", "candidate")
        if any(
            problem.reason == DAMAGED_SHARD and f"{folder.uri}/" in problem.message
            for problem in pod_problems(observed, pod)
        )
    ]


def outdated_pods(observed: Observed, folder: WeightFolder, repair: Repair | None) -> list[Object]:
    """Returns the pods that report damage in the folder, and predate the end of its repair."""
    if repair is None or repair.finished_at is None:
        return []
    finished_at = to_seconds(repair.finished_at)
    return [
        pod for pod in _pods_reporting_damage(observed, folder) if created_at(pod) <= finished_at
    ]


def is_damaged(observed: Observed, folder: WeightFolder, repair: Repair | None) -> bool:
    """Whether a pod reports damage in the folder that no finished repair accounts for."""
    return len(_pods_reporting_damage(observed, folder)) > len(
        outdated_pods(observed, folder, repair)
    )


def next_repair(observed: Observed, folder: WeightFolder, repair: Repair | None) -> Repair | None:
    """Returns the folder's new repair record: the same, a further attempt, or None if sound."""
    if repair and repair.finished_at is None:
        return repair
    attempts = repair.attempts if repair else 0
    if is_damaged(observed, folder, repair):
        return Repair(attempts=attempts + 1) if attempts < MOST_ATTEMPTS else repair
    return repair if repair and not _has_been_loaded(observed, repair) else None


def _has_been_loaded(observed: Observed, repair: Repair) -> bool:
    """Whether all replicas are ready, and one of them became ready after the repair.

    A replica that was ready all along proves nothing.
    """
    pods = live_pods(observed.objects, "engine", "candidate")
    ready = [condition for pod in pods if (condition := true_condition(pod, "Ready"))]
    since = to_seconds(repair.finished_at) if repair.finished_at else 0
    return len(ready) == len(pods) and any(
        to_seconds(condition["lastTransitionTime"]) >= since for condition in ready
    )
