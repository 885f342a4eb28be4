"""The last good revision is kept until its successor has taken over."""

import pytest

from shardlift_operator.controller.plan.pod_notifications import notification_of
from shardlift_operator.controller.render.objects import REVISION_LABEL, label
from tests.support.fake_api import Fault
from tests.support.world import TWO_NODES, World

ONE_NODE = {"parallelism": {"tensor": 2, "nodes": 1}}
SHAPES = pytest.mark.parametrize(
    ("old", "new"), [(old, new) for old in (ONE_NODE, TWO_NODES) for new in (ONE_NODE, TWO_NODES)]
)


def replicas(world, revision, ready=None):
    found = (replica for replica in world.observed().replicas if replica.revision == revision)
    return sum(ready in (None, replica.ready) for replica in found)


def run(world, broken=()):
    """Runs pods until nothing changes.

    Those of the `broken` revisions crash, and others are ready.
    """
    while True:
        before = len(world.api.requests)
        for pod in world.run_pods("starting").all("Pod"):
            world.set_state(pod, "crashing" if label(pod, REVISION_LABEL) in broken else "ready")
        if len(world.reconcile().api.requests) == before:
            return world


def update_badly(world, spec):
    world.change(model={"maxLength": 99}, **spec)
    return run(world, {world.status.revision})


def asleep(**spec):
    world = World(scaling={"minReplicas": 0}, **spec).settle()
    world.advise(0)
    return world.run_pods()


@SHAPES
def test_an_old_replica_that_restarts_is_kept_while_the_new_spec_crashes(old, new):
    world = World(**old).settle()
    good, pods = world.status.revision, world.all("Pod")
    assert update_badly(world, new).reason == "EngineCrashed"
    world.set_state(pods[0], "crashing")
    assert all(pod in world.reconcile().all("Pod") for pod in pods)
    for pod in pods:
        world.remove(pod)
    assert replicas(run(world.reconcile(), {world.status.revision}), good, ready=True) == 1


@SHAPES
def test_the_last_good_revision_outlives_two_bad_ones_and_then_gives_way(old, new):
    world = World(scaling={"minReplicas": 2}, **old).settle()
    good = world.status.revision
    first = update_badly(world, new).status.revision
    world.change(model={"maxLength": 98})
    assert replicas(run(world, {first, world.status.revision}), good, ready=True) == 2
    assert replicas(world, first) == 0

    status = run(world.change(model={"maxLength": 97}), {first, world.status.revision}).status
    run(world)
    assert (world.reason, world.status.updated_replicas, world.status.replicas) == ("Ready", 2, 2)
    assert [c["data"]["revision"] for c in world.all("ControllerRevision")] == [status.revision]


@SHAPES
def test_load_scales_the_last_good_revision_and_not_the_failing_one(old, new):
    world = World(scaling={"maxReplicas": 4}, **old).settle()
    good = world.status.revision
    bad = update_badly(world, new).status.revision
    for count in (4, 2):
        world.advise(count)
        run(world, {bad})
        assert (replicas(world, good, ready=True), replicas(world, bad)) == (count, 1)


@SHAPES
@pytest.mark.parametrize("surge", [0, 1])
def test_at_zero_a_request_wakes_the_last_good_revision_while_the_new_one_fails(old, new, surge):
    world = asleep(rollout={"maxSurge": surge}, **old)
    good = world.status.revision
    bad = update_badly(world, new).status.revision
    assert (world.reason, replicas(world, good)) == ("EngineCrashed", 0)
    assert world.status.condition("Available").reason == "WakesOnRequest"
    for count in (1, 0):
        world.advise(count)
        assert replicas(run(world, {bad}), good, ready=True) == count


@SHAPES
def test_old_replicas_that_restart_are_kept_until_enough_new_ones_answer(old, new):
    world = World(scaling={"minReplicas": 2}, **old).settle()
    good, earlier = world.status.revision, world.all("Pod")
    world.change(model={"maxLength": 99}, **new).run_pods("starting")
    for pod in world.all("Pod"):
        world.set_state(pod, "crashing" if pod in earlier else "ready")
    world.reconcile().run_pods("starting").run_pods("starting")
    assert (world.status.updated_replicas, replicas(world, good)) == (1, 1)


def refuse(world, kind, word=""):
    def fault(request):
        refused = request.kind == kind and request.verb != "delete" and word in str(request.body)
        return Fault(403, "exceeded quota: budget") if refused else None

    world.api.fault = fault


@pytest.mark.parametrize("old", [ONE_NODE, TWO_NODES])
@pytest.mark.parametrize(
    ("kind", "change", "reason"),
    [
        ("Job", {"model": {"source": "hf://acme/other"}}, "QuotaExceeded"),
        ("ControllerRevision", {"model": {"maxLength": 4321}}, "QuotaExceeded"),
        ("Deployment", {"model": {"maxLength": 4321}, **ONE_NODE}, "QuotaExceeded"),
        ("StatefulSet", {"model": {"maxLength": 4321}, **TWO_NODES}, "QuotaExceeded"),
        (None, {"engine": {"resources": {"limits": {"memory": "-1"}}}}, "InvalidSpec"),
        (None, {"pod": {"labels": {"team": "a b"}}}, "InvalidSpec"),
    ],
)
def test_a_spec_that_is_refused_or_invalid_leaves_the_last_good_revision_in_charge(
    old, kind, change, reason
):
    world = asleep(rollout={"maxSurge": 0}, **old)
    good = world.status.revision
    refuse(world, kind, "" if kind == "Job" else ":4321")
    world.change(**change)
    for count in (0, 1, 1, 0):
        world.now += 60
        world.advise(count)
        assert (replicas(run(world), good, ready=True), world.status.revision) == (count, good)
        assert (world.reason, world.status.is_true("Stalled")) == (reason, True)
        assert world.status.is_true("Available")
    if kind:
        refuse(world, None)
        world.now += 60
        assert (world.settle().reason, world.status.revision != good) == ("Ready", True)


def test_a_pod_that_never_answered_frees_its_gpu_for_the_corrected_spec():
    world = World().slice().run_pods("crashing")
    world.change(model={"maxLength": 99}).run_pods("starting")
    assert label(world.one("Pod"), REVISION_LABEL) == world.status.revision


def test_going_back_to_the_last_good_spec_leaves_no_gap():
    world = asleep()
    bad = update_badly(world, {}).status.revision
    world.advise(1)
    (good,) = (p for p in run(world, {bad}).all("Pod", "engine") if label(p, REVISION_LABEL) != bad)
    world.change(model={"maxLength": None}).run_pods("starting")
    assert (world.reason, world.all("Pod", "engine")) == ("Ready", [good])


def test_with_no_surge_the_old_revision_does_not_take_back_the_gpu_that_it_gave_up():
    world = World(rollout={"maxSurge": 0}, **TWO_NODES).settle()
    world.change(model={"maxLength": 99}).run_pods("unschedulable").now += 3600
    assert world.reconcile().status.is_true("Stalled")
    assert label(world.one("StatefulSet"), REVISION_LABEL) == world.status.revision


def test_a_model_suspended_at_zero_says_that_it_will_not_wake_and_tells_its_activator():
    world = asleep().change(suspend=True)
    available = world.status.condition("Available")
    assert (available.status, available.reason) == ("False", "Suspended")
    assert "will not wake" in world.status.condition("Ready").message
    assert notification_of(world.one("Pod", "activator")).suspended == ("chat",)

    assert world.change(suspend=False).status.condition("Available").reason == "WakesOnRequest"
    assert not notification_of(world.one("Pod", "activator")).suspended


def test_a_model_suspended_with_a_replica_goes_on_holding_requests():
    world = World(scaling={"minReplicas": 0}).settle().change(suspend=True)
    assert world.status.is_true("Available")
    assert not notification_of(world.one("Pod", "activator")).suspended
