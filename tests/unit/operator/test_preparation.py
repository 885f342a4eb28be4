"""From a new spec to shards in the store."""

import pytest

from shardlift.contract.model import Degree
from shardlift.contract.reports import Problem
from shardlift_operator.api.pods import to_bytes
from shardlift_operator.controller.plan.deployment.observed import Node
from tests.support.world import FACTS, World, task_of


def test_no_gpu_is_asked_for_until_the_manifest_is_in_the_store():
    world = World().inspect()
    world.end_job(world.one("Job", "preprocess"))
    assert (world.reason, world.all("Deployment")) == ("Preprocessing", [])
    assert world.slice().one("Deployment")["spec"]["replicas"] == 1
    assert world.all("Job") == []


def test_each_missing_degree_gets_one_job_and_serving_waits_only_for_its_own():
    world = World(
        parallelism={"tensor": 2}, preprocess={"tensorParallelDegrees": [1, 2, 4]}
    ).inspect()
    assert len(world.all("Job", "preprocess")) == 3
    world.stored.add(world.resolved().folders[0])
    world.reconcile().run_pods()
    assert [entry.state for entry in world.status.artifacts] == ["Ready", "Slicing", "Slicing"]
    assert (world.reason, len(world.all("Job"))) == ("Ready", 2)


@pytest.mark.parametrize(
    ("change", "shared"),
    [
        ({"model": {"maxLength": 512, "servedName": "other"}}, True),
        ({"engine": {"args": ["--max-num-seqs=4"]}, "scaling": {"minReplicas": 3}}, True),
        ({"model": {"dtype": "float16"}}, False),
        ({"engine": {"image": "vllm:2"}}, False),
        ({"engine": {"args": ["--enable-expert-parallel"]}}, False),
    ],
)
def test_shards_are_shared_unless_a_setting_changes_tensors(change, shared):
    first, second = (World(**spec).inspect().resolved().artifact for spec in ({}, change))
    assert first.startswith("s3://models/team/tiny-")
    assert (first == second) == shared


def test_a_failed_inspection_is_retried_without_the_stall_flickering():
    world = World().reconcile().fail_job("inspect", "ModelNotFound")
    first = world.one("Job")["metadata"]["uid"]
    world.now += 11
    assert world.reconcile().one("Job")["metadata"]["uid"] != first
    assert world.status.is_true("Stalled")
    assert world.settle().reason == "Ready"
    assert [event.reason for event in world.events if event.warning] == ["ModelNotFound"]


def test_a_failed_slicing_stays_failed_until_its_job_is_deleted():
    world = World().inspect().fail_job("preprocess", "BrokenCheckpoint")
    world.now += 86400
    assert "kubectl delete job -n team" in world.reconcile().status.condition("Stalled").message
    world.remove(world.one("Job"))
    assert world.reconcile().reason == "Preprocessing"


def test_a_slicing_that_the_store_refused_is_tried_again():
    world = World().inspect().fail_job("preprocess", "AccessDenied")
    assert world.reason == "AccessDenied"
    world.now += 61
    assert world.reconcile().reason == "Preprocessing"


def test_a_ready_made_artifact_is_resharded_only_for_a_degree_that_it_lacks():
    world = World(source="store://made")
    world.facts = FACTS.model_copy(update={"ready_degrees": (Degree(),)})
    assert world.inspect().status.artifacts[0].uri == "s3://models/team/made/tp1"
    assert world.all("Job") == []
    assert "-tp4-" in world.change(parallelism={"tensor": 4}).one("Job")["metadata"]["name"]


def test_an_unreachable_store_stalls_a_new_deployment_but_not_one_that_serves():
    outage = Problem(reason="StoreUnreachable", message="no connection")
    new, old = World(), World().settle()
    new.store_problem = old.store_problem = outage
    assert (new.inspect().reason, new.all("Job")) == ("StoreUnreachable", [])
    assert old.reconcile().reason == "Ready"
    assert old.status.condition("ShardsReady").reason == "StoreUnreachable"


def test_gpu_memory_comes_from_the_labels_of_the_nodes_that_a_pod_may_use():
    def node(pool, mebibytes):
        return Node({"pool": pool, "nvidia.com/gpu.memory": mebibytes}, {"nvidia.com/gpu": 4})

    world = World(pod={"nodeSelector": {"pool": "small"}})
    world.nodes = (node("small", "8192"), node("large", "81920"))
    assert (world.inspect().reason, world.all("Job")) == ("DoesNotFit", [])
    world.change(pod={"nodeSelector": {"pool": "large"}})
    assert world.status.is_true("MemoryFits")


def test_a_gate_on_a_model_that_generates_nothing_is_refused_before_a_gpu_is_asked_for():
    gate = {"tasks": ["t"], "thresholds": [{"task": "t", "metric": "acc", "min": 0.5}]}
    world = World(model={"task": "Rerank"}, rollout={"gate": gate}).slice()
    assert (world.reason, world.all("Deployment")) == ("WrongModelTask", [])


def test_a_moved_branch_is_picked_up_only_on_request():
    world = World().settle()
    revision = world.status.revision
    world.facts = FACTS.model_copy(update={"identity": "content-2"})
    assert world.change(scaling={"minReplicas": 2}).settle().status.revision == revision
    world.resource["metadata"]["annotations"] = {"shardlift.dev/refresh": "now"}
    assert world.settle().status.revision != revision


def test_jobs_compress_by_default_and_turning_that_off_replaces_nothing():
    def compresses(**spec):
        return task_of(World(**spec).inspect().one("Job", "preprocess"))["compress"]

    assert (compresses(), compresses(preprocess={"compress": False})) == (True, False)
    default, plain = World().settle(), World(preprocess={"compress": False}).settle()
    assert plain.status.revision == default.status.revision
    assert plain.status.artifacts == default.status.artifacts


def disk_and_limit(world):
    job = world.one("Job", "preprocess")
    (container,) = job["spec"]["template"]["spec"]["containers"]
    disk = to_bytes(container["resources"]["requests"]["ephemeral-storage"])
    return disk, task_of(job)["scratchBytes"]


def world_with(spec=None, **facts):
    world = World(**spec or {})
    sizes = {"weight_bytes": 141 << 30, "source_bytes": 141 << 30}
    world.facts = FACTS.model_copy(update=sizes | facts)
    return world.inspect()


def test_a_job_asks_for_little_disk_whatever_the_size_of_its_safetensors():
    assert disk_and_limit(world_with()) == (256 << 20, 128 << 20)


def test_a_job_asks_for_the_disk_that_another_format_needs():
    disk, limit = disk_and_limit(world_with(staging_bytes=150 << 30))
    assert 150 << 30 < limit < disk <= 151 << 30


def test_a_job_that_needs_more_disk_gets_it_until_any_model_would_fit():
    world, asked = world_with(), []
    while (needs := disk_and_limit(world))[1] is not None:
        asked.append(needs[0])
        world.fail_job("preprocess", "ScratchNeeded").reconcile()
        assert (world.reason, world.status.is_true("Stalled")) == ("Preprocessing", False)
    assert asked == sorted(set(asked)) and len(asked) <= 6
    assert needs[0] > 2 * 141 << 30
    assert world.settle().reason == "Ready"


def test_a_users_own_scratch_is_neither_held_to_a_limit_nor_raised():
    assert disk_and_limit(world_with({"preprocess": {"scratch": "5Gi"}})) == (5 << 30, None)
