"""In each state in which requests wait or fail, a condition names the cause."""

import asyncio
import contextlib

import pytest
from prometheus_client import REGISTRY

from shardlift_operator.controller.plan.request_queues import next_queues
from shardlift_operator.controller.render.objects import name_of, of_kind, to_timestamp
from tests.support.pod_faults import FaultySimulation
from tests.support.simulation import with_mark
from tests.support.virtual_time import in_virtual_time, until
from tests.support.world import TWO_NODES, World

SLEEPS = {"minReplicas": 0, "maxReplicas": 4, "idleSeconds": 10}


@contextlib.asynccontextmanager
async def serving(**spec):
    async with FaultySimulation(**spec).running() as world:
        await until(world.says, "the first revision")
        await until(lambda: world.status.ready_replicas == world.status.desired_replicas, "all")
        yield world


@contextlib.asynccontextmanager
async def at_zero(**scaling):
    async with serving(scaling=SLEEPS | scaling) as world:
        await until(lambda: not world.replicas(), "the last replica to go")
        yield world


def pods(world, role="engine"):
    return of_kind(world.api.objects.values(), "Pod", role)


def reason(world, condition):
    return world.status.condition(condition).reason


def warnings(world):
    return [event["reason"] for event in world.api.events if event["type"] == "Warning"]


def hung_gauge():
    labels = {"deployment_namespace": "team", "deployment": "chat"}
    return REGISTRY.get_sample_value("shardlift_hung", labels)


@pytest.mark.parametrize("spec", [{}, {"scaling": {"minReplicas": 2}}, TWO_NODES])
@in_virtual_time
async def test_a_hang_is_named_for_five_minutes_although_the_replica_is_back_at_once(spec):
    async with serving(**spec) as world:
        pod = pods(world)[0]
        world.break_pod(pod, "hung", seconds=2)
        await until(lambda: reason(world, "Degraded") == "EngineHung", "the report", seconds=2)
        assert not world.status.is_true("Stalled"), "the restart needs nobody's help"
        await asyncio.sleep(20)
        await world.restart_operator()
        await asyncio.sleep(260)
        assert world.says()
        assert (reason(world, "Degraded"), hung_gauge()) == ("EngineHung", 1)
        assert name_of(pod) in world.status.condition("Degraded").message
        await asyncio.sleep(30)
        assert (reason(world, "Degraded"), hung_gauge()) == ("Healthy", 0)
        assert warnings(world) == ["EngineHung"]
        assert world.status.last_hang.pod == name_of(pod)


@in_virtual_time
async def test_each_hang_gets_an_event_even_if_no_reconciliation_saw_the_replica_unready():
    async with serving() as world:
        watchers, world.api.watchers = world.api.watchers, []
        world.break_pod(pods(world)[0], "hung", seconds=2)
        await asyncio.sleep(10)
        world.api.watchers = watchers
        await world.restart_operator()
        await asyncio.sleep(60)
        world.break_pod(pods(world)[0], "hung", seconds=2)
        await asyncio.sleep(10)
        assert warnings(world) == ["EngineHung", "EngineHung"]


@pytest.mark.parametrize(("fault", "cause"), [("frozen", "PodUnresponsive"), ("lost", "NodeLost")])
@pytest.mark.parametrize("spec", [{"scaling": {"minReplicas": 2}}, TWO_NODES])
@in_virtual_time
async def test_a_pod_that_says_nothing_is_named(spec, fault, cause):
    async with serving(**spec) as world:
        pod = pods(world)[-1]
        world.break_pod(pod, fault, seconds=60)
        await until(lambda: reason(world, "Degraded") == cause, cause, seconds=10)
        assert name_of(pod) in world.status.condition("Degraded").message
        assert (warnings(world), hung_gauge()) == ([cause], fault == "frozen")


def test_a_freeze_is_not_blamed_on_a_crash_from_which_the_pod_had_recovered():
    world = World().settle()
    pod = world.one("Pod", "engine")
    world.set_state(pod, "crashing")
    [container] = pod["status"]["containerStatuses"]
    container["state"] = {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}
    assert world.reconcile().reason == "EngineCrashed"
    world.now += 600
    world.set_state(pod, "starting")
    pod["status"]["containerStatuses"] = [container]
    world.now += 5
    assert world.reconcile().reason == "PodUnresponsive"


@in_virtual_time
async def test_a_wake_that_outlasts_the_requests_is_not_ready():
    async with at_zero(wakeTimeoutSeconds=60) as world:
        world.new_replicas_are, world.requests = "slow", 1
        await asyncio.sleep(55)
        assert (world.says(), world.status.phase) == (True, "Waking")
        await until(lambda: world.says("WakeTimeout", "Reconciling"), "the timeout", seconds=10)
        assert not world.status.is_true("Available")
        assert name_of(pods(world)[0]) in world.status.condition("Ready").message
        world.pod_faults.clear()
        await until(lambda: world.says() and world.status.is_true("Available"), "Ready", 5)


@pytest.mark.parametrize(("fault", "cause"), [("slow", "WaitingForProxy"), ("lost", "NodeLost")])
@in_virtual_time
async def test_at_zero_an_activator_that_is_down_is_named(fault, cause):
    async with at_zero() as world:
        world.break_pod(pods(world, "activator")[0], fault, seconds=20)
        await until(lambda: world.says(cause, "Reconciling"), cause, seconds=5)
        assert reason(world, "Available") == "WaitingForProxy"
        await until(world.says, "Ready", seconds=25)


@in_virtual_time
async def test_replicas_that_crash_give_back_their_gpus_and_the_cause_stays():
    async with at_zero() as world:
        world.new_replicas_are, world.requests = "crashed", 64
        await until(lambda: len(pods(world)) == 4, "four replicas", seconds=10)
        world.requests = 0
        await until(lambda: not pods(world), "the replicas to go", seconds=330)
        await world.restart_operator()
        await asyncio.sleep(60)
        assert world.says("NeverReady", "Stalled")
        assert "EngineCrashed" in world.status.condition("Ready").message
        world.new_replicas_are, world.requests = None, 1
        await until(world.says, "Ready", seconds=10)
        assert not world.status.is_true("Degraded")


@in_virtual_time
async def test_replicas_that_found_no_node_go_and_leave_the_model_ready_to_wake():
    async with at_zero() as world:
        world.new_replicas_are, world.requests = "unschedulable", 1
        await until(lambda: pods(world), "a replica", seconds=10)
        world.requests = 0
        await until(lambda: not pods(world) and world.says(), "sleep", seconds=330)


@pytest.mark.parametrize("first", [True, False], ids=["first start", "rollout"])
def test_a_revision_that_has_never_answered_keeps_one_replica_whatever_the_advice(first):
    world = World(scaling=SLEEPS)
    if not first:
        world.settle().change(**with_mark("new"))
    world.slice().run_pods("starting").run_pods("starting").now += 7200
    world.advise(0)
    assert world.one("Deployment", "engine")["spec"]["replicas"] == 1


@in_virtual_time
async def test_a_suspended_deployment_still_says_that_its_replica_is_down():
    async with serving() as world:
        world.change(suspend=True)
        world.break_pod(pods(world)[0], "crashed", seconds=10)
        await until(lambda: reason(world, "Degraded") == "EngineCrashed", "the cause", seconds=5)
        assert not world.status.is_true("Available")
        await until(lambda: world.status.is_true("Available"), "the replica", seconds=15)


def test_a_queue_counts_once_it_has_lasted_and_until_it_has_long_been_gone():
    def lasts(waits):
        queues = {}
        for now, waiting in enumerate(waits):
            queues = next_queues(queues, ["chat"] * waiting, now)
        return "chat" in queues and queues["chat"].lasts

    assert not lasts(([True] * 5 + [False] * 10) * 4)
    assert lasts([True] * 11 + [False] * 29)
    assert not lasts([True] * 11 + [False] * 31)


@pytest.mark.parametrize("way", ["deleted", "evicted"])
@pytest.mark.parametrize("spec", [{}, TWO_NODES])
def test_a_replica_that_drains_is_not_taken_for_a_hung_one(spec, way):
    world = World(**spec).settle()
    replica, began = of_kind(world.objects, "Pod", "engine"), to_timestamp(world.now)
    world.now += 600
    for pod in replica:
        world.set_state(pod, "starting")
        running = {"running": {"startedAt": began}}
        pod["status"]["containerStatuses"] = [{"name": "engine", "state": running}]
    if way == "deleted":
        replica[-1]["metadata"]["deletionTimestamp"] = to_timestamp(world.now + 720)
    else:
        replica[-1]["status"]["conditions"].append({"type": "DisruptionTarget", "status": "True"})
    world.now += 30
    world.reconcile()
    assert (world.status.last_hang, reason(world, "Degraded")) == (None, "Healthy")


@pytest.mark.parametrize(("froze", "cause"), [(True, "PodUnresponsive"), (False, "EngineCrashed")])
def test_a_kill_that_follows_a_freeze_is_its_restart_and_no_stall(froze, cause):
    world = World().settle()
    pod, began = world.one("Pod", "engine"), to_timestamp(world.now)
    world.now += 600
    world.set_state(pod, "starting")
    container = {"name": "engine", "state": {"running": {"startedAt": began}}}
    pod["status"]["containerStatuses"] = [container]
    if froze:
        world.now += 10
        world.reconcile()
    world.now += 50
    killed = {"exitCode": 137, "finishedAt": to_timestamp(world.now), "message": "ready after 9 s"}
    container["state"] = {"running": {"startedAt": killed["finishedAt"]}}
    container["lastState"] = {"terminated": killed}
    assert world.reconcile().reason == cause
    assert world.status.is_true("Stalled") != froze
