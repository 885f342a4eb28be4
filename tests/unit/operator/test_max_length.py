"""A model's context length, from its replicas' reports to the status and the proxies."""

import pytest

from tests.support.proxy_pods import proxy_routes
from tests.support.world import World

SLEEPS = {"scaling": {"minReplicas": 0, "maxReplicas": 2}}


@pytest.mark.parametrize("policy", ["Service", "LeastLoaded"])
def test_the_length_stays_in_the_status_and_with_the_proxies_at_zero(policy):
    world = World(routing={"policy": policy}, **SLEEPS).settle()
    world.report(world.one("Pod", "engine"), max_length=4096)
    world.advise(0)
    assert not world.settle().all("Pod", "engine")
    assert world.status.max_length == 4096
    assert proxy_routes(world.api)["chat"].max_length == 4096


def test_the_length_is_the_old_revisions_until_the_new_one_answers():
    world = World().settle()
    old = world.one("Pod", "engine")
    world.report(old, max_length=4096)
    world.change(model={"maxLength": 1024}).slice().run_pods("starting")
    [new] = (pod for pod in world.all("Pod", "engine") if pod is not old)
    assert world.status.max_length == 4096
    world.set_state(new, "ready")
    assert world.reconcile().status.max_length is None
    assert world.report(new, max_length=1024).status.max_length == 1024


def test_of_replicas_that_differ_the_shortest_counts():
    world = World(scaling={"minReplicas": 2}).settle()
    for pod, length in zip(world.all("Pod", "engine"), (2048, 4096), strict=True):
        world.report(pod, max_length=length)
    assert world.status.max_length == 2048
