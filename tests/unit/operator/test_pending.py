"""The advice for a pod that does not start names the fields that apply to that pod."""

import pytest

from shardlift_operator.controller.plan.diagnose import job_state, refusal_problem
from tests.support.world import World


def unschedulable(world, owner, detail):
    pod = world.add_pod(owner, "unschedulable")
    pod["status"]["conditions"][0]["message"] = f"0/2 nodes are available: 2 {detail}."
    return world.reconcile().status.condition("Ready").message


@pytest.mark.parametrize("step", [World.reconcile, World.inspect])
def test_a_job_is_not_sent_to_the_selector_that_it_ignores(step):
    world = step(World())
    message = unschedulable(world, world.one("Job"), "Insufficient memory")
    assert "preprocess.nodeSelector" in message
    assert "pod.nodeSelector" not in message
    assert "scratchClassName" not in message


def test_a_job_that_finds_too_little_disk_is_offered_a_storage_class():
    world = World().inspect()
    message = unschedulable(world, world.one("Job"), "Insufficient ephemeral-storage")
    assert "set preprocess.scratchClassName" in message


def test_a_quota_that_demands_limits_is_not_met_by_asking_for_less():
    problem = refusal_problem("failed quota: budget: must specify limits.cpu for: engine,loader")
    assert "loader.resources" in problem.message
    assert "ask for less" not in problem.message


def test_a_jobs_pod_whose_volume_is_missing_says_so_until_it_is_mounted():
    world, said = World().inspect(), 'configmap "words" not found'
    job = world.one("Job")
    sandbox = {"type": "PodReadyToStartContainers", "status": "False"}
    world.add_pod(job)["status"] = {"phase": "Pending", "conditions": [sandbox]}
    problem = job_state(job, world.objects, said).problem
    assert (problem.reason, said in problem.message) == ("MountFailed", True)
    sandbox["status"] = "True"
    assert job_state(job, world.objects, said).problem is None
