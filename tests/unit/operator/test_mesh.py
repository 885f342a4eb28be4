"""Sidecars that never exit, and proxies that the operator cannot reach."""

import asyncio
from types import SimpleNamespace

import pytest

from shardlift.contract.reports import Problem, TerminationMessage
from shardlift_operator.contract.proxy import Demand
from shardlift_operator.controller.plan.autoscale_inputs import Fleet, FleetReplica, Load, Policy
from shardlift_operator.controller.plan.sidecars import main_container
from shardlift_operator.controller.render.objects import to_timestamp
from shardlift_operator.controller.runtime import autoscaler
from shardlift_operator.controller.runtime.queue import WorkQueue
from tests.support.virtual_time import clock, in_virtual_time, until
from tests.support.world import FACTS, KEY, World

ADDRESS = "10.0.0.7"
SIDECARS = pytest.mark.parametrize("sidecar", ["a-mesh", "z-mesh"])


def end_beside(world, job, sidecar, exit_code, outcome, sidecar_state=None):
    ended = {"exitCode": exit_code, "finishedAt": to_timestamp(world.now)}
    states = {
        main_container(job): {"terminated": ended | {"message": outcome.model_dump_json()}},
        sidecar: sidecar_state or {"running": {}},
    }
    pod = world.add_pod(job, "starting")
    pod["status"]["containerStatuses"] = [{"name": n, "state": states[n]} for n in sorted(states)]
    world.reconcile()
    return pod


@SIDECARS
def test_jobs_that_have_succeeded_are_read_and_removed(sidecar):
    world = World().reconcile()
    end_beside(world, world.one("Job", "inspect"), sidecar, 0, TerminationMessage(model=FACTS))
    assert world.status.model.facts == FACTS
    job = world.one("Job")
    world.stored |= set(world.resolved().folders)
    pod = end_beside(world, job, sidecar, 0, TerminationMessage())
    assert world.all("Job") == []
    assert "activeDeadlineSeconds" not in pod["spec"]


@SIDECARS
@pytest.mark.parametrize("exit_code", [1, 3])
def test_a_pod_whose_work_has_failed_is_stopped_and_kept(sidecar, exit_code):
    world = World().inspect()
    pod = end_beside(
        world, world.one("Job", "preprocess"), sidecar, exit_code, TerminationMessage()
    )
    assert pod["spec"]["activeDeadlineSeconds"] == 1
    assert pod in world.all("Pod")


@SIDECARS
def test_the_cause_is_ours_and_not_the_sidecar_that_was_killed_afterwards(sidecar):
    world = World().inspect()
    job, killed = world.one("Job", "preprocess"), {"terminated": {"exitCode": 137}}
    problem = Problem(reason="BrokenCheckpoint", message="It broke.")
    pod = end_beside(world, job, sidecar, 3, TerminationMessage(problem=problem), killed)
    failed = {"type": "Failed", "status": "True", "lastTransitionTime": to_timestamp(world.now)}
    job["status"] = {"conditions": [failed]}
    assert world.reconcile().reason == "BrokenCheckpoint"
    assert "activeDeadlineSeconds" not in pod["spec"]


def unheard(replicas, state="ready"):
    world = World(scaling={"minReplicas": 0}).settle()
    world.advise(replicas)
    activator = world.run_pods().one("Pod", "activator")
    world.set_state(activator, state)
    activator["status"]["podIP"] = ADDRESS
    world.unheard = {ADDRESS: world.now}
    return world.reconcile()


def test_a_model_that_cannot_be_woken_says_so_after_a_moment_and_until_it_can():
    world = unheard(replicas=0)
    assert (world.reason, world.proxy_requeue) == ("Ready", 2)
    world.now += 10
    stalled = world.reconcile().status.condition("Stalled")
    assert (stalled.status, stalled.reason) == ("True", "ActivatorUnreachable")
    assert 'excludeInboundPorts: "8001"' in stalled.message
    assert not world.status.is_true("Available")
    world.unheard = {}
    assert world.reconcile().status.phase == "Idle"


def test_while_a_replica_answers_it_is_a_warning():
    world = unheard(replicas=1)
    world.now += 10
    assert world.reconcile().status.condition("Degraded").reason == "ActivatorUnreachable"
    assert world.status.is_true("Ready")


def test_the_time_that_an_activator_took_to_start_does_not_count():
    world = unheard(replicas=1, state="starting")
    world.now += 60
    assert not world.reconcile().status.is_true("Degraded")
    activator = world.one("Pod", "activator")
    world.set_state(activator, "ready")
    activator["status"]["podIP"] = ADDRESS
    assert not world.reconcile().status.is_true("Degraded")


@in_virtual_time
async def test_the_last_replica_stays_until_an_activator_answers(monkeypatch):
    demand = None

    async def next_demand(*_):
        await asyncio.sleep(1)
        return demand, None

    async def read(pods):
        return dict.fromkeys(pods, Load(0, 0, 0, finished=0, sampled_at=clock()))

    monkeypatch.setattr(autoscaler, "next_demand", next_demand)
    scaler = autoscaler.Autoscaler(SimpleNamespace(read=read), None, WorkQueue(), clock)
    policy, fleet = Policy(min_replicas=0, idle_seconds=5), Fleet(1, (FleetReplica("a", True, 0),))
    scaler.watch_replicas(KEY, {"a": "10.0.0.1"})
    proxy = KEY._replace(kind="SharedProxy", name="activator")
    scaler.listen(proxy, frozenset([ADDRESS]))
    scaler.follow(KEY, autoscaler.ScaledDeployment(policy, fleet, (proxy,)))
    task = asyncio.create_task(scaler.run())
    await asyncio.sleep(600)
    assert (scaler.advice(KEY).decision.replicas, list(scaler.unheard(proxy))) == (1, [ADDRESS])
    demand = Demand()
    await until(lambda: scaler.advice(KEY).decision.replicas == 0, "the model to sleep", 30)
    assert scaler.unheard(proxy) == {}
    task.cancel()
