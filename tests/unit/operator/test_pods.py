"""What is rendered into pods."""

import json

import pytest

from shardlift_operator.api.pods import to_bytes
from shardlift_operator.api.settings import Settings
from tests.support.manifests import merged
from tests.support.world import FACTS, SETTINGS, World, task_of

ADAPTER = {"name": "pirate", "source": "hf://acme/pirate"}


def containers(workload):
    spec = workload["spec"]["template"]["spec"]
    return {each["name"]: each for each in spec["initContainers"] + spec["containers"]}


def values(container):
    return {variable["name"]: variable.get("value") for variable in container["env"]}


def mounts(container):
    return {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}


def test_the_engines_image_gets_no_credentials_and_no_shared_home():
    world = World(model={"secretRef": {"name": "hub"}, "adapters": [ADAPTER]}).inspect()
    found = containers(world.one("Job")) | containers(world.slice().one("Deployment"))
    for theirs, ours in (("slicer", "preprocess"), ("engine", "loader")):
        assert found[theirs]["envFrom"] == []
        assert not any("secrets" in path for path in mounts(found[theirs]))
        secrets = {each["secretRef"]["name"] for each in found[ours]["envFrom"]}
        assert secrets == {"shardlift-store", "hub"}
        assert mounts(found[theirs])["/tmp"] != mounts(found[ours])["/tmp"]


def test_users_text_reaches_pods_only_as_data():
    hostile = "$(AWS_SECRET_ACCESS_KEY); rm -rf /"
    world = World(source=f"s3://bucket/{hostile}", engine={"args": [f"--chat-template={hostile}"]})
    for container in containers(world.slice().one("Deployment")).values():
        assert "rm -rf" not in " ".join(container["command"])
        task = values(container)["SHARDLIFT_TASK"]
        assert "$(" not in task.replace("$$", "")
        assert json.loads(task.replace("$$", "$"))["engineArgs"] == [f"--chat-template={hostile}"]


def test_a_pod_that_is_deleted_at_once_still_handles_its_sigterm():
    world = World(scaling={"minReplicas": 0}).slice()
    for workload in world.all("Deployment"):
        for container in containers(workload).values():
            assert "SigCgt" in container["lifecycle"]["preStop"]["exec"]["command"][-1]


def test_users_labels_cannot_join_another_deployments_service():
    world = World(pod={"labels": {"shardlift.dev/deployment": "victim", "team": "a"}}).slice()
    labels = world.one("Deployment")["spec"]["template"]["metadata"]["labels"]
    assert (labels["shardlift.dev/deployment"], labels["team"]) == ("chat", "a")


def test_gpus_are_spread_over_the_nodes_with_shared_memory_for_nccl():
    world = World(parallelism={"tensor": 4, "pipeline": 2, "context": 2, "nodes": 4}).slice()
    group = world.one("StatefulSet")
    engine = containers(group)["engine"]
    assert (group["spec"]["replicas"], engine["resources"]["limits"]) == (
        4,
        {"nvidia.com/gpu": "4"},
    )
    volumes = {volume["name"]: volume for volume in group["spec"]["template"]["spec"]["volumes"]}
    assert volumes[mounts(engine)["/dev/shm"]]["emptyDir"] == {"medium": "Memory"}


def test_only_a_groups_own_pods_reach_rays_ports():
    policy = World(parallelism={"tensor": 2, "nodes": 2}).slice().one("NetworkPolicy")["spec"]
    inside, outside = policy["ingress"]
    assert inside == {"from": [{"podSelector": policy["podSelector"]}]}
    assert [port["port"] for port in outside["ports"]] == [8000, 8001, 8002]


def test_a_claim_is_mounted_in_replicas_only_where_they_may_need_it():
    def claims(**spec):
        world = World(source="pvc://weights/llama", **spec).slice()
        return [
            path
            for path in mounts(containers(world.one("Deployment"))["engine"])
            if "claims" in path
        ]

    assert claims() == []
    assert claims(preprocess={"enabled": False}) == ["/shardlift/claims/weights"]


def test_a_limit_alone_replaces_our_request_too():
    world = World(
        engine={"resources": {"limits": {"memory": "1Gi"}}}, gpu={"enabled": False}
    ).slice()
    resources = containers(world.one("Deployment"))["engine"]["resources"]
    assert resources == {
        "requests": {"cpu": "1", "ephemeral-storage": "1Gi"},
        "limits": {"memory": "1Gi"},
    }


@pytest.mark.parametrize(
    ("gigabytes", "parallelism", "cpu", "memory"),
    [
        (0.25, {}, "250m", "4352Mi"),
        (16, {}, "1", "10Gi"),
        (4, {"tensor": 2}, "1500m", "10Gi"),
        (140, {"tensor": 8}, "8", "66Gi"),
        (16, {"tensor": 8, "nodes": 2}, "3", "18Gi"),
    ],
)
def test_requests_grow_with_the_pods_gpus_and_weights(gigabytes, parallelism, cpu, memory):
    world = World(parallelism=parallelism)
    world.facts = FACTS.model_copy(update={"weight_bytes": int(gigabytes * 2**30)})
    pod = world.slice().run_pods().all("Pod")[0]
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    assert (requests["cpu"], requests["memory"]) == (cpu, memory)
    assert task_of(pod)["memoryBytes"] == to_bytes(memory)


@pytest.mark.parametrize(
    "resources",
    [
        {"requests": {"memory": "3Gi"}},
        {"limits": {"memory": "3Gi"}},
        {"requests": {"memory": "3Gi"}, "limits": {"memory": "9Gi"}},
    ],
)
def test_the_engine_is_told_the_memory_that_its_user_chose(resources):
    world = World(engine={"resources": resources}).slice()
    assert task_of(world.one("Deployment"))["memoryBytes"] == 3 << 30


def test_the_stores_authority_reaches_the_loader_as_a_file():
    world = World()
    world.settings = Settings.model_validate(merged(SETTINGS.to_json(), {"store": {"ca": "PEM"}}))
    deployment = world.slice().one("Deployment")
    loader = containers(deployment)["loader"]
    assert values(loader)["SHARDLIFT_S3_CA_BUNDLE"].rpartition("/")[0] in mounts(loader)
    assert "PEM" in deployment["spec"]["template"]["metadata"]["annotations"].values()
