"""Weights in the store that fail a checksum."""

import pytest

from shardlift.contract.model import Degree
from tests.support.world import FACTS, WITH_DRAFT, World, task_of


def complain(world, uri):
    world.now += 60
    pod = world.run_pods("starting").all("Pod", "engine")[-1]
    return world.report(pod, ("DamagedShard", f"{uri}/model.safetensors is damaged"))


def folder_with(kind):
    world = World(**WITH_DRAFT).slice().run_pods("starting")
    resolved = world.report(world.one("Pod"), fallback="the layout differs").slice().resolved()
    return world, {"degree": resolved.folders[0], "copy": resolved.copy, "draft": resolved.draft}[
        kind
    ]


@pytest.mark.parametrize("kind", ["degree", "copy", "draft"])
def test_the_damaged_folder_is_verified_and_its_pod_starts_afresh(kind):
    world, folder = folder_with(kind)
    task = task_of(complain(world, folder.uri).one("Job"))
    assert (task["verify"], task["artifact"]) == (True, folder.artifact)
    assert task["sliced"] == (kind == "degree")
    assert world.status.condition("ShardsReady").reason in ("Repairing", "ShardsPresent")
    assert (world.reason, world.status.is_true("Stalled")) == ("DamagedShard", False)

    assert world.end_job(world.one("Job")).all("Pod") == []
    assert (world.run_pods().reason, world.all("Job")) == ("Ready", [])
    assert not any(entry.repair for entry in (*world.status.artifacts, *world.status.copies))


def test_a_repair_goes_on_while_the_job_has_taken_the_manifest_away():
    world, folder = folder_with("degree")
    job = complain(world, folder.uri).one("Job")
    world.stored.remove(folder)
    assert world.reconcile().one("Job")["metadata"]["uid"] == job["metadata"]["uid"]
    world.end_job(job).stored.add(folder)
    assert world.reconcile().status.artifacts[0].state == "Ready"


@pytest.mark.parametrize("others_serve", [False, True])
def test_a_fault_that_repairs_do_not_fix_stops_after_two_until_a_refresh(others_serve):
    world = World().settle() if others_serve else World().slice()
    world.change(scaling={"minReplicas": 2})
    uri = world.status.artifacts[0].uri
    for _ in range(2):
        world.end_job(complain(world, uri).one("Job"))
    complain(world, uri).now += 86400
    assert world.reconcile().all("Job") == []
    assert "verified it 2 times" in world.status.condition("Degraded").message
    assert task_of(world.refresh().one("Job"))["verify"]


def test_a_repair_that_fails_says_why():
    world, folder = folder_with("degree")
    complain(world, folder.uri).fail_job("preprocess", "SourceChanged")
    assert (world.reason, world.status.is_true("Stalled")) == ("SourceChanged", True)


def test_a_users_own_artifact_is_never_rewritten():
    world = World(source="store://made")
    world.facts = FACTS.model_copy(update={"ready_degrees": (Degree(),)})
    complain(world.slice(), "s3://models/team/made/tp1")
    assert (world.status.is_true("Stalled"), world.all("Job")) == (True, [])
