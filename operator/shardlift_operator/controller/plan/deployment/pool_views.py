"""Presents an EnginePool's state from the point of view of one deployment that uses it.

Each engine that the pool has assigned to the deployment is presented as a synthetic pod, which was
created at the time of the assignment and is ready while that engine answers. So health, rollouts,
repairs and scaling treat it as they do any other replica.
"""

from collections.abc import Iterator, Mapping

from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.render.objects import (
    IN_POOL,
    POOLED_LABEL,
    REVISION_LABEL,
    ROLE_LABEL,
    Object,
)


def replica_views(
    pool: EnginePool, deployment: str, pods: Mapping[str, Object]
) -> Iterator[Object]:
    """Yields a synthetic pod for each engine of the deployment. `pods` are the pool's, by name."""
    for entry in pool.status.pods:
        awake, pod = entry.awake, pods.get(entry.name)
        if awake is None or pod is None or awake.deployment != deployment:
            continue
        labels = {ROLE_LABEL: "engine", REVISION_LABEL: awake.revision, POOLED_LABEL: IN_POOL}
        conditions = [
            {"type": kind, "status": "True", "lastTransitionTime": at}
            for kind, at in (("PodScheduled", awake.since), ("Ready", awake.ready_at))
            if at
        ]
        if awake.has_stopped:
            conditions.append({"type": "Ready", "status": "False"})
        yield pod | {
            "metadata": pod["metadata"] | {"labels": labels, "creationTimestamp": awake.since},
            "status": {"podIP": pod.get("status", {}).get("podIP"), "conditions": conditions},
        }


def relevant_pool_state(pool: Object | None, deployment: str) -> object:
    """Returns the parts of a stored pool that matter to a deployment.

    The deployment needs a reconciliation when this value changes.
    """
    if pool is None:
        return None
    status = pool.get("status", {})
    awake = [(pod.get("name"), pod.get("awake") or {}) for pod in status.get("pods", ())]
    others = (*status.get("waiting", ()), *status.get("failures", ()))
    return (
        pool["metadata"]["generation"],
        status.get("observedGeneration"),
        status.get("engineImage"),
        [(name, each) for name, each in awake if each.get("deployment") == deployment],
        [each["displaced"] for _, each in awake if f"{deployment}/" in each.get("displaced", "")],
        [each for each in others if each.get("deployment") == deployment],
    )
