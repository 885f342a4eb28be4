"""One fault at a time, for the real operator in a simulated cluster."""

import asyncio
import contextlib

import pytest

from shardlift_operator.controller.plan.changes import may_delete
from shardlift_operator.controller.runtime import deployment
from tests.support.fake_api import Fault
from tests.support.simulation import REFUSED, Simulation, with_mark
from tests.support.virtual_time import in_virtual_time, until

QUOTA = Fault(403, "exceeded quota: none")


@contextlib.asynccontextmanager
async def serving(**spec):
    async with Simulation(**spec).running() as world:
        await until(world.says, "the first revision")
        yield world


@contextlib.asynccontextmanager
async def at_zero():
    async with serving(scaling={"minReplicas": 0, "maxReplicas": 4, "idleSeconds": 10}) as world:
        await until(lambda: not world.replicas(), "the last replica to go")
        yield world


async def wakes_and_scales(world):
    world.requests = 1
    await until(lambda: world.replicas(ready=True), "a replica", seconds=15)
    world.requests = 64
    await until(lambda: len(world.replicas(ready=True)) == 4, "four replicas", seconds=15)


def message(world):
    return world.status.condition("Ready").message


def counts_written(world):
    writes = (r.body for r in world.api.requests if r.kind == "Deployment")
    return [body["spec"]["replicas"] for body in writes]


@pytest.mark.parametrize(
    ("kind", "fault", "change", "reason"),
    [
        ("Job", QUOTA, {"model": {"source": "hf://acme/other"}}, "QuotaExceeded"),
        ("Job", Fault(500, "no webhook"), {"model": {"source": "hf://acme/other"}}, "WriteFailed"),
        ("ControllerRevision", QUOTA, with_mark("new"), "QuotaExceeded"),
        (None, None, with_mark(REFUSED), "AdmissionRefused"),
    ],
)
@in_virtual_time
async def test_it_wakes_and_scales_whatever_else_is_refused(kind, fault, change, reason):
    async with at_zero() as world:
        world.fault = lambda request: fault if request.kind == kind else None
        world.change(**change)
        state = "Reconciling" if reason == "WriteFailed" else "Stalled"
        await until(lambda: world.says(reason, state), reason, seconds=5)
        await wakes_and_scales(world)

        since = len(world.api.events)
        for _ in range(90):
            await asyncio.sleep(1)
            assert world.says(reason, state), "retries do not show in the status"
        assert world.api.events[since:] == []
        assert (fault.message if fault else "the template is invalid") in message(world)


@pytest.mark.parametrize(
    ("change", "reason", "named"),
    [
        ({"pod": {"labels": {"team": "a b"}}}, "InvalidSpec", "spec.pod.labels"),
        ({"model": {"source": "ftp://a"}}, "InvalidSpec", "spec.model"),
        ({"parallelism": {"tensor": 3, "nodes": 2}}, "InvalidSpec", "spec.parallelism"),
        ({"scaling": {"idleSeconds": -1}}, "InvalidSpec", "spec.scaling.idleSeconds"),
        ({"engine": 7}, "InvalidSpec", "spec.engine"),
        ({"pod": {"annotations": {"a": "x" * 10**6}}}, "SpecTooLarge", "spec.pod"),
    ],
)
@in_virtual_time
async def test_a_stored_spec_that_cannot_be_used_leaves_the_last_good_one(change, reason, named):
    async with at_zero() as world:
        revision = world.status.revision
        world.change(**change)
        await world.restart_operator()
        await until(lambda: world.says(reason, "Stalled"), reason, seconds=5)
        assert named in message(world)
        await wakes_and_scales(world)
        assert world.status.revision == revision


@pytest.mark.parametrize(
    "damage",
    [
        {"status": {"conditions": [{"type": 7}], "lastStart": "never"}},
        {"status": {"url": "x" * 10**6, "junk": ["x"] * 10**5}},
        {"metadata": {"annotations": {f"note-{n}": "x" * 1000 for n in range(250)}}},
    ],
)
@in_virtual_time
async def test_a_status_or_annotations_that_are_invalid_or_huge_do_no_harm(damage):
    async with at_zero() as world:
        for part, fields in damage.items():
            world.resource[part] |= fields
        await world.restart_operator()
        await wakes_and_scales(world)
        await until(world.says, "Ready", seconds=5)


@in_virtual_time
async def test_a_child_that_was_made_huge_is_written_again():
    async with serving() as world:
        [child] = world.api.all("Deployment")
        child["spec"]["template"]["metadata"]["annotations"]["junk"] = "x" * 10**6
        await until(lambda: "junk" not in str(child["spec"]), "the repair", seconds=5)
        await until(world.says, "Ready", seconds=5)


@in_virtual_time
async def test_children_that_would_fill_the_memory_together_are_not_read():
    async with serving() as world:
        [revision] = world.api.all("ControllerRevision")
        metadata = {name: revision["metadata"][name] for name in ("namespace", "annotations")}
        for name in "abcdef":
            flood = {"metadata": metadata | {"name": name}, "data": {"a": [0] * 200_000}}
            world.api.add(revision | flood)
        await until(lambda: world.says("ChildrenTooLarge", "Stalled"), "the report", seconds=5)
        assert world.replicas(ready=True)


@in_virtual_time
async def test_a_defect_in_the_planner_is_reported_and_the_last_good_revision_wakes(monkeypatch):
    async with at_zero() as world:
        monkeypatch.setattr(deployment, "resolve_spec", lambda *_: 1 / 0)
        world.change(**with_mark("new"))
        await until(lambda: world.says("PlanningFailed", "Stalled"), "the report", seconds=5)
        assert "ZeroDivisionError" in message(world)
        await wakes_and_scales(world)


@in_virtual_time
async def test_a_defect_after_planning_is_reported_too(monkeypatch):
    async with serving() as world:
        monkeypatch.setattr(deployment.DeploymentReconciler, "adopt", lambda *_: 1 / 0)
        world.change(scaling={"idleSeconds": 11})
        await until(lambda: world.says("PlanningFailed", "Stalled"), "the report", seconds=5)


@in_virtual_time
async def test_when_nothing_can_be_planned_the_status_says_so_and_children_stay(monkeypatch):
    async with serving() as world:
        monkeypatch.setattr(deployment, "plan_deployment", lambda *_: 1 / 0)
        since = len(world.api.requests)
        world.change(**with_mark("new"))
        await until(lambda: world.says("PlanningFailed", "Stalled"), "the report", seconds=5)
        assert {request.kind for request in world.api.requests[since:]} == {
            "ModelDeployment",
            "Event",
        }
        monkeypatch.undo()
        await until(world.says, "the new revision", seconds=30)


@pytest.mark.parametrize("fault", [Fault(500), Fault(0, applied=True), Fault(403)])
@in_virtual_time
async def test_a_scaling_decision_holds_while_its_status_cannot_be_written(fault):
    async with serving(scaling={"maxReplicas": 4}) as world:
        world.fault = lambda request: fault if request.verb == "status" else None
        world.requests = 64
        await until(lambda: counts_written(world)[-1] == 4, "the decision", seconds=5)
        world.requests = 1
        await asyncio.sleep(30)
        world.fault = lambda _: None
        await until(lambda: world.status.ready_replicas == 4, "the status", seconds=30)
        await asyncio.sleep(30)
        assert counts_written(world) == [1, 4]
        assert [event["reason"] for event in world.api.events].count("ScaledUp") == 1


@in_virtual_time
async def test_a_status_that_is_refused_for_its_content_still_gets_the_generation_and_cause():
    async with serving() as world:
        revision = world.status.revision

        def fault(request):
            is_changed = request.verb == "status" and request.body["status"]["revision"] != revision
            return Fault(422, "status.revision: forbidden") if is_changed else None

        world.fault = fault
        world.change(**with_mark("new"))
        await until(lambda: world.says("StatusRefused", "Stalled"), "the report", seconds=5)
        await asyncio.sleep(30)
        assert len(world.api.all("ControllerRevision")) == 2, "the stored status names the old one"
        assert sum(request.verb == "status" for request in world.api.requests) < 20


@in_virtual_time
async def test_a_deletion_that_is_refused_is_reported_and_tried_again():
    async with serving() as world:
        world.fault = lambda request: Fault(403, "keep it") if request.verb == "delete" else None
        world.change(**with_mark("new"))
        await until(lambda: world.says("AdmissionRefused", "Stalled"), "the report", seconds=15)
        await asyncio.sleep(10)
        since = len(world.api.requests)
        await asyncio.sleep(90)
        assert world.api.requests[since:] == [], "retries do not show in the status"
        world.fault = lambda _: None
        await until(world.says, "Ready", seconds=35)
        assert len(world.api.all("ControllerRevision")) == 1


@in_virtual_time
async def test_a_request_makes_an_idle_autoscaler_decide_at_once():
    async with serving(scaling={"maxReplicas": 4}) as world:
        await asyncio.sleep(60)
        world.requests = 64
        await until(lambda: counts_written(world)[-1] == 4, "the decision", seconds=1.5)


@in_virtual_time
async def test_an_edit_reaches_its_child_before_anything_else_is_written():
    async with serving() as world:
        since = len(world.api.requests)
        world.change(**with_mark("new"))
        await asyncio.sleep(0.5)
        kinds = [request.kind for request in world.api.requests[since:]]
        assert kinds[:3] == ["ControllerRevision", "Deployment", "ModelDeployment"]


def child(kind, role):
    return {"kind": kind, "metadata": {"labels": {"shardlift.dev/role": role}}}


@pytest.mark.parametrize(
    ("unwanted", "unwritten", "allowed"),
    [
        (child("Deployment", "engine"), child("StatefulSet", "engine"), False),
        (child("StatefulSet", "engine"), child("Deployment", "engine"), False),
        (child("Deployment", "activator"), child("Service", "service"), False),
        (child("ControllerRevision", "revision"), child("Deployment", "engine"), False),
        (child("StatefulSet", "engine"), child("PodDisruptionBudget", "budget"), True),
        (child("Deployment", "activator"), child("Job", "inspect"), True),
        (child("Job", "inspect"), child("Job", "inspect"), True),
    ],
)
def test_a_child_stays_while_what_may_replace_it_is_unwritten(unwanted, unwritten, allowed):
    assert may_delete(unwanted, [unwritten], status_recorded=True) == allowed


def test_a_job_stays_until_its_result_is_recorded():
    assert not may_delete(child("Job", "batch"), [], status_recorded=False)
