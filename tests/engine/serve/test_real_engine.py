"""Replicas on real vLLM. A start is slow, so several tests share each one."""

import json
import os
import signal
import tempfile
from pathlib import Path

import openai
import pytest

from sandbox.waiting import wait_for
from shardlift.artifact.manifest import parse_manifest
from shardlift.contract.layout import key_file_variable
from shardlift.contract.model import Degree, Source
from shardlift.contract.pod_state import LoaderState
from shardlift.contract.tasks import Adapter, Group
from tests.engine.serve.pools import PoolPod, model
from tests.engine.serve.replicas import (
    SMALL,
    Replica,
    accepted_share,
    greedy,
    preprocess,
    serve_task,
    status_of,
)
from tests.support.artifacts import flip_byte, write_copy
from tests.support.checkpoints import tiny_llama, tiny_lora
from tests.support.mounted_secrets import sync_secret
from tests.support.tiny_artifact import write_tiny_artifact

KEY = "sesame"
SCHEMA = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "green"]}, "ripe": {"type": "boolean"}},
    "required": ["colour", "ripe"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tiny_llama(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    folder = tiny_lora(tmp_path_factory.mktemp("adapter"), rank=32)
    return Adapter(name="tuned", source=Source(uri=str(folder)))


@pytest.fixture(scope="module")
def original(shared_replica):
    """The original checkpoint's answers, from the replica that fell back to its copy."""
    client = shared_replica.client
    return {
        "report": shared_replica.report(),
        "text": greedy(client),
        "tuned": greedy(client, "tuned"),
        "chats": [chat_in_parts(client, name) for name in ("model", "text")],
    }


def chat_in_parts(client, name):
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    answer = client.chat.completions.create(
        model=name, messages=messages, max_tokens=12, temperature=0
    )
    return answer.model, answer.choices[0].message.content


def test_an_adapter_that_is_named_like_a_part_of_a_chat_answers_only_to_its_name(original):
    (base_name, base_text), (adapter_name, adapter_text) = original["chats"]
    assert (base_name, adapter_name) == ("model", "text")
    assert base_text != adapter_text


def test_shards_that_do_not_fit_the_device_give_way_to_the_copy(original):
    report = original["report"]
    assert (report.weights, report.device) == ("Copy", "cpu")
    assert "down_proj was sliced for MarlinLinearMethod" in report.fallback
    assert original["text"].strip()


class TestFastStart:
    @pytest.fixture(scope="class")
    def replica(self, tmp_path_factory, adapter, engine_environment):
        """A replica at TP 2 whose loader and engine were each killed during its start."""
        folder = tmp_path_factory.mktemp("fast")
        task = serve_task(
            write_tiny_artifact(folder / "artifact"),
            degree=Degree(tensor=2),
            adapters=[adapter],
            caches=str(folder / "caches"),
            engine_args=(
                *SMALL,
                "--structured-outputs-config.disable_any_whitespace=true",
                "--structured-outputs-config.backend=xgrammar",
            ),
        )
        # With two ranks vLLM compiles a few C++ kernels even in eager mode, for most of a minute.
        environment = engine_environment | {"TORCH_COMPILE_DISABLE": "1"}
        environment["VLLM_API_KEY"] = f"{KEY}\n"  # as in a Secret made from a file
        environment[key_file_variable("VLLM_API_KEY")] = str(folder / "pod/secret/keys")
        environment["SHARDLIFT_POD_IP"] = "::1"
        with Replica(folder / "pod", task, environment) as replica:
            wait_for(lambda: "transfer" in replica.report().phases, "the shards to be streamed")
            wait_for(lambda: replica.workspace.read(LoaderState).cache_key, "a look for caches")
            wait_for(lambda: replica.workspace.read(LoaderState).adapters, "the adapter")
            replica.kill_engine()
            replica.kill_loader()
            replica.start_engine()
            wait_for(lambda: "Initializing model took" in replica.log(), "a model", timeout=600)
            assert (replica.probe("/ready"), replica.probe("/live")) == (503, 200)
            replica.start_loader()
            yield replica.wait_ready()

    def test_it_says_what_the_original_says(self, replica, original):
        assert greedy(replica.client) == original["text"]

    def test_an_adapter_has_its_own_name(self, replica, original):
        assert {each.id for each in replica.client.models.list()} == {"model", "tuned"}
        assert greedy(replica.client, "tuned") == original["tuned"] != original["text"]

    def test_output_follows_a_json_schema(self, replica):
        answer = replica.client.chat.completions.create(
            model="model",
            messages=[{"role": "user", "content": "An apple."}],
            response_format={"type": "json_schema", "json_schema": {"name": "a", "schema": SCHEMA}},
            max_tokens=60,
        )
        fruit, _ = json.JSONDecoder().raw_decode(answer.choices[0].message.content)
        assert fruit["colour"] in ("red", "green")
        assert isinstance(fruit["ripe"], bool)

    @pytest.mark.parametrize("path", ["/v1/completions", "/invocations", "/tokenize"])
    def test_the_key_guards_every_route(self, replica, path):
        body = {"model": "model", "prompt": "a"}
        statuses = [status_of(replica.url + path, body, key) for key in (None, "wrong", KEY)]
        assert statuses == [401, 401, 200]
        assert status_of(f"{replica.url}/metrics") == 200
        assert KEY not in replica.log()

    def test_keys_rotate_under_a_stream(self, replica):
        def admitted(text):
            sync_secret(replica.folder / "secret", keys=text)
            url = f"{replica.url}/v1/models"
            return [key for key in (None, KEY, "new") if status_of(url, key=key) == 200]

        chunks = replica.client.completions.create(
            model="model", prompt="a", max_tokens=100, stream=True, extra_body={"ignore_eos": True}
        )
        assert admitted(f"new\n{KEY}\n") == [KEY, "new"]
        assert admitted("new") == ["new"]
        assert admitted("") == []
        assert list(chunks)[-1].choices[0].finish_reason == "length"
        assert admitted(KEY) == [KEY]

    def test_it_listens_on_ipv6_when_the_pods_address_is_one(self, replica):
        assert status_of(f"http://[::1]:{replica.workspace.http_port}/v1/models", key=KEY) == 200

    def test_the_report_has_each_phase_and_the_buffer_is_given_back(self, replica):
        report = replica.report()
        assert (report.weights, report.device, report.problem) == ("Shards", "cpu", None)
        assert set(report.phases) >= {"imports", "engineInit", "weightLoad", "compile", "warmUp"}
        assert report.bytes_done == report.bytes_total > 0
        assert not list(replica.workspace.buffer.iterdir())

    def test_vllm_is_imported_once(self, replica):
        # A process that was forked, and not started anew, has its libraries where its parent has.
        places = []
        for pid in replica.engine_processes():
            with open(f"/proc/{pid}/maps") as maps:
                places += [line.split("-")[0] for line in maps if "libtorch_cpu" in line][:1]
        assert len(places) == 5  # the server, its fork server, the engine and two workers
        assert replica.report().workers == "Forked"
        assert len(set(places)) == 1

    def test_a_later_replica_gets_its_caches(self, replica, start):
        wait_for(lambda: "published the start-up caches" in replica.log(), "the publication")
        later = start(replica.task)
        wait_for(lambda: list(later.workspace.scratch.glob("caches-*/vllm/modelinfos/*Llama*")))

    def test_a_dead_worker_ends_the_container(self, replica):
        os.kill(replica.engine_processes()[-1], signal.SIGKILL)
        assert replica.wait_failure().reason == "EngineCrashed"


def test_a_damaged_shard_is_not_served_until_it_is_repaired(start, artifact, original):
    flip_byte(artifact / "tp1/rank-00000.safetensors", 500_000)
    replica = start(serve_task(artifact))
    wait_for(lambda: "Initializing model took" in replica.log(), "a model", timeout=600)
    problem = replica.report().problem
    assert (problem.reason, replica.probe("/ready")) == ("DamagedShard", 503)
    assert "rank-00000.safetensors" in problem.message
    flip_byte(artifact / "tp1/rank-00000.safetensors", 500_000)
    assert greedy(replica.wait_ready().client) == original["text"]


def test_a_pools_engines_say_the_same_and_take_adapters_as_they_run(
    artifact, adapter, original, engine_environment, tmp_path
):
    plain = model("a", artifact, lora_rank=32)
    other = model("b", write_tiny_artifact(tmp_path / "other", seed=1, degrees=[1]))
    with (
        tempfile.TemporaryDirectory() as folder,  # a short path
        PoolPod(Path(folder), engine_environment) as pod,
    ):

        def says(name, adapter=None):
            return pod.ask(name, adapter, tokens=12)

        pod.wait_ready()
        assert (pod.serve(plain), says("a")) == ("Warm", original["text"])
        assert pod.serve(other) == "Warm"
        assert says("b") != original["text"]
        at = pod.claim(plain)
        assert (pod.wait_serving(at), says("a")) == ("Parked", original["text"])

        processes = pod.groups()
        pod.assign(plain.model_copy(update={"adapters": (adapter,)}), "r1", at)
        wait_for(lambda: pod.presence().names == ("a", "tuned"), "the adapter")
        assert says("a", "tuned") == original["tuned"]
        pod.assign(plain, "r1", at)
        wait_for(lambda: pod.presence().names == ("a",), "the adapter to go")
        assert (says("a"), pod.groups()) == (original["text"], processes)


def test_a_copy_and_a_draft_model_stream_to_vllms_own_loading(start, original, tmp_path):
    write_copy(tiny_llama(tmp_path / "target", files=3), tmp_path / "artifact")
    write_copy(tiny_llama(tmp_path / "draft"), tmp_path / "drafts")
    drafting = '--speculative-config={"method":"draft_model","num_speculative_tokens":2}'
    task = serve_task(
        tmp_path / "artifact",
        sliced=False,
        draft=str(tmp_path / "drafts"),
        engine_args=(*SMALL, "--dtype=float32", drafting),
    )
    replica = start(task).wait_ready()
    assert greedy(replica.client) == original["text"]
    assert replica.report().weights == "Copy"
    assert not list(replica.workspace.scratch.rglob("*.safetensors"))
    # The draft has the target's weights, so it guesses right only if it was loaded right.
    assert accepted_share(replica.url) > 0.9


@pytest.mark.slow
def test_the_ordinary_start_says_the_same_and_drains(start, artifact, original):
    replica = start(serve_task(artifact, fast_start=False)).wait_ready()
    assert greedy(replica.client) == original["text"]
    assert (replica.report().device, replica.report().workers) == ("cpu", "Spawned")
    chunks = replica.client.completions.create(
        model="model", prompt="a", max_tokens=400, stream=True
    )
    next(chunks)
    replica.signal_engine(signal.SIGTERM)
    assert list(chunks)[-1].choices[0].finish_reason == "length"
    assert replica.engine.wait(120) == 0
    with pytest.raises(openai.APIConnectionError):
        greedy(replica.client)


def test_two_stages_in_two_pods_say_the_same(
    start, checkpoint, original, engine_environment, tmp_path
):
    options = ("--tp-degree=1", "--pp-degree=2", "--dtype=float32")
    artifact = preprocess(checkpoint, tmp_path / "stages", engine_environment, *options)
    task = serve_task(
        artifact,
        degree=Degree(pipeline=2),
        group=Group(nodes=2, leader_host="localhost"),
        # vLLM's CPU back end runs stages only with Dynamo.
        engine_args=(*SMALL[1:], "-cc.mode=2", "-cc.backend=eager"),
    )
    pods = [start(task, SHARDLIFT_NODE_INDEX=n, SHARDLIFT_POD_IP="127.0.0.1") for n in "01"]
    assert greedy(pods[0].wait_ready().client) == original["text"]
    manifest = parse_manifest((artifact / "tp1-pp2/manifest.json").read_bytes())
    for stage, pod in enumerate(pods):
        assert (
            pod.wait_ready().report().bytes_total
            == manifest.file(manifest.shard(stage, 0).path).size
        )
