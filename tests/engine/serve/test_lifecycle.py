"""Starts, stops and faults, on the stand-in engine."""

import http.client
import json
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.waiting import wait_for
from shardlift.contract.layout import key_file_variable
from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.contract.tasks import Group
from tests.engine.serve.replicas import digest_of, greedy, serve_task, status_of, streams_read
from tests.support.artifacts import flip_byte, write_copy
from tests.support.checkpoints import tiny_llama
from tests.support.mounted_secrets import sync_secret

FIRST = "rank-00000.safetensors"


def stream(replica, tokens):
    chunks = replica.client.completions.create(
        model="model", prompt="a", max_tokens=tokens, stream=True
    )
    return [chunk.choices[0].finish_reason for chunk in chunks]


def wait_for_requests(replica, running, waiting=0):
    def arrived():
        connection = http.client.HTTPConnection("127.0.0.1", replica.workspace.http_port)
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
        counts = [line.split()[-1] for line in lines if line.startswith("vllm:num_requests")]
        return counts == [f"{running}.0", f"{waiting}.0"]

    wait_for(arrived, "the requests to reach the engine")


def ranks_read(pod):
    """Waits until a pod has read its ranks, and returns their streams' names.

    Unlike vLLM's, the stand-in's leader is ready before its members have loaded.
    """
    return list(wait_for(lambda: streams_read(pod), "the pod's ranks"))


def start_group(start, artifact, **changes):
    group = Group(nodes=2, leader_host="localhost")
    task = serve_task(artifact, degree=Degree(tensor=2), group=group, **changes)
    member, leader = (
        start(task, SHARDLIFT_NODE_INDEX=str(node), SHARDLIFT_POD_IP=f"127.0.0.{node + 1}")
        for node in (1, 0)
    )
    return leader.wait_ready(), member.wait_ready()


def test_a_terminating_replica_unroutes_then_finishes_running_and_queued_streams(
    start_standin, artifact
):
    task = serve_task(artifact, engine_args=("--max-num-seqs", "2"))
    replica = start_standin(task, unroute_seconds=1).wait_ready()
    kept_alive = http.client.HTTPConnection("127.0.0.1", replica.workspace.http_port)

    def ask():
        kept_alive.request("POST", "/tokenize", json.dumps({"prompt": "a"}))
        with kept_alive.getresponse() as response:
            response.read()
            return response.status, response.getheader("connection")

    with ThreadPoolExecutor() as pool:
        streams = [pool.submit(stream, replica, 250) for _ in range(3)]
        wait_for_requests(replica, running=2, waiting=1)
        assert ask() == (200, None)
        replica.signal_engine(signal.SIGTERM)
        wait_for(lambda: ask() == (200, "close"), "a Connection: close header")
        assert (replica.probe("/ready"), replica.probe("/live")) == (503, 200)
        assert [each.result() for each in streams] == [[None] * 249 + ["length"]] * 3
    assert replica.engine.wait(60) == 0


def test_a_ready_replica_reports_the_length_that_its_engine_gives(start_standin, artifact):
    replica = start_standin(serve_task(artifact, max_length=777)).wait_ready()
    assert replica.report().max_length == 777


def test_draining_ends_at_its_limit(start_standin, artifact):
    replica = start_standin(serve_task(artifact, drain_seconds=1)).wait_ready()
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(stream, replica, 30_000)
        wait_for_requests(replica, running=1)
        replica.signal_engine(signal.SIGTERM)
        assert replica.engine.wait(60) == 0
        assert endless.result()[-1] == "abort"


def test_a_second_ctrl_c_ends_the_drain(start_standin, artifact):
    replica = start_standin(serve_task(artifact), unroute_seconds=600).wait_ready()
    replica.signal_engine(signal.SIGINT)
    wait_for(lambda: "taking requests for 600 s" in replica.log(), "the replica to drain")
    assert greedy(replica.client, tokens=1) == " word"
    replica.signal_engine(signal.SIGINT)
    assert replica.engine.wait(60) == 0


def test_a_slow_start_is_alive_but_not_ready_and_ends_at_once(start_standin, artifact):
    replica = start_standin(serve_task(artifact), unroute_seconds=600, STANDIN_START_SECONDS="600")
    wait_for(lambda: len(replica.engine_processes()) > 1, "vLLM to be started")
    assert (replica.probe("/ready"), replica.probe("/live")) == (503, 200)
    replica.signal_engine(signal.SIGTERM)
    assert replica.engine.wait(60) == 0


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [("crash", "EngineCrashed", "told to crash"), ("gpu-oom", "GpuOutOfMemory", "1.96 GiB")],
)
def test_a_failed_start_names_its_cause(start_standin, artifact, fault, reason, words):
    failure = start_standin(serve_task(artifact), STANDIN_FAIL=fault).wait_failure()
    assert failure.reason == reason
    assert words in failure.message


def test_an_engine_that_dies_while_serving_ends_its_container(start_standin, artifact):
    replica = start_standin(serve_task(artifact), STANDIN_FAIL="crash", STANDIN_FAIL_AFTER="1")
    status_of(f"{replica.wait_ready().url}/v1/completions", {"prompt": "a"})
    assert replica.wait_failure().reason == "EngineCrashed"


def test_a_store_error_is_reported_and_the_start_goes_on_after_it(start_standin, artifact, bucket):
    replica = start_standin(serve_task(f"{bucket.uri}/tiny"), **bucket.store.environment)

    def wait_for_problem(reason):
        wait_for(lambda: getattr(replica.report().problem, "reason", "") == reason, reason)
        assert replica.probe("/ready") != 200

    wait_for_problem("DegreeMissing")
    damaged = shutil.copytree(artifact, artifact.with_name("damaged"))
    flip_byte(damaged / "tp1/rank-00000.safetensors", 500_000)
    bucket.upload(damaged, "tiny")
    wait_for_problem("DamagedShard")
    bucket.upload(artifact, "tiny")
    report = replica.wait_ready().report()
    assert (report.problem, replica.loader.poll()) == (None, None)
    assert streams_read(replica) == {FIRST: digest_of(artifact / "tp1" / FIRST)}


@pytest.mark.parametrize("victim", ["loader", "engine"])
def test_a_container_killed_again_and_again_still_comes_up(start_standin, artifact, victim):
    replica = start_standin(serve_task(artifact, caches=str(artifact / "caches")))
    for lifetime in (0.05, 0.2, 0.35, 0.5, 0.8):
        time.sleep(lifetime)
        getattr(replica, f"kill_{victim}")()
        getattr(replica, f"start_{victim}")()
    assert greedy(replica.wait_ready().client, tokens=2) == " word word"


def test_other_settings_fall_back_or_are_refused(start_standin, artifact, tmp_path):
    settings = ModelSettings(dtype="float16")
    refusal = start_standin(serve_task(artifact, settings=settings)).wait_failure()
    assert refusal.reason == "LayoutMismatch"
    assert "float32, not float16" in refusal.message

    write_copy(tiny_llama(tmp_path / "checkpoint"), artifact)
    for pod in start_group(start_standin, artifact, settings=settings):
        assert pod.report().weights == "Copy"
        assert "float32, not float16" in pod.report().fallback


def test_a_model_with_no_artifact_is_served_from_its_source(start_standin, tmp_path):
    source = Source(uri=str(tiny_llama(tmp_path / "checkpoint")))
    for pod in start_group(start_standin, None, source=source):
        assert (pod.report().weights, streams_read(pod)) == ("Checkpoint", {})


def test_a_mismatch_waits_for_the_copy_and_is_not_found_a_second_time(
    start_standin, artifact, tmp_path
):
    task = serve_task(artifact, copy_on_demand=True, caches=str(artifact / "caches"))
    first = start_standin(task, STANDIN_MISMATCH="experts are padded")
    wait_for(lambda: getattr(first.report().problem, "reason", "") == "WaitingForCopy", "a wait")
    assert first.report().fallback == "experts are padded"
    copy = write_copy(tiny_llama(tmp_path / "checkpoint", files=3), artifact)
    first.wait_ready()

    (artifact / "tp1" / FIRST).unlink()  # the second does not even need the shards
    second = start_standin(task).wait_ready()
    whole = digest_of(*(artifact / "checkpoint" / name for name in copy.weights))
    for pod in (first, second):
        assert (pod.report().weights, pod.report().fallback) == ("Copy", "experts are padded")
        assert streams_read(pod) == {"checkpoint": whole}
        assert sum(file.stat().st_size for file in pod.folder.rglob("*.safetensors")) < 10_000


def test_a_pod_streams_the_ranks_that_its_workers_turn_out_to_be(start_standin, artifact):
    group = Group(nodes=2, leader_host="localhost")
    task = serve_task(artifact, degree=Degree(tensor=2), group=group)
    pods = [
        start_standin(task, SHARDLIFT_NODE_INDEX=n, SHARDLIFT_POD_IP="127.0.0.1", STANDIN_PLACE=p)
        for n, p in ("01", "10")
    ]
    read = [ranks_read(pod.wait_ready()) for pod in pods]
    assert read == [["rank-00001.safetensors"], [FIRST]]


def test_speed_ups_that_do_not_apply_are_left_out_and_logged(start_standin, artifact):
    replica = start_standin(serve_task(artifact)).wait_ready()
    assert "starting without the speed-up 'forked workers'" in replica.log()
    report = replica.report()
    assert (report.weights, report.workers) == ("Shards", "Spawned")
    assert "vllm.platforms" in report.why_spawned


def test_an_image_without_ray_is_told_how_to_get_it(start_standin, artifact):
    failure = start_standin(serve_task(artifact, executor="Ray")).wait_failure()
    assert failure.reason == "RayMissing"
    assert "FROM <your vLLM image>\nRUN python3 -m pip install ray" in failure.message


def test_a_group_holds_its_own_ranks_fails_as_one_and_drains_as_one(start_standin, artifact):
    leader, member = pods = start_group(start_standin, artifact)
    for rank, pod in enumerate(pods):
        assert ranks_read(pod) == [f"rank-0000{rank}.safetensors"]

    for victim, other in (pods, pods[::-1]):
        victim.kill_engine()
        assert other.wait_failure().reason == "GroupMemberLost"
        for pod in pods:
            pod.start_engine()
        for pod in pods:
            pod.wait_ready()

    with ThreadPoolExecutor() as pool:
        running = pool.submit(stream, leader, 200)
        wait_for_requests(leader, running=1)
        member.signal_engine(signal.SIGTERM)  # an eviction of the pod that has no requests
        assert running.result()[-1] == "length"
    assert [pod.engine.wait(60) for pod in pods] == [0, 0]


def test_a_key_that_changes_during_the_start_does_not_fail_it(start_standin, artifact, tmp_path):
    keys = {"VLLM_API_KEY": "old", key_file_variable("VLLM_API_KEY"): str(tmp_path / "keys")}
    replica = start_standin(serve_task(artifact), STANDIN_START_SECONDS="1", **keys)
    wait_for(lambda: streams_read(replica), "the weights")
    sync_secret(tmp_path, keys="new")
    url = f"{replica.wait_ready().url}/v1/models"
    assert [status_of(url, key=key) for key in ("old", "new")] == [401, 200]


def test_a_blank_key_stops_the_start_and_names_the_field(start_standin, artifact):
    failure = start_standin(serve_task(artifact), VLLM_API_KEY="\n").wait_failure()
    assert "engine.apiKeySecretRef" in failure.message


def test_a_group_forms_and_answers_over_ipv6(start_standin, artifact):
    task = serve_task(artifact, degree=Degree(tensor=2), group=Group(nodes=2, leader_host="::1"))
    leader, member = (
        start_standin(task, SHARDLIFT_NODE_INDEX=node, SHARDLIFT_POD_IP="::1") for node in "01"
    )
    member.wait_ready()
    assert status_of(f"http://[::1]:{leader.wait_ready().workspace.http_port}/v1/models") == 200
