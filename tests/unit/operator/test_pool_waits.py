"""Pooled models that wait, overflow or hang, with the real operator in virtual time."""

import asyncio
import contextlib

import pytest

from shardlift_operator.controller.render.objects import ASSIGNMENT_ANNOTATION, annotation, name_of
from tests.support.fake_api import Fault
from tests.support.pod_faults import FaultyNamespace
from tests.support.virtual_time import in_virtual_time, until

POOL = ("shared", "EnginePool")


@contextlib.asynccontextmanager
async def asleep(names, pods=1, overflow=False):
    async with FaultyNamespace().running() as team:
        team.add("EnginePool", "shared", replicas=pods)
        for name in names:
            reference = {"name": "shared", "overflow": overflow}
            scaling = {"minReplicas": 0, "idleSeconds": 5}
            team.add("ModelDeployment", name, poolRef=reference, scaling=scaling)
        await until(lambda: {team.status_of(name).phase for name in names} == {"Idle"}, "sleep")
        for name in names:
            team.edit("ModelDeployment", name, scaling={"idleSeconds": 3600})
        await until(lambda: len(team.routes.models) == len(names), "the routes")
        await until(lambda: not team.awake(), "the pods to be released")
        yield team


async def wake(team, name, seconds=10):
    team.load[name] = 1
    await until(lambda: team.answers(name), f"{name} to answer", seconds)


def degraded(team, *resource):
    return team.reason_of(*resource, condition="Degraded")


def warnings(team, name):
    own = (each for each in team.api.events if each["involvedObject"]["name"] == name)
    return [each["reason"] for each in own if each["type"] == "Warning"]


def assigned(team):
    return [pod for pod in team.pods("pool") if annotation(pod, ASSIGNMENT_ANNOTATION)]


@in_virtual_time
async def test_a_model_that_waits_for_a_long_stream_says_so_and_takes_a_pod_that_falls_idle():
    async with asleep("abc", pods=2) as team:
        for name in "ac":
            await wake(team, name)
            team.start_stream(name, 600)
        team.load["b"] = 1
        await until(lambda: team.reason_of("b") == "PoolPodBusy", "the cause", seconds=30)
        await until(lambda: degraded(team, "b") == "PoolPodBusy", "the warning", seconds=35)
        [kept] = team.awake()
        team.start_stream(kept, 0)
        await wake(team, "b")
        await until(lambda: len(assigned(team)) == 1, "the other pod's release", seconds=5)
        await until(lambda: team.reason_of("b") == "Ready", "Ready", seconds=5)


@in_virtual_time
async def test_a_model_that_waits_for_a_long_stream_overflows_and_moves_in_after_it():
    async with asleep("ab", overflow=True) as team:
        await wake(team, "a")
        team.start_stream("a", 120)
        team.api.remove(team.stored("ModelDeployment", "a"))
        await wake(team, "b", seconds=20)
        [pod] = team.ordinary("b")

        def has_moved():
            assert team.answers("b")
            assert team.ordinary("b") in ([], [pod])
            return not team.ordinary("b")

        assert await until(has_moved, "the ordinary pod to go", seconds=130) > 90


@in_virtual_time
async def test_models_whose_minimums_exceed_the_pool_say_that_they_have_overflowed():
    async with FaultyNamespace().running() as team:
        team.add("EnginePool", "shared")
        for name in "abc":
            team.add("ModelDeployment", name, poolRef={"name": "shared"})
        await until(lambda: all(team.reason_of(name) == "Ready" for name in "abc"), "all three")

        def reasons():
            return sorted(team.reason_of(name, condition="UsingPool") for name in "abc")

        assert reasons() == ["NoOverflow", "Overflowed", "Overflowed"]
        outside = sorted({*"abc"} - {*team.awake()})
        assert warnings(team, outside[0]) == ["Overflowed"]
        assert ", ".join(outside) in team.status_of(*POOL).condition("HoldsAllReplicas").message
        team.edit("EnginePool", "shared", replicas=3)
        await until(lambda: reasons() == ["NoOverflow"] * 3, "all to move in", seconds=30)
        await until(lambda: team.status_of(*POOL).is_true("HoldsAllReplicas"), "the pool", 5)


@in_virtual_time
async def test_a_pooled_hang_is_named_after_its_pod_has_forgotten_it():
    async with asleep("a") as team:
        await wake(team, "a")
        pod = team.hang_engine("a")
        await until(lambda: team.answers("a"), "the new engine", seconds=5)
        pod.failures.clear()
        await asyncio.sleep(120)
        assert (team.reason_of("a"), degraded(team, "a")) == ("Ready", "EngineHung")
        assert team.status_of("a").last_hang.pod == name_of(team.pods("pool")[0])
        assert warnings(team, "a") == ["EngineHung"]
        await until(lambda: degraded(team, "a") == "Healthy", "the condition to clear", 200)


@in_virtual_time
async def test_a_pooled_engine_that_stops_answering_is_named_before_it_is_ended():
    async with asleep("a") as team:
        await wake(team, "a")
        await until(lambda: team.status_of("a").ready_replicas, "the status")
        team.pod_serving("a").is_silent = True
        await until(lambda: degraded(team, "a") == "PodUnresponsive", "the cause", seconds=10)
        team.pod_serving("a").is_silent = False
        await until(lambda: degraded(team, "a") == "Healthy", "the recovery", seconds=10)


@in_virtual_time
async def test_a_pools_status_that_lags_behind_a_start_is_not_taken_for_a_hang():
    async with asleep("a") as team:
        team.load["a"] = 1
        await until(lambda: team.status_of(*POOL).pods[0].awake, "the assignment")
        team.fault = lambda request: Fault(500, "down") if request.kind == "EnginePool" else None
        for _ in range(20):
            await asyncio.sleep(1)
            assert degraded(team, "a") == "Healthy"
        assert team.answers("a")
        assert not team.status_of("a").ready_replicas
        team.fault = lambda _: None
        await until(lambda: team.status_of("a").ready_replicas, "the status to catch up")
        assert (team.status_of("a").last_hang, degraded(team, "a")) == (None, "Healthy")


@pytest.mark.parametrize("pods", [1, 2])
@in_virtual_time
async def test_a_frozen_pod_is_named_by_its_pool_and_its_model_which_moves_on(pods):
    async with asleep("a", pods, overflow=True) as team:
        await wake(team, "a")
        await asyncio.sleep(400)
        [pod] = assigned(team)
        team.break_pod(pod, "frozen", seconds=90)
        await asyncio.sleep(15)
        assert team.answers("a")
        assert degraded(team, "a") == degraded(team, *POOL) == "PodUnresponsive"
        assert team.status_of("a").last_hang.pod == name_of(pod)
        assert "PoolFull" not in [each["reason"] for each in team.api.events]


@pytest.mark.parametrize("place", ["gateway", "engine"])
@pytest.mark.parametrize("most", [1, 2])
@in_virtual_time
async def test_a_queue_at_the_most_replicas_is_named(most, place):
    async with FaultyNamespace().running() as team:
        team.add("ModelDeployment", "a", scaling={"maxReplicas": most})
        await until(lambda: team.reason_of("a") == "Ready", "a")
        team.load["a"] = 100
        if place == "gateway":
            team.answers = lambda _: False
        else:
            team.engine_queue = 50

        def keeping_up():
            return team.reason_of("a", condition="KeepingUp")

        await until(lambda: keeping_up() == "AtMaxReplicas", "the cause", seconds=20)
        team.load["a"] = team.engine_queue = 0
        await until(lambda: keeping_up() == "NoQueue", "the condition to clear", seconds=40)


@in_virtual_time
async def test_a_queue_before_a_replica_with_no_load_is_not_blamed_on_the_scaling_settings():
    async with FaultyNamespace().running() as team:
        team.add("ModelDeployment", "a")
        await until(lambda: team.reason_of("a") == "Ready", "a")
        team.load["a"], team.answers, team.has_metrics = 1, lambda _: False, False
        await asyncio.sleep(15)
        assert team.reason_of("a", condition="KeepingUp") == "RequestsNotTaken"
