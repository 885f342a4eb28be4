"""What an earlier release left in a cluster. These fixtures are never regenerated."""

import json
from pathlib import Path

import pytest

from shardlift.contract.model import Degree
from shardlift.contract.version import CONTRACT_VERSION
from shardlift_operator.api.settings import EngineDefaults
from shardlift_operator.controller.render.objects import (
    REVISION_LABEL,
    ROLE_LABEL,
    label,
    name_of,
    of_kind,
)
from shardlift_operator.controller.render.weight_folder import WeightFolder
from tests.support.world import SETTINGS, World, task_of

FIXTURES = Path(__file__).parents[2] / "fixtures" / "resources"


def restored(name):
    # The fake API server would give new objects the same UIDs.
    text = (FIXTURES / f"v1alpha1-{name}.json").read_text().replace('"uid-', '"stored-')
    stored, world = json.loads(text), World()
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


def templates(objects):
    return {
        name_of(item): item["spec"]["template"]
        for kind in ("Deployment", "StatefulSet")
        for item in of_kind(objects, kind, "engine")
    }


@pytest.mark.parametrize("name", ["single-node", "two-nodes", "every-field", "mtp", "unsliceable"])
def test_a_deployment_of_an_earlier_release_opens_whole_and_its_pods_go_on(name):
    stored, world = restored(name)
    assert world.status.to_json() == stored["resource"]["status"]
    before = world.status
    after = world.reconcile().status
    assert (after.artifacts, after.ready_replicas) == (before.artifacts, before.ready_replicas)
    assert templates(stored["objects"]) != {}
    assert all(
        each in templates(world.objects).items() for each in templates(stored["objects"]).items()
    )


@pytest.mark.parametrize("name", ["single-node", "two-nodes", "every-field", "mtp"])
def test_pods_of_an_old_contract_are_replaced_with_no_gap_and_load_the_same_shards(name):
    _, world = restored(name)
    world.settings = SETTINGS.model_copy(update={"engine": EngineDefaults(image="vllm:2")})
    before, (old,) = world.status, templates(world.objects).values()
    for _ in range(6):
        assert world.run_pods().status.ready_replicas >= before.ready_replicas
    assert (world.reason, world.status.artifacts) == ("Ready", before.artifacts)
    assert [each["data"]["contract"] for each in world.all("ControllerRevision")] == [
        CONTRACT_VERSION
    ]
    for pod in world.all("Pod", "engine"):
        assert label(pod, REVISION_LABEL) != before.revision
        assert pod["spec"]["containers"][0]["image"] == old["spec"]["containers"][0]["image"]
        assert task_of(pod)["artifact"] == task_of({"spec": old["spec"]})["artifact"]
    assert not any(request.kind == "Job" for request in world.api.requests)


def test_a_restart_lets_pods_of_an_old_contract_give_up_their_gpus_as_the_spec_allows():
    _, world = restored("every-field")
    old = world.all("Pod", "engine")
    world.reconcile().run_pods("unschedulable").now += 3600
    assert world.reconcile().reason == "Unschedulable"
    assert all(pod in world.all("Pod") for pod in old)

    world.resource["metadata"].setdefault("annotations", {})["shardlift.dev/restart"] = "1"
    world.slice().run_pods("unschedulable")
    assert not any(pod in world.all("Pod") for pod in old)


@pytest.mark.parametrize("surge", [0, 1])
def test_an_upgrade_that_lacks_gpus_says_that_only_a_restart_stops_an_old_replica(surge):
    _, world = restored("single-node")
    world.change(rollout={"maxSurge": surge}).run_pods("unschedulable")
    assert world.reason == "InsufficientGpus"
    message = world.status.condition("Ready").message
    assert "the old replicas serve on" in message
    assert "shardlift.dev/restart" in message


def test_a_gate_does_not_evaluate_the_same_model_again_for_a_new_contract():
    _, world = restored("single-node")
    before = world.status.revision
    world.change(
        rollout={
            "gate": {
                "tasks": ["gsm8k"],
                "thresholds": [{"task": "gsm8k", "metric": "exact_match", "min": 0.5}],
            }
        }
    )
    assert (world.settle().reason, world.all("ModelEvaluation")) == ("Ready", [])
    assert world.status.ready_revision != before
    assert world.change(model={"maxLength": 99}).reason == "Evaluating"


def test_an_upgrade_in_the_middle_of_a_failing_rollout_keeps_the_pods_that_answer():
    """Release 0.1 changed the template of its one Deployment, which kept the old pods meanwhile."""
    _, world = restored("single-node")
    workload, good = world.one("Deployment"), world.one("Pod")
    good["metadata"]["ownerReferences"] = [
        {"kind": "ReplicaSet", "name": f"{name_of(workload)}-hash", "controller": True}
        | {"uid": workload["metadata"]["uid"]}
    ]
    for changed in (workload, workload["spec"]["template"]):
        changed["metadata"]["labels"] = changed["metadata"]["labels"] | {REVISION_LABEL: "broken"}
    world.reconcile().run_pods("starting")
    assert good in world.all("Pod")


def test_a_reserve_deployment_of_an_earlier_release_keeps_its_pods_until_they_are_replaced():
    _, world = restored("single-node")
    workload, good = world.one("Deployment"), world.one("Pod")
    workload["metadata"]["labels"] = workload["metadata"]["labels"] | {ROLE_LABEL: "reserve"}
    assert name_of(workload) in templates(world.reconcile().objects)
    assert good in world.run_pods("starting").all("Pod")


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
