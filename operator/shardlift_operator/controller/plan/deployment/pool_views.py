"""A pool, as one of its deployments sees it.

Each engine that the pool has given to the deployment is shown as a pod of its own: one that was
made when it was assigned, and is ready while that engine answers. So health, rollouts, repairs and
scaling treat it as they do any replica.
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
    """`pods` are the pool's, by name."""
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


def concern(pool: Object | None, deployment: str) -> object:
    """All of a stored pool that matters to a deployment, to tell when it needs a pass."""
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
