"""A deployment stays on its proxy until the next one can answer its requests."""

from shardlift_operator.controller.render.objects import PROXY_LABEL, label, name_of
from shardlift_operator.controller.render.service import destination_of
from tests.support.world import World


def proxy_in_use(world):
    return destination_of(next(s for s in world.all("Service") if name_of(s) == "chat")).proxy


def with_key(secret):
    return {"engine": {"apiKeySecretRef": {"name": secret, "key": "key"}}}


def test_a_router_with_a_new_key_takes_over_only_once_a_replica_accepts_that_key():
    world = World(routing={"policy": "LeastLoaded"}, **with_key("old")).settle()
    old = proxy_in_use(world)
    world.change(**with_key("new")).run_pods("starting")
    for pod in world.all("Pod", "router"):
        world.set_state(pod, "ready")
    assert len({label(pod, PROXY_LABEL) for pod in world.all("Pod", "router")}) == 2
    assert proxy_in_use(world.reconcile()) == old

    for pod in world.all("Pod", "engine"):
        world.set_state(pod, "ready")
    assert proxy_in_use(world.reconcile()) not in (None, old)
    assert len(world.settle().all("Deployment", "router")) == 1


def test_a_model_whose_new_activator_cannot_start_still_sleeps_behind_the_old_one():
    world = World(scaling={"minReplicas": 0}).settle()
    old = label(world.one("Pod", "activator"), PROXY_LABEL)
    world.change(pod={"serviceAccountName": "missing"}).run_pods("crashing")
    assert proxy_in_use(world) is None
    world.now += 3600
    world.reconcile().advise(0)
    assert proxy_in_use(world) == old
    assert world.run_pods("crashing").status.ready_replicas == 0
    assert world.status.condition("Available").reason == "WakesOnRequest"


def test_a_suspended_model_whose_route_is_lost_says_so_until_it_is_resumed():
    world = World(routing={"policy": "LeastLoaded"}).settle().change(suspend=True)
    world.remove(world.one("ConfigMap"))
    available = world.reconcile().status.condition("Available")
    assert (available.status, available.reason) == ("False", "ProxyPortClosed")
    assert world.change(suspend=False).settle().status.is_true("Available")
