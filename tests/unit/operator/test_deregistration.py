"""How long each kind of pod goes on taking requests once it is told to stop."""

import json

import pytest

from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.controller.render.deregistration import DEREGISTRATION_ANNOTATION
from shardlift_operator.controller.render.gateway import gateway_deployment
from shardlift_operator.controller.render.objects import annotation
from tests.support.world import SETTINGS, TWO_NODES, World, task_of

SERVICES = [
    ({}, 5),
    ({"type": "NodePort"}, 5),
    ({"type": "LoadBalancer"}, 60),
    ({"type": "LoadBalancer", "deregistrationSeconds": 0}, 0),
    ({"deregistrationSeconds": 300}, 300),
]


def grace_of(workload):
    return workload["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]


def replica_seconds(world):
    [seconds] = {annotation(pod, DEREGISTRATION_ANNOTATION) for pod in world.all("Pod", "engine")}
    return seconds and int(seconds)


@pytest.mark.parametrize(("service", "seconds"), SERVICES)
def test_every_proxy_waits_and_then_still_has_its_time_to_drain(service, seconds):
    world = World(service=service, scaling={"minReplicas": 0}).slice()
    proxies = [
        json.loads(json.dumps(world.one("Deployment", "activator"))),
        world.change(routing={"policy": "LeastLoaded"}).one("Deployment", "router"),
        gateway_deployment(
            ModelGateway(metadata={"name": "llm"}, spec={"service": service}), {}, SETTINGS
        ),
    ]
    for proxy in proxies:
        assert task_of(proxy)["unrouteSeconds"] == seconds
        assert grace_of(proxy) == seconds + task_of(proxy)["drainSeconds"]


@pytest.mark.parametrize("shape", [{}, TWO_NODES])
@pytest.mark.parametrize(("service", "seconds"), SERVICES)
def test_a_replica_waits_and_then_still_has_its_time_to_drain(service, seconds, shape):
    world = World(service=service, **shape).settle()
    assert replica_seconds(world) == seconds
    assert grace_of(world.one("StatefulSet" if shape else "Deployment")) > seconds + 120


def test_a_replica_behind_a_router_does_not_keep_its_gpus_for_a_load_balancer():
    world = World(service={"type": "LoadBalancer"}, routing={"policy": "LeastLoaded"}).settle()
    assert replica_seconds(world) == 5
    assert replica_seconds(world.change(routing={"policy": "Service"})) == 60


def test_running_replicas_follow_a_change_of_type_with_no_restart():
    world = World().settle()
    pod = world.one("Pod", "engine")["metadata"]["uid"]
    assert replica_seconds(world.change(service={"type": "LoadBalancer"}).settle()) == 60
    assert replica_seconds(world.change(service={"type": "ClusterIP"}).settle()) == 5
    assert world.one("Pod", "engine")["metadata"]["uid"] == pod


@pytest.mark.parametrize("seconds", [0, 600])
def test_a_time_that_is_set_gets_replicas_with_a_grace_period_to_match(seconds):
    world = World(service={"type": "LoadBalancer"}).settle()
    world.change(service={"deregistrationSeconds": seconds}).settle()
    assert replica_seconds(world) == seconds
    assert 0 < grace_of(world.one("Deployment")) - seconds - 120 <= 20


def test_a_replica_that_cannot_read_the_time_is_left_alone():
    world = World(service={"type": "LoadBalancer"}).settle()
    del world.one("Pod", "engine")["metadata"]["annotations"][DEREGISTRATION_ANNOTATION]
    assert world.one_pass() == 0
