"""Verified copies: of a checkpoint that cannot be served from shards, and of a draft model."""

import json

import pytest

from shardlift.contract.model import Degree
from shardlift_operator.cli.manifests.status_text import describe_status
from shardlift_operator.controller.plan.garbage import usage_of
from tests.support.world import DRAFT, FACTS, TWO_NODES, WITH_DRAFT, World, task_of

WAITING = {"fallback": "the layout differs", "problem": ("WaitingForCopy", "waiting for the copy")}


def unsliceable(**spec):
    return World(**spec).inspect().fail_job("preprocess", "Unsliceable")


def waiting_for_a_copy(**spec):
    world = World(**spec).slice().run_pods("starting")
    return world.report(world.all("Pod")[-1], **WAITING)


def test_a_model_that_cannot_be_sliced_gets_no_gpu_until_its_copy_is_whole():
    world = unsliceable()
    job = task_of(world.one("Job"))
    assert (job["sliced"], job["artifact"]) == (False, world.resolved().artifact)
    assert (world.reason, world.all("Deployment")) == ("Preprocessing", [])
    assert [copy.state for copy in world.status.copies] == ["Copying"]

    task = task_of(world.settle().one("Deployment"))
    assert (task["artifact"], task["sliced"], task["source"]) == (job["artifact"], False, None)
    assert (world.reason, world.all("Job")) == ("Ready", [])
    assert "verified copy" in world.status.condition("ShardsReady").message


def test_a_copy_that_fails_is_a_stall_and_is_never_taken_for_unsliceable():
    world = unsliceable().fail_job("preprocess", "Unsliceable")
    assert (world.status.is_true("Stalled"), world.all("Deployment")) == (True, [])


def test_a_refresh_tries_slicing_again_and_pods_move_to_shards_only_if_that_works():
    world = unsliceable().settle()
    world.stored = {world.resolved().copy}
    pods = world.all("Pod", "engine")
    assert task_of(world.refresh().one("Job"))["sliced"]
    assert world.fail_job("preprocess", "Unsliceable").run_pods().all("Pod") == pods

    assert task_of(world.refresh().settle().one("Pod"))["sliced"]
    assert (world.reason, len(world.all("ControllerRevision"))) == ("Ready", 1)


def test_shards_that_are_lost_and_cannot_be_made_again_give_way_to_a_copy():
    world = World().settle()
    world.stored.clear()
    world.reconcile().fail_job("preprocess", "Unsliceable")
    assert task_of(world.settle().one("Pod"))["sliced"] is False


@pytest.mark.parametrize("spec", [{}, TWO_NODES])
def test_a_starting_pod_that_cannot_use_the_shards_has_the_copy_made(spec):
    world = waiting_for_a_copy(**spec)
    assert task_of(world.one("Job"))["sliced"] is False
    assert (world.reason, world.status.is_true("Reconciling")) == ("WaitingForCopy", True)
    assert not world.status.is_true("Degraded")


def test_a_gates_candidate_has_the_copy_made_too_and_is_kept_meanwhile():
    gate = {"tasks": ["t"], "thresholds": [{"task": "t", "metric": "acc", "min": 0.5}]}
    world = waiting_for_a_copy(rollout={"gate": gate})
    assert task_of(world.one("Job"))["sliced"] is False
    assert (world.reason, len(world.all("Pod", "candidate"))) == ("WaitingForCopy", 1)


def test_a_pod_that_waits_for_a_failed_copy_is_stalled_with_the_jobs_cause():
    world = waiting_for_a_copy().fail_job("preprocess", "GatedModel")
    stalled = world.status.condition("Stalled")
    assert (stalled.status, stalled.reason) == ("True", "GatedModel")
    assert "kubectl delete job" in stalled.message


def test_a_copy_once_needed_is_kept_and_made_again_if_lost():
    world = waiting_for_a_copy().slice()
    world.reports.clear()
    world.stored.remove(world.resolved().copy)
    assert task_of(world.reconcile().one("Job"))["sliced"] is False


@pytest.mark.parametrize("ready_degrees", [(Degree(),), (Degree(tensor=2),)])
def test_a_ready_made_artifact_gets_no_copy(ready_degrees):
    world = World(source="store://made")
    world.facts = FACTS.model_copy(update={"ready_degrees": ready_degrees})
    pod = world.slice().run_pods("starting").one("Pod")
    assert not task_of(pod)["copyOnDemand"]
    assert world.report(pod, **WAITING).all("Job") == []


def test_pods_that_use_the_store_get_neither_the_source_nor_its_claim_nor_its_secret():
    def pod(**spec):
        world = World(source="pvc://weights/llama", model={"secretRef": {"name": "hub"}}, **spec)
        world.facts = FACTS.model_copy(update={"quantization": "mxfp4"})
        return world.settle().one("Pod")

    streaming, downloading = pod(), pod(preprocess={"enabled": False})
    assert (task_of(streaming)["source"], task_of(streaming)["copyOnDemand"]) == (None, True)
    assert (task_of(downloading)["artifact"], task_of(downloading)["copyOnDemand"]) == (None, False)
    for word in ("persistentVolumeClaim", '"hub"'):
        assert word in json.dumps(downloading)
        assert word not in json.dumps(streaming)


@pytest.mark.parametrize("preprocess", [True, False])
def test_a_draft_is_inspected_and_copied_before_any_gpu_is_asked_for(preprocess):
    world = World(preprocess={"enabled": preprocess}, **WITH_DRAFT).reconcile()
    assert task_of(world.one("Job"))["draft"]["uri"] == "/shardlift/claims/drafts/small"
    assert '"claimName": "drafts"' in json.dumps(world.one("Job"))

    resolved = world.inspect().resolved()
    world.stored = set(resolved.folders) - {resolved.draft}
    job, artifact = world.reconcile().one("Job"), f"{resolved.artifact}/drafts/0123456789abcdef"
    assert (task_of(job)["artifact"], task_of(job)["sliced"]) == (artifact, False)
    assert task_of(job)["source"]["identity"] == DRAFT.identity
    assert '"claimName": "drafts"' in json.dumps(job)
    assert world.all("Deployment") == []

    assert task_of(world.settle().one("Pod"))["draft"] == artifact
    usage = usage_of(world.all("ControllerRevision"), "s3://models")
    assert usage.named == {resolved.artifact.removeprefix("s3://models/")}


def test_another_draft_replaces_the_pods_and_cannot_leave_the_artifact():
    world = World(**WITH_DRAFT).settle()
    first = world.status.revision
    world.draft = DRAFT.model_copy(update={"identity": "../../../other/x"})
    assert world.refresh().settle().status.revision != first
    assert ".." not in task_of(world.one("Pod"))["draft"]


@pytest.mark.parametrize(
    ("report", "status", "reason"),
    [
        ({"weights": "Shards"}, "True", "Shards"),
        ({"weights": "Copy"}, "False", "Copy"),
        ({"weights": "Copy", "fallback": "why"}, "False", "Copy"),
        ({"weights": "Checkpoint"}, "False", "NoShards"),
        ({"weights": "Checkpoint", "fallback": "why"}, "False", "LayoutDiffers"),
    ],
)
def test_status_says_what_replicas_loaded(report, status, reason):
    world = World().settle()
    world.report(world.one("Pod"), ready_at=world.now, **report)
    using = world.status.condition("UsingShards")
    assert (using.status, using.reason) == (status, reason)
    assert report.get("fallback", "") in using.message


def test_status_says_how_workers_were_started():
    world = unsliceable().settle()
    times = {"engine_started_at": world.now, "ready_at": world.now}
    world.report(world.one("Pod"), workers="Spawned", why_spawned="CUDA was in use", **times)
    text = describe_status("chat", 1, world.status)
    assert "Workers     Spawned: CUDA was in use" in text
    assert f"Copy        Ready: {world.resolved().copy.uri}" in text
