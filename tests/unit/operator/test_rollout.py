"""Replicas: rolling them, sizing them, and the groups that span nodes."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.plan.deployment.workloads import DELETION_COST, HOLD_SECONDS
from shardlift_operator.controller.render.objects import REVISION_LABEL, annotation, label, name_of
from shardlift_operator.controller.render.service import service_target
from shardlift_operator.controller.runtime.cache import key_of
from tests.support.fake_api import Fault
from tests.support.manifests import merged
from tests.support.world import SETTINGS, TWO_NODES, World


def front(world):
    return service_target(next(s for s in world.all("Service") if name_of(s) == "chat"))


def test_an_upgrade_of_the_operator_changes_no_pod_until_the_spec_changes():
    world = World().settle()
    before = copy.deepcopy(world.objects)
    upgrade = {"image": "shardlift:2", "engine": {"image": "vllm:2", "args": ["-ep"]}}
    world.settings = Settings.model_validate(merged(SETTINGS.to_json(), upgrade))
    assert world.one_pass() == 0
    assert world.objects == before
    pod = world.change(model={"maxLength": 99}).settle().one("Pod")["spec"]
    assert [c["image"] for c in pod["initContainers"] + pod["containers"]] == [
        "shardlift:2",
        "vllm:2",
    ]


def test_the_old_revision_scales_and_is_repaired_while_the_new_one_is_stalled():
    world = World(scaling={"maxReplicas": 5}).settle()
    template = world.one("Deployment")["spec"]["template"]
    assert world.change(parallelism={"tensor": 3}).reason == "InvalidDegree"
    world.remove(world.one("Deployment"))
    world.advise(4)
    spec = world.one("Deployment")["spec"]
    assert (spec["template"], spec["replicas"]) == (template, 4)


def test_a_lost_status_disturbs_nothing():
    world = World().settle()
    pods = world.all("Pod")
    del world.resource["status"]
    assert world.reconcile().all("Pod", "engine") == pods
    assert world.settle().all("Pod") == pods


def test_scaling_changes_only_the_count_and_marks_the_idlest_pod():
    world = World(scaling={"minReplicas": 1, "maxReplicas": 3}).settle()
    before = world.one("Deployment")
    world.advise(3)
    assert world.one("Deployment") == merged(before, {"spec": {"replicas": 3}})
    assert world.reason == "Ready"
    first, second, third = world.run_pods().all("Pod")
    world.advise(2, idlest=(name_of(second), name_of(third), name_of(first)))
    assert min(world.all("Pod"), key=lambda pod: int(annotation(pod, DELETION_COST))) is second
    assert world.events[-1].message == "3 -> 2: the numbers"


def test_the_last_replica_stays_until_the_activator_holds_requests():
    world = World(scaling={"minReplicas": 0}).settle()
    activator = world.one("Pod", "activator")
    world.set_state(activator, "starting")
    world.advise(0)
    assert (front(world), world.one("Deployment", "engine")["spec"]["replicas"]) == ("engine", 1)
    world.set_state(activator, "ready")
    world.api.fault = lambda request: Fault(503) if request.kind == "Service" else None
    world.reconcile()
    assert (front(world), world.one("Deployment", "engine")["spec"]["replicas"]) == ("engine", 1)
    world.api.fault = lambda request: None
    world.now += 10
    assert (world.reconcile().run_pods().status.phase, front(world)) == ("Idle", "activator")
    assert world.all("Pod", "engine") == []

    world.advise(1)
    assert (world.run_pods("starting").status.phase, front(world)) == ("Waking", "activator")
    world.set_state(world.one("Pod", "engine"), "ready")
    assert front(world.reconcile()) == "engine"


def test_a_new_spec_at_zero_is_started_once():
    world = World(scaling={"minReplicas": 0}).settle()
    world.advise(0)
    world.run_pods().change(model={"maxLength": 99})
    assert (world.status.desired_replicas, world.reason) == (1, "Starting")


def test_an_edit_does_not_lead_the_service_back_to_a_replica_that_was_just_removed():
    world = World(scaling={"minReplicas": 0}).settle()
    world.advise(0)
    world.api.remove = lambda item: world.api.objects.pop(key_of(item))  # its pod lingers
    world.change(model={"maxLength": 99})
    assert (world.status.ready_replicas, front(world)) == (1, "activator")


def test_a_suspended_deployment_is_left_alone():
    world = World().settle()
    before = copy.deepcopy(world.objects)
    assert world.change(suspend=True, scaling={"minReplicas": 4}).objects == before
    assert world.change(suspend=False).one("Deployment")["spec"]["replicas"] == 4


def test_a_pending_pod_is_a_stall_only_once_a_new_node_is_overdue():
    world = World().slice().run_pods("unschedulable")
    assert (world.reason, world.status.is_true("Stalled")) == ("InsufficientGpus", False)
    world.now += 301
    assert world.reconcile().status.is_true("Stalled")


def test_groups_are_placed_one_at_a_time_and_are_ready_only_whole():
    world = World(scaling={"minReplicas": 2}, **TWO_NODES).slice()
    group = world.one("StatefulSet")
    assert f"{name_of(group)}-0." in str(group["spec"]["template"])
    world.add_pod(group, "ready", f"{name_of(group)}-0")
    worker = world.add_pod(group, "unschedulable", f"{name_of(group)}-1")
    assert (len(world.reconcile().all("StatefulSet")), world.status.ready_replicas) == (1, 0)
    world.set_state(worker, "ready")
    assert (len(world.reconcile().all("StatefulSet")), world.status.ready_replicas) == (2, 1)


def test_a_half_scheduled_group_lets_go_of_its_gpus():
    world = World(**TWO_NODES).slice()
    group = world.one("StatefulSet")
    world.add_pod(group, "starting", f"{name_of(group)}-0")
    waiting = world.add_pod(group, "unschedulable", f"{name_of(group)}-1")
    world.now += HOLD_SECONDS - 1
    assert len(world.reconcile().all("Pod")) == 2
    world.now += HOLD_SECONDS + 1
    assert world.reconcile().all("Pod") == [waiting]


@pytest.mark.parametrize("shape", [{}, TWO_NODES], ids=["pods", "groups"])
@pytest.mark.parametrize(("surge", "gap"), [(1, 0), (2, 0), (0, 1), (1, 2)])
def test_replicas_roll_within_the_surge_and_the_allowed_gap(shape, surge, gap):
    rules = {"maxSurge": surge, "maxUnavailable": gap}
    world = World(scaling={"minReplicas": 4}, rollout=rules, **shape).settle()
    world.change(model={"maxLength": 99})
    for _ in range(8):
        world.run_pods("starting")
        assert world.status.ready_replicas >= 4 - gap
        assert world.status.replicas <= 4 + surge
        for pod in world.all("Pod"):
            world.set_state(pod, "ready")
        world.reconcile()
    assert (world.status.replicas, world.status.updated_replicas) == (4, 4)
    workloads = world.observed().workloads("engine")
    assert {label(each, REVISION_LABEL) for each in workloads} == {world.status.revision}


def test_a_workload_runs_one_revision_for_as_long_as_it_exists():
    world = World(scaling={"minReplicas": 2}).settle()
    first = copy.deepcopy(world.one("Deployment"))
    old, new = world.change(model={"maxLength": 99}).all("Deployment")
    assert old == first
    assert new["spec"]["selector"]["matchLabels"][REVISION_LABEL] == world.status.revision
    assert name_of(world.settle().one("Deployment")) == name_of(new)


def test_a_move_between_one_node_and_several_keeps_a_replica_throughout():
    world = World(parallelism={"tensor": 2}).settle()
    for nodes, kind in ((2, "StatefulSet"), (1, "Deployment")):
        assert world.change(parallelism={"nodes": nodes}).status.ready_replicas == 1
        assert len(world.all("Deployment") + world.all("StatefulSet")) == 2
        world.run_pods()
        assert [w["kind"] for w in world.all("Deployment") + world.all("StatefulSet")] == [kind]
    assert world.all("NetworkPolicy") == []


CHANGES = st.sampled_from(
    [
        {"parallelism": {"tensor": 1, "nodes": 1}},
        {"parallelism": {"tensor": 4, "nodes": 2}},
        {"scaling": {"minReplicas": 0, "maxReplicas": 3}},
        {"scaling": {"minReplicas": 2, "maxReplicas": 2}},
        {"routing": {"policy": "PrefixAware"}},
        {"routing": {"policy": "Service"}},
        {"rollout": {"maxSurge": 0}},
        {"model": {"source": "pvc://claim/other"}},
        {"preprocess": {"enabled": False}},
    ]
)
STEPS = st.lists(
    CHANGES | st.sampled_from(["inspect", "slice", "run_pods"]) | st.integers(0, 3), max_size=10
)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(STEPS)
def test_any_history_converges_and_then_nothing_is_written(steps):
    world = World().reconcile()
    for step in steps:
        if isinstance(step, dict):
            world.change(**step)
        elif isinstance(step, str):
            getattr(world, step)()
        elif world.status.desired_replicas is not None:
            world.advise(step)
        world.now += 1
        assert world.one_pass() == 0
    status = world.settle().status
    assert world.reason == "Ready"
    assert status.replicas == status.updated_replicas == status.desired_replicas
    assert (world.all("Job"), len(world.all("ControllerRevision"))) == ([], 1)
    world.now += 86400
    assert world.one_pass() == 0
