"""From `kubectl apply` to an answer, with real vLLM."""

import json
from pathlib import Path

import numpy as np
import pytest

from sandbox import chart
from sandbox.emulators import AZURE_KEY, running_azurite
from sandbox.kubectl import condition
from sandbox.paths import CHAT_MODEL
from shardlift.artifact.header import write_header
from shardlift.transfer.factory import open_location
from shardlift_operator.controller.render.objects import to_seconds
from tests.cluster.conftest import VALUES
from tests.support.checkpoints import LLAMA, llama_shapes, tiny_llama, write_config_and_tokenizer
from tests.support.deployments import client, confine_to_its_prefix, jobs_created, pods, secret
from tests.support.greedy_tokens import PROMPTS
from tests.support.hub import serve_hub
from tests.support.manifests import model_deployment, standin
from tests.support.slicing import greedy_tokens

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_llama(tmp_path_factory.mktemp("tiny"), files=2)


@pytest.fixture(scope="module")
def stock_tokens(engine_environment, chat_model, tiny, cluster, tmp_path_factory):
    cases = {
        "chat": {"model": chat_model, "dtype": "float32"},
        "tiny": {"model": tiny, "dtype": "float32", "tensor_parallel_size": 2},
    }
    environment = engine_environment | {"TORCH_COMPILE_DISABLE": "1"}  # as in the cluster
    return greedy_tokens(environment, cases, tmp_path_factory.mktemp("stock"))


def served_tokens(made, model):
    options = {"ignore_eos": True, "return_token_ids": True}
    done = made.completions.create(
        model=model, prompt=PROMPTS, max_tokens=12, temperature=0, extra_body=options
    )
    return [choice.token_ids for choice in done.choices]


def test_a_hub_model_is_sliced_streamed_and_served(cluster, kube, chat_model, stock_tokens):
    confine_to_its_prefix(cluster, kube)
    kube.run("create", "service", "clusterip", "vllm", "--tcp=80")  # would inject VLLM_PORT
    with serve_hub({CHAT_MODEL: chat_model}, host=cluster.address) as hub:
        kube.run("create", "secret", "generic", "hub", f"--from-literal=HF_ENDPOINT={hub.endpoint}")
        model = {"secretRef": {"name": "hub"}, "dtype": "float32"}
        kube.apply(model_deployment("chat", f"hf://{CHAT_MODEL}", model=model))
        kube.wait_ready("sld", "chat")
    kube.run("wait", "--for=condition=Ready", "sld/chat", "--timeout=0")

    made = client(kube)
    assert served_tokens(made, "chat") == stock_tokens["chat"]
    greedy = {"model": "chat", "max_tokens": 10, "temperature": 0}
    reply = made.chat.completions.create(messages=QUESTION, **greedy).choices[0].message.content
    assert "Paris" in reply
    chunks = list(made.chat.completions.create(messages=QUESTION, stream=True, **greedy))
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == reply
    text = made.completions.create(prompt="One, two,", **greedy).choices[0].text
    chunks = list(made.completions.create(prompt="One, two,", stream=True, **greedy))
    assert len(chunks) > 1
    assert "".join(chunk.choices[0].text for chunk in chunks) == text

    found = kube.wait("sld", "chat", lambda sld: sld["status"]["lastStart"])
    phases = found["status"]["lastStart"]["phases"]
    assert {"scheduling", "init", "transfer", "imports", "weightLoad", "warmUp"} <= set(phases)
    assert condition(found, "UsingShards")["status"] == "True"
    assert condition(found, "UsingGpu")["reason"] == "ComputingOnCpu"
    assert kube.run("get", "sld", "--no-headers").split()[:5] == [
        "chat",
        "True",
        "Serving",
        "1",
        "1",
    ]
    reasons = {event["reason"] for event in kube.events("chat")}
    assert {"Resolved", "Preprocessing", "ShardsReady", "Ready"} <= reasons

    (pod,) = pods(kube)
    (loader,), (engine,) = pod["spec"]["initContainers"], pod["spec"]["containers"]
    assert loader["restartPolicy"] == "Always"
    assert engine["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert "AWS_" not in kube.run("exec", pod["metadata"]["name"], "-c", "engine", "--", "env")
    key = found["status"]["artifacts"][0]["uri"].removeprefix(f"{cluster.bucket.uri}/")
    stored = cluster.bucket.store.client.head_object(
        Bucket=cluster.bucket.name, Key=f"{key}/manifest.json"
    )
    assert int(stored["LastModified"].timestamp()) <= to_seconds(
        pod["metadata"]["creationTimestamp"]
    )


def test_two_ranks_answer_as_the_checkpoint_does(cluster, kube, tiny, stock_tokens):
    name, source = "llama-3.1-8b", cluster.bucket.upload(tiny, f"uploads/{kube.namespace}") + "/"
    spec = {"parallelism": {"tensor": 2}, "model": {"dtype": "float32"}}
    kube.apply(model_deployment(name, source, **spec))
    first = kube.wait_ready("sld", name)
    assert served_tokens(client(kube, name), name) == stock_tokens["tiny"]

    # A second deployment of the model finds the shards, even with the first one gone.
    kube.delete("sld", name)
    kube.apply(model_deployment("again", source, pod={"nodeSelector": {"no": "where"}}, **spec))
    kube.wait_condition("sld", "again", "ShardsReady")
    assert kube.get("sld", "again")["status"]["artifacts"] == first["status"]["artifacts"]
    assert len(jobs_created(cluster, kube, "-tp2-")) == 1


def write_large_llama(folder):
    config = LLAMA | {
        "hidden_size": 4096,
        "intermediate_size": 11008,
        "num_attention_heads": 32,
        "num_key_value_heads": 32,
        "head_dim": 128,
        "num_hidden_layers": 10,
        "torch_dtype": "bfloat16",
    }
    write_config_and_tokenizer(folder, config)
    shapes = llama_shapes(config)
    pattern = np.random.default_rng(0).integers(0x3000, 0x3F00, 4096 * 11008, dtype=np.uint16)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(write_header([(name, "BF16", shape) for name, shape in shapes.items()], {}))
        for shape in shapes.values():
            file.write(pattern[: np.prod(shape)].data)


@pytest.mark.slow
def test_a_4_gb_rank_goes_through_a_pod_with_2_gib_and_no_disk(cluster, kube, pvc, tmp_path):
    write_large_llama(tmp_path)
    try:
        limits = {"resources": {"limits": {"memory": "1536Mi"}}}
        nowhere = {"nodeSelector": {"no": "where"}}
        kube.apply(standin(source=pvc(tmp_path), preprocess=limits, pod=nowhere))
        kube.wait_condition("sld", "chat", "Ready", "False", "Preprocessing")
        (job,) = kube.list("jobs", "shardlift.dev/role=preprocess")
        template = job["spec"]["template"]["spec"]
        containers = template["initContainers"] + template["containers"]
        assert [each["resources"]["limits"]["memory"] for each in containers] == ["1536Mi", "512Mi"]
        assert containers[1]["resources"]["requests"]["ephemeral-storage"] == "256Mi"

        def ended(sld):
            return condition(sld, "Ready")["reason"] != "Preprocessing"

        found = kube.wait("sld", "chat", ended, timeout=600)
        assert condition(found, "ShardsReady")["status"] == "True"
        key = found["status"]["artifacts"][0]["uri"].removeprefix(f"{cluster.bucket.uri}/")
        files = json.loads(cluster.bucket.read(f"{key}/manifest.json"))["files"]
        assert max(file["size"] for file in files) > 4e9
        started = [event for event in kube.events() if event["reason"] == "SuccessfulCreate"]
        assert (
            len([e for e in started if e["involvedObject"]["uid"] == job["metadata"]["uid"]]) == 1
        )
    finally:
        (tmp_path / "model.safetensors").unlink()
        cluster.bucket.delete(kube.namespace)


@pytest.fixture
def azure_store(cluster, kube, own_release, tmp_path, monkeypatch):
    """Makes a container in Azurite the operator's store, and yields its location."""
    with running_azurite(tmp_path, host=cluster.address) as azurite:
        key = secret("azure", AZURE_STORAGE_ACCOUNT_KEY=AZURE_KEY)
        cluster.kubectl(chart.OPERATOR_NAMESPACE).apply(key)
        kube.apply(key)
        store = {"uri": azurite.make_bucket(), "endpoint": azurite.endpoint, "secretName": "azure"}
        chart.install_chart(cluster, VALUES | {"store": store})
        for name, value in azurite.environment.items():
            monkeypatch.setenv(name, value)
        yield open_location(store["uri"])


@pytest.mark.slow
def test_a_model_is_served_from_azure_and_then_from_the_node_cache(
    kube, azure_store, chat_model, stock_tokens, pvc, tmp_path_factory
):
    for file in filter(Path.is_file, chat_model.iterdir()):
        azure_store.upload(file, f"uploads/{file.name}")
    cache = tmp_path_factory.mktemp("node-cache")
    volume = {"claimName": pvc(cache).removeprefix("pvc://")}
    cache.chmod(0o777)
    spec = {
        "model": {"dtype": "float32"},
        "pod": {"volumes": [{"name": "fast", "persistentVolumeClaim": volume}]},
        "loader": {"cache": {"volume": "fast", "size": "1Gi"}},
    }
    kube.apply(model_deployment("chat", f"{azure_store.uri}/uploads", **spec))
    kube.wait_ready("sld", "chat")
    assert served_tokens(client(kube), "chat") == stock_tokens["chat"]
    status = kube.wait("sld", "chat", lambda sld: sld["status"]["lastStart"])["status"]
    assert status["artifacts"][0]["uri"].startswith(f"{azure_store.uri}/{kube.namespace}/")
    first = status["lastStart"]
    assert first["bytesFromCache"] < 1e7 < 5e8 < first["bytesFromStore"]  # the header is read twice

    kube.run("delete", "pod", first["pod"], "--grace-period=1")
    found = kube.wait("sld", "chat", lambda sld: sld["status"]["lastStart"]["pod"] != first["pod"])
    assert served_tokens(client(kube), "chat") == stock_tokens["chat"]
    second = found["status"]["lastStart"]
    assert second["bytesFromStore"] == 0
    assert second["bytesFromCache"] >= first["bytesFromStore"]
    assert condition(found, "UsingNodeCache")["status"] == "True"
