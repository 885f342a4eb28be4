"""How `loader.cache` reaches a pod, and what the status says of it."""

import pytest

from shardlift.contract.layout import NODE_CACHE_DIR
from shardlift.contract.reports import NodeCacheUse, Problem
from tests.support.world import World, task_of

CACHED = {
    "pod": {"volumes": [{"name": "nvme", "hostPath": {"path": "/mnt/nvme"}}]},
    "loader": {"cache": {"volume": "nvme", "size": "500Gi"}},
}


def node_cache_condition(world):
    return next((each for each in world.status.conditions if each.type == "UsingNodeCache"), None)


def test_only_the_loader_mounts_the_cache():
    workload = World(**CACHED).settle().one("Deployment", "engine")
    pod = workload["spec"]["template"]["spec"]
    mounts = [
        (container["name"], mount["mountPath"])
        for container in (*pod["initContainers"], *pod["containers"])
        for mount in container["volumeMounts"]
        if mount["name"] == "nvme"
    ]
    assert mounts == [("loader", NODE_CACHE_DIR)]
    assert task_of(workload)["nodeCacheBytes"] == 500 << 30


@pytest.mark.parametrize(
    ("reported", "shown"),
    [(None, "NodeCacheWorks"), ("NodeCacheFull", "NodeCacheFull"), ("Ready", "NodeCacheFailed")],
)
def test_a_cache_problem_is_shown_and_leaves_the_deployment_ready(reported, shown):
    world = World(**CACHED).settle()
    use = NodeCacheUse(problem=reported and Problem(reason=reported, message="no room"))
    world.report(world.one("Pod", "engine"), node_cache=use, ready_at=world.now)
    found = node_cache_condition(world)
    assert (found.reason, found.status, world.reason) == (shown, str(not reported), "Ready")


def test_a_deployment_without_a_cache_has_no_such_condition():
    assert node_cache_condition(World().settle()) is None
