"""Gives a deployment's planner the state of the pools that the deployment runs in."""

from collections import defaultdict
from dataclasses import replace

from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.pool_spec import join_pool
from shardlift_operator.controller.plan.deployment.pool_views import (
    relevant_pool_state,
    replica_views,
)
from shardlift_operator.controller.render.objects import Object, is_terminating
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.parsed_resource import read_resource
from shardlift_operator.controller.runtime.queue import Priority


def read_pool(context: ControllerContext, namespace: str, name: str) -> EnginePool | None:
    """Returns the pool from the cache, or None if it is missing, invalid or being deleted."""
    stored = context.cache.get(Key("EnginePool", namespace, name))
    pool = read_resource(EnginePool, stored).resource if stored else None
    return pool if stored and isinstance(pool, EnginePool) and not is_terminating(stored) else None


def observe_with_pools(
    context: ControllerContext, deployment: ModelDeployment, children: list[Object]
) -> Observed:
    """Returns a deployment's observed state, with its pools taken into account.

    The pool's fields are merged into the spec, and the deployment's awake engines appear as pods
    among its children.
    """
    alone, metadata = Observed(deployment, tuple(children)), deployment.metadata
    if not alone.pool_names:
        return alone
    found = ((name, read_pool(context, metadata.namespace, name)) for name in alone.pool_names)
    pools = {name: pool for name, pool in found if pool}
    pods = {
        entry.name: pod
        for pool in pools.values()
        for entry in pool.status.pods
        if entry.awake and entry.awake.deployment == metadata.name
        if (pod := context.cache.get(Key("Pod", metadata.namespace, entry.name)))
    }
    views = (view for pool in pools.values() for view in replica_views(pool, metadata.name, pods))
    reference = deployment.spec.pool_ref
    joined, obstacle = join_pool(deployment, pools.get(reference.name) if reference else None)
    return replace(
        alone, deployment=joined, objects=(*children, *views), pools=pools, pool_obstacle=obstacle
    )


class PoolFollowers:
    """Queues a deployment when its part of a pool changes, but not the pool's other deployments."""

    def __init__(self, context: ControllerContext) -> None:
        self._context = context
        self._seen: defaultdict[Key, dict[Key, object]] = defaultdict(dict)
        self._versions: dict[Key, int | None] = {}
        context.listeners.append(self._on_change)

    def follow(self, deployment: Key, pools: tuple[str, ...]) -> None:
        for pool in (Key("EnginePool", deployment.namespace, name) for name in pools):
            if deployment not in self._seen[pool]:
                seen = relevant_pool_state(self._context.cache.get(pool), deployment.name)
                self._seen[pool][deployment] = seen

    def forget(self, deployment: Key) -> None:
        for pool, followers in list(self._seen.items()):
            followers.pop(deployment, None)
            if not followers:
                del self._seen[pool]
                self._versions.pop(pool, None)

    def _on_change(self, pool: Key) -> None:
        version = self._context.cache.version(pool)
        if pool not in self._seen or self._versions.get(pool, 0) == version:
            return
        self._versions[pool], stored = version, self._context.cache.get(pool)
        for deployment, seen in self._seen[pool].items():
            if (current := relevant_pool_state(stored, deployment.name)) != seen:
                self._seen[pool][deployment] = current
                self._context.queue.add(deployment, Priority.EDIT)
