"""When a folder that is whole in the store must be verified and made again.

A pod that meets a wrong checksum says so, and names the file. A Job then reads the folder in full
and makes it again if the fault is there. Pods that complained before it ended are replaced, so any
later complaint is news. The attempts are counted in the status, because a fault outside the store
would otherwise bring a Job for ever. The count starts again once all replicas are ready.
"""

from shardlift_operator.api.deployment_status import Repair
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.replicas import live_pods
from shardlift_operator.controller.plan.deployment.troubles import DAMAGED_SHARD, pod_problems
from shardlift_operator.controller.render.objects import (
    Object,
    created_at,
    to_seconds,
    true_condition,
)
from shardlift_operator.controller.render.weight_folder import WeightFolder

MOST_ATTEMPTS = 2


def _complaining(observed: Observed, folder: WeightFolder) -> list[Object]:
    return [
        pod
        for pod in live_pods(observed.objects, "engine", "candidate")
        if any(
            problem.reason == DAMAGED_SHARD and f"{folder.uri}/" in problem.message
            for problem in pod_problems(observed, pod)
        )
    ]


def outdated_pods(observed: Observed, folder: WeightFolder, repair: Repair | None) -> list[Object]:
    """Those that still complain of the folder as it was before its repair."""
    if repair is None or repair.finished_at is None:
        return []
    finished_at = to_seconds(repair.finished_at)
    return [pod for pod in _complaining(observed, folder) if created_at(pod) <= finished_at]


def is_damaged(observed: Observed, folder: WeightFolder, repair: Repair | None) -> bool:
    return len(_complaining(observed, folder)) > len(outdated_pods(observed, folder, repair))


def next_repair(observed: Observed, folder: WeightFolder, repair: Repair | None) -> Repair | None:
    if repair and repair.finished_at is None:
        return repair
    attempts = repair.attempts if repair else 0
    if is_damaged(observed, folder, repair):
        return Repair(attempts=attempts + 1) if attempts < MOST_ATTEMPTS else repair
    return repair if repair and not _has_been_loaded(observed, repair) else None


def _has_been_loaded(observed: Observed, repair: Repair) -> bool:
    """A replica that was ready all along proves nothing."""
    pods = live_pods(observed.objects, "engine", "candidate")
    ready = [condition for pod in pods if (condition := true_condition(pod, "Ready"))]
    since = to_seconds(repair.finished_at) if repair.finished_at else 0
    return len(ready) == len(pods) and any(
        to_seconds(condition["lastTransitionTime"]) >= since for condition in ready
    )
