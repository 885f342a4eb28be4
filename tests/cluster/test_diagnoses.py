"""The status names each way in which a replica fails, and clears once the cause is fixed."""

import pytest

from sandbox import images
from sandbox.kubectl import condition
from sandbox.waiting import wait_for
from tests.support.deployments import answer, asking_throughout, client, pods, quota
from tests.support.manifests import merged, standin, standin_env

NO_GPU = {"gpu": {"enabled": False}}


def expect(kube, name, reason, *words, kind="Ready", status="False"):
    message = kube.wait_condition("sld", name, kind, status, reason)["message"]
    for word in words:
        assert word in message


def test_a_replica_that_cannot_run_says_why_until_it_is_fixed(kube, standin_source):
    memory = {"limits": {"memory": "400Mi"}}
    broken = {
        "image": {"engine": {"image": "localhost/absent:1"}},
        "crash": {"engine": {"env": standin_env(fail="crash")}},
        "gpu-oom": {"engine": {"env": standin_env(fail="gpu-oom")}},
        "host-oom": {"engine": {"env": standin_env(fail="host-oom"), "resources": memory}},
        "node": {"pod": {"nodeSelector": {"disk": "punchcards"}}},
        "secret": {"engine": {"apiKeySecretRef": {"name": "key", "key": "value"}}},
    }
    kube.apply(*(standin(name, **merged(spec, NO_GPU)) for name, spec in broken.items()))

    stalled = {"kind": "Stalled", "status": "True"}
    expect(kube, "image", "ImagePullFailed", "localhost/absent:1", "imagePullSecrets", **stalled)
    expect(kube, "crash", "EngineCrashed", "RuntimeError", **stalled)
    expect(kube, "gpu-oom", "GpuOutOfMemory", **stalled)
    expect(kube, "host-oom", "OutOfMemory", "engine.resources", **stalled)
    expect(kube, "node", "Unschedulable", "node affinity/selector", "pod.nodeSelector")
    expect(kube, "secret", "SecretMissing", '"key" not found', **stalled)

    kube.run("create", "secret", "generic", "key", "--from-literal=value=sesame")
    kube.apply(*(standin(name, **NO_GPU) for name in broken if name != "secret"))
    for name in broken:
        kube.wait_condition("sld", name, "Ready")
        assert condition(kube.get("sld", name), "Stalled")["status"] == "False"


def test_an_evicted_replica_is_reported_and_cleared_away(kube, standin_source):
    disk = {"limits": {"ephemeral-storage": "1Ki"}}
    kube.apply(standin(engine={"env": standin_env(start_seconds=3600), "resources": disk}))
    expect(kube, "chat", "Evicted", "engine.resources", kind="Stalled", status="True")
    wait_for(
        lambda: all(pod["status"]["phase"] != "Failed" for pod in kube.list("pods")),
        "evicted pods to go",
    )


def test_a_quota_is_named_for_jobs_and_for_replicas(kube, standin_source):
    kube.apply(quota(pods="0", **{"requests.nvidia.com/gpu": "0"}))
    kube.wait("quota", "budget", lambda found: found["status"]["used"])
    kube.apply(standin())
    expect(kube, "chat", "QuotaExceeded", "pods=0", "ResourceQuota")
    kube.apply(quota(**{"requests.nvidia.com/gpu": "0"}))
    kube.wait("sld", "chat", lambda sld: "nvidia.com/gpu" in condition(sld, "Stalled")["message"])
    kube.delete("quota", "budget")
    kube.wait_condition("sld", "chat", "Ready")


def test_a_flipped_byte_is_never_served(cluster, kube, standin_source):
    key = f"{kube.namespace}/tiny/tp1/rank-00000.safetensors"
    sound = cluster.bucket.read(key)
    cluster.bucket.write(key, sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    kube.apply(standin())
    stall = kube.wait_condition("sld", "chat", "Stalled")
    assert stall["reason"] == "DamagedShard"
    assert "rank-00000.safetensors" in stall["message"]
    assert kube.get("sld", "chat")["status"]["readyReplicas"] == 0
    cluster.bucket.write(key, sound)
    kube.wait_condition("sld", "chat", "Ready")


@pytest.fixture
def one_gpu(cluster):
    nodes = cluster.kubectl("default")

    def advertise(count):
        devices = {"example.com/gpu": count}
        nodes.patch(
            "node", "node1", {"status": {"capacity": devices, "allocatable": devices}}, "status"
        )

    advertise("1")
    yield {"resource": "example.com/gpu"}
    advertise(None)


def test_too_few_gpus_are_counted_and_the_ways_out_named(one_gpu, kube, standin_source):
    def spec(word, replicas=1, **rollout):
        engine, scaling = {"env": standin_env(word=word)}, {"minReplicas": replicas}
        return standin(gpu=one_gpu, engine=engine, scaling=scaling, rollout=rollout)

    kube.apply(spec("old", replicas=3))
    kube.wait_ready("sld", "chat")
    made = client(kube)
    counted = "need 3 example.com/gpu; 1 exist"
    kube.wait("sld", "chat", lambda sld: counted in condition(sld, "Degraded")["message"])
    expect(kube, "chat", "InsufficientGpus", "gpu.fraction", kind="Degraded", status="True")

    with asking_throughout(made) as answers:
        kube.apply(spec("old"))
        wait_for(lambda: len(pods(kube)) == 1, "the spare pods to go")
        kube.apply(spec("new"))
        expect(kube, "chat", "InsufficientGpus", "rollout.maxSurge: 0")
        assert condition(kube.get("sld", "chat"), "Available")["status"] == "True"
    assert set(answers) == {"old"}

    kube.apply(spec("new", maxSurge=0))
    kube.wait_ready("sld", "chat")
    assert answer(client(kube)) == "new"


def test_a_spec_that_never_gets_ready_leaves_the_old_pods_serving(kube, standin_source):
    kube.apply(standin(engine={"env": standin_env(word="old")}))
    kube.wait_ready("sld", "chat")
    with asking_throughout(client(kube)) as answers:
        kube.apply(standin(source="store://typo"))
        kube.wait_condition("sld", "chat", "Stalled")
        kube.apply(
            standin(engine={"image": images.STANDIN_ENGINE, "env": standin_env(fail="crash")})
        )
        expect(kube, "chat", "EngineCrashed")
    assert set(answers) == {"old"}
