"""The real operator, while the watch of one kind is behind the others."""

import asyncio

import pytest

from shardlift.contract.reports import Problem, TerminationMessage
from shardlift_operator.controller.render.objects import REVISION_LABEL, ROLE_LABEL, label
from shardlift_operator.controller.runtime.watches import CHILD_KINDS
from tests.support.namespace import Namespace
from tests.support.simulation import Simulation, with_mark
from tests.support.virtual_time import in_virtual_time, until


def delay(world, kind, seconds):
    [deliver], later = world.api.watchers, asyncio.get_running_loop().call_later
    world.api.watchers = [
        lambda change, item: later(seconds if item["kind"] == kind else 0, deliver, change, item)
    ]


def warnings(world):
    return [event["reason"] for event in world.api.events if event["type"] == "Warning"]


@pytest.mark.parametrize(
    ("kind", "seconds"), [("Pod", 1), *((kind, 70) for kind in ("ModelDeployment", *CHILD_KINDS))]
)
@in_virtual_time
async def test_a_healthy_deployment_never_stalls_and_runs_each_job_once(kind, seconds):
    async with Simulation().running() as world:
        delay(world, kind, seconds)
        await until(world.says, "Ready")
        assert warnings(world) == []
        assert sum((r.verb, r.kind) == ("create", "Job") for r in world.api.requests) == 2


class FailingJobs(Simulation):
    def _complete(self, job):
        super()._complete(job)
        job["status"]["conditions"][0]["type"] = "Failed"
        outcome = TerminationMessage(
            problem=Problem(reason="GatedModel", message="Ask for access.")
        )
        [container] = self.api.all("Pod")[-1]["status"]["containerStatuses"]
        container["state"]["terminated"] |= {"exitCode": 3, "message": outcome.model_dump_json()}


@in_virtual_time
async def test_a_failed_job_is_reported_with_its_own_cause_from_the_first():
    async with FailingJobs().running() as world:
        delay(world, "Pod", 70)
        await until(lambda: warnings(world), "the stall")
        assert warnings(world) == ["GatedModel"]


class VanishingPods(Simulation):
    def _complete(self, job):
        super()._complete(job)
        if label(job, ROLE_LABEL) == "inspect":
            self.api.remove(self.api.all("Pod")[-1])


@in_virtual_time
async def test_a_result_that_is_really_lost_is_still_reported():
    async with VanishingPods().running() as world:
        await until(lambda: world.says("ResultLost", "Stalled"), "the stall", seconds=5)


@in_virtual_time
async def test_a_pool_that_was_applied_with_its_deployment_is_not_missing():
    async with Namespace().running() as team:
        delay(team, "EnginePool", 20)
        team.add("EnginePool", "shared")
        team.add("ModelDeployment", "a", poolRef={"name": "shared"})
        await until(lambda: team.reason_of("a") == "Ready", "Ready")
        assert warnings(team) == []


@pytest.mark.parametrize("nodes", [1, 2])
@pytest.mark.parametrize("old_left", [2, 0])
@in_virtual_time
async def test_a_revert_does_not_count_on_replicas_that_were_just_removed(nodes, old_left):
    spec = {"scaling": {"minReplicas": 3}, "parallelism": {"tensor": 2, "nodes": nodes}}
    async with Simulation(**spec, **with_mark("old")).running() as world:
        await until(lambda: world.status.ready_replicas == 3, "three replicas")
        old = world.status.revision
        delay(world, "Pod", 2)
        world.change(**with_mark("new"))

        def count_old():
            return sum(label(pods[0], REVISION_LABEL) == old for pods in world.replicas())

        await until(lambda: count_old() == old_left, "old replicas to go")
        world.change(**with_mark("old"))
        for _ in range(120):
            await asyncio.sleep(0.5)
            assert len(world.replicas(ready=True)) >= 3
        assert count_old() == len(world.replicas()) == 3
