"""Verified copies and repairs, from a pod's report to the Job and back."""

from sandbox.waiting import wait_for
from tests.support import fleet
from tests.support.checkpoints import tiny_llama
from tests.support.deployments import answer, client, jobs_created, pods
from tests.support.manifests import standin, standin_env

SPECULATION = '--speculative-config={"num_speculative_tokens":2}'


def test_a_replica_that_cannot_use_its_shards_gets_a_copy_that_is_repaired_when_damaged(
    cluster, kube, tmp_path
):
    bucket = cluster.bucket
    bucket.upload(tiny_llama(tmp_path), f"{kube.namespace}/llama")
    model, engine = {"draft": {"source": "store://llama"}}, {"args": [SPECULATION]}
    engine["env"] = standin_env(mismatch="the device lays the weights out differently")
    kube.apply(standin(source="store://llama", model=model, engine=engine))
    kube.wait_ready("sld", "chat")
    using = kube.wait_condition("sld", "chat", "UsingShards", "False", "Copy")
    assert "lays the weights out differently" in using["message"]
    copy, draft = (entry["uri"] for entry in kube.get("sld", "chat")["status"]["copies"])
    assert draft.startswith(copy.replace("/checkpoint", "/drafts/"))
    assert len(jobs_created(cluster, kube, "-checkpoint-")) == 2

    files = bucket.keys(copy.removeprefix(f"{bucket.uri}/"))
    (key,) = (file for file in files if file.endswith(".safetensors.compressed"))
    sound = bucket.read(key)
    bucket.write(key, sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    (name,) = (pod["metadata"]["name"] for pod in pods(kube))
    kube.run("delete", "pod", name, "--grace-period=1")
    wait_for(lambda: fleet.serving(kube) - {name}, "another replica", timeout=600, interval=0.5)
    assert bucket.read(key) == sound
    assert len(jobs_created(cluster, kube, "-checkpoint-")) == 3
    assert answer(client(kube))
