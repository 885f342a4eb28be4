"""What an earlier release left in a cluster. These fixtures are never regenerated."""

import json
from pathlib import Path

import pytest

from shardlift.contract.model import Degree
from shardlift_operator.controller.render.weight_folder import WeightFolder
from tests.support.world import World, task_of

FIXTURES = Path(__file__).parents[2] / "fixtures" / "resources"


def restored(name):
    stored, world = json.loads((FIXTURES / f"v1alpha1-{name}.json").read_text()), World()
    world.resource = world.api.add(stored["resource"])
    for item in stored["objects"]:
        world.api.add(item)
    world.stored = {
        WeightFolder(
            entry.uri.rpartition("/")[0], Degree(tensor=entry.tensor, pipeline=entry.pipeline)
        )
        for entry in world.status.artifacts
    }
    return stored, world


@pytest.mark.parametrize("name", ["single-node", "two-nodes", "every-field", "mtp", "unsliceable"])
def test_a_deployment_of_an_earlier_release_keeps_its_shards_and_its_pods(name):
    stored, world = restored(name)
    assert world.status.to_json() == stored["resource"]["status"]
    before = world.status
    after = world.reconcile().status
    assert (after.revision, after.artifacts, world.reason) == (
        before.revision,
        before.artifacts,
        "Ready",
    )

    def templates(objects):
        return {
            item["metadata"]["name"]: item["spec"]["template"]
            for item in objects
            if item["metadata"]["labels"]["shardlift.dev/role"] == "engine"
            and item["kind"] != "Pod"
        }

    assert templates(world.objects) == templates(stored["objects"]) != {}
    assert not any(request.kind == "Job" for request in world.api.requests)


def test_a_pod_of_an_earlier_release_falls_back_without_a_copy():
    _, world = restored("single-node")
    world.report(world.one("Pod"), weights="Checkpoint", fallback="the layout differs")
    assert (world.all("Job"), world.status.copies) == ([], None)


def test_lost_shards_are_made_again_as_the_running_pods_expect_them():
    _, world = restored("mtp")
    world.stored.clear()
    job, pod = task_of(world.reconcile().one("Job")), task_of(world.one("Pod"))
    assert (job["artifact"], job["settings"]) == (pod["artifact"], pod["settings"])

    # The next revision has the arguments read as they are today.
    assert (
        task_of(world.change(model={"maxLength": 99}).settle().one("Pod"))["settings"]
        != pod["settings"]
    )
