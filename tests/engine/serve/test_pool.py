"""A pool's pod through swaps and faults, on the stand-in engine."""

import contextlib
import re
import signal
import socket
import tempfile
import urllib.request
from pathlib import Path

import pytest

from sandbox.paths import STANDIN
from sandbox.waiting import wait_for
from shardlift.contract.admission import AWAY, DECLINED_HEADER
from tests.engine.serve.offers import offer
from tests.engine.serve.pools import PoolPod, model
from tests.engine.serve.replicas import digest_of, status_of, streams_read
from tests.support.artifacts import write_copy
from tests.support.checkpoints import tiny_llama
from tests.support.tiny_artifact import write_tiny_artifact

FIRST = "rank-00000.safetensors"
SHORT = {"prompt": "a", "max_tokens": 1}
GIB = 1 << 30


@pytest.fixture
def start_pod(engine_environment):
    with contextlib.ExitStack() as running:

        def start(parked=2, cgroup=None, **variables):
            folder = Path(running.enter_context(tempfile.TemporaryDirectory()))  # a short path
            environment = engine_environment | {"PYTHONPATH": str(STANDIN)} | variables
            return running.enter_context(PoolPod(folder, environment, parked, cgroup)).wait_ready()

        yield start


@pytest.fixture
def models(tiny_artifact):
    return [model(name, tiny_artifact) for name in "abc"]


def endless(pod, name):
    return offer(pod.engine_url(), SHORT | {"max_tokens": 30_000, "stream": True}, f"team/{name}")


def metrics(pod):
    with urllib.request.urlopen(f"{pod.url}/metrics") as answer:
        return answer.read().decode()


def leftovers(pod):
    volumes = (pod.workspace.run / "engines", pod.workspace.scratch / "engines")
    folders = [each for volume in (*volumes, pod.workspace.buffer) for each in volume.glob("*")]
    return folders + list(pod.folder.glob("sl-*/channel")) + pod.engine_processes()[2:]


def test_models_take_turns_and_the_least_recently_used_goes(start_pod, models, tmp_path):
    pod, (a, _, c) = start_pod(parked=1), models
    other = write_tiny_artifact(tmp_path / "other", seed=1, degrees=[1])
    assert (pod.presence().deployment, metrics(pod)) == ("", "")
    assert (pod.serve(a), pod.serve(model("b", other))) == ("Warm", "Warm")
    assert streams_read(pod) == {FIRST: digest_of(other / "tp1" / FIRST)}
    wait_for(lambda: pod.report().ready_at, "the report")
    assert {"transfer", "weightLoad"} <= pod.report().phases.keys()

    at = pod.claim(a)
    assert (pod.wait_serving(at), pod.ask("a")) == ("Parked", " word word")
    report = wait_for(
        lambda: (now := pod.report()).ready_at and now.assigned_at == at and now, "it"
    )
    assert (report.start, list(report.phases), report.bytes_total) == ("Parked", ["wake"], 0)
    assert report.max_length == 32768
    assert at < report.engine_started_at <= report.ready_at
    assert pod.log().count(f"read {FIRST}") == 2
    wait_for(lambda: not list(pod.workspace.buffer.iterdir()), "an empty buffer")
    assert 'model_name="a"' in metrics(pod)
    assert 'model_name="b"' not in metrics(pod)
    assert status_of(f"{pod.url}/v1/models") == 404

    pod.wait_until(lambda state: state.idle, "a quiet second")
    with endless(pod, "a"):
        pod.wait_until(lambda state: not state.idle, "the request to show")
    assert pod.serve(c) == "Warm"
    pod.wait_parked("a")
    assert pod.serve(c, revision="r2") == "Warm"


def test_the_usual_path_leads_to_the_model_that_is_awake(start_pod, models):
    pod, folders = start_pod(), []
    for task in (*models[:2], models[0]):
        pod.serve(task)
        folders.append((pod.workspace.run / "model").resolve(strict=True))
    assert folders[0] == folders[2] != folders[1]


def test_no_request_reaches_an_engine_that_it_was_not_meant_for(start_pod, models):
    pod, (a, b, _) = start_pod(), models
    pod.serve(a)
    url = pod.engine_url()
    assert status_of(f"{url}/v1/completions", SHORT) == status_of(f"{url}/metrics") == 503
    kept_alive = socket.create_connection(("127.0.0.1", pod.presence().port))
    with offer(url, SHORT, "team/a", link=kept_alive) as answer:
        assert (answer.status, answer.will_close, bool(answer.read())) == (200, False, True)
    pod.claim(b)
    pod.wait_parked("a")
    for answer in (offer(url, SHORT, "team/a", link=kept_alive), offer(url, SHORT, "team/b")):
        assert (answer.status, answer.getheader(DECLINED_HEADER)) == (503, AWAY)


def test_a_swap_waits_for_a_stream_however_long_and_can_be_called_off(start_pod, tiny_artifact):
    pod = start_pod()
    a, b = (model(name, tiny_artifact, drain_seconds=0) for name in "ab")
    pod.serve(a)
    with endless(pod, "a") as stream:
        for is_called_off in (True, False):
            at = pod.claim(b)
            pod.wait_until(lambda state: state.vacating, "a to vacate")
            assert all(stream.readline() for _ in range(100))
            assert (pod.presence().deployment, len(pod.groups())) == ("", 2)
            if is_called_off:
                assert (pod.serve(a), pod.ask("a")) == ("Parked", " word word")
    assert pod.wait_serving(at) == "Warm"


def test_sigterm_lets_a_stream_finish_and_ends_the_parked(start_pod, models):
    pod = start_pod()
    for task in models[:2]:
        pod.serve(task)
    stream = offer(pod.engine_url(), SHORT | {"max_tokens": 100, "stream": True}, "team/b")
    pod.signal_engine(signal.SIGTERM)
    wait_for(lambda: pod.probe("/ready") != 200, "the pod to be unready")
    assert b'"finish_reason": "length"' in stream.read()
    assert pod.engine.wait(60) == 0


def test_a_parked_engine_that_is_killed_or_does_not_wake_starts_afresh(start_pod, models):
    pod, (a, b, _) = start_pod(STANDIN_WAKE_FAILS="1"), models
    pod.serve(a)
    pod.serve(b)
    pod.kill_group(1)
    pod.wait_parked()
    assert [pod.serve(a), pod.serve(b)] == ["Warm", "Warm"]
    assert (pod.ask("b"), pod.state().failures) == (" word word", ())


def test_a_starting_engine_is_retried_if_killed_and_ended_if_unassigned(start_pod, models):
    pod = start_pod(STANDIN_START_SECONDS="600")
    pod.claim(models[0])
    wait_for(lambda: streams_read(pod), "the weights")
    pod.kill_group(1)
    pod.wait_until(lambda state: state.failures, "a failure")
    wait_for(lambda: pod.log().count(f"read {FIRST}") == 2, "another start")
    pod.claim(None)
    wait_for(lambda: not leftovers(pod), "the pod to be empty")


def test_engines_outlive_the_importer_and_the_loader(start_pod, models):
    pod, (a, b, c) = start_pod(), models
    pod.serve(a)
    pod.kill_group(0)
    pod.kill_loader()
    assert (pod.ask("a"), pod.probe("/ready")) == (" word word", 200)
    at = pod.claim(b)
    pod.start_loader()
    assert (pod.wait_serving(at), pod.serve(a), pod.state().failures) == ("Warm", "Parked", ())
    at = pod.claim(c)
    pod.kill_engine()
    pod.start_engine()
    assert (pod.wait_serving(at), pod.ask("c"), pod.state().parked) == ("Warm", " word word", ())


def test_a_model_that_crashes_on_load_harms_no_other(start_pod, models):
    pod, (a, b, _) = start_pod(parked=0, STANDIN_FAIL="crash", STANDIN_FAIL_MODEL="a"), models
    pod.claim(a)
    (failure,) = pod.wait_until(lambda state: state.failures, "a failure").failures
    assert (failure.engine.deployment, failure.problem.reason) == ("team/a", "EngineCrashed")
    assert "told to crash" in wait_for(lambda: pod.report().problem, "its cause").message
    assert (pod.serve(b), pod.ask("b"), pod.probe("/live")) == ("Warm", " word word", 200)
    assert pod.state().failures == (failure,)
    pod.claim(None)
    wait_for(lambda: not leftovers(pod), "the pod to be empty")


def test_a_start_that_lacks_gpu_memory_drops_the_parked_one_at_a_time(start_pod, models):
    pod, (a, b, c) = start_pod(STANDIN_FAIL="gpu-oom", STANDIN_FAIL_MODEL="c"), models
    assert [pod.serve(a), pod.serve(b)] == ["Warm", "Warm"]
    pod.claim(c)
    state = pod.wait_until(lambda state: state.failures, "a failure")
    assert (state.parked, state.failures[0].problem.reason) == ((), "GpuOutOfMemory")
    ends = re.findall(r"team/(\w)(?:: end| has ended)", pod.log())
    assert ends[:5] == ["c", "a", "c", "b", "c"]


def test_a_model_that_can_never_fit_leaves_the_parked_alone(start_pod, models):
    pod, (a, b, _) = start_pod(STANDIN_FAIL="no-kv-cache", STANDIN_FAIL_MODEL="b"), models
    pod.serve(a)
    pod.claim(b)
    state = pod.wait_until(lambda state: state.failures, "a failure")
    assert (state.failures[0].problem.reason, pod.serve(a)) == ("GpuOutOfMemory", "Parked")


def test_an_engine_that_answers_differently_after_its_wake_serves_nobody(start_pod, models):
    pod, (a, b, _) = start_pod(STANDIN_WAKE_GARBLES="1"), models
    pod.serve(a)
    pod.serve(b)
    assert (pod.serve(a), pod.ask("a")) == ("Warm", " word word")
    why = wait_for(lambda: pod.report().why_not_woken, "the report")
    assert why.startswith("vLLM answered differently after its wake: it says ' nonsense")


def test_short_memory_drops_the_least_recently_used_first(start_pod, models, tmp_path):
    (tmp_path / "memory.max").write_text(str(10 * GIB))
    (tmp_path / "memory.current").write_text(str(10 * GIB))
    (tmp_path / "memory.stat").write_text(f"inactive_file {5 * GIB}\n")
    pod, (a, b, c) = start_pod(cgroup=tmp_path), models
    assert [pod.serve(task) for task in (a, b, a, c)] == ["Warm", "Warm", "Parked", "Warm"]
    (tmp_path / "memory.stat").write_text("inactive_file 0\n")
    pod.wait_parked()
    assert pod.log().index("team/b: end") < pod.log().index("team/a: end")
    assert pod.ask("c") == " word word"


def test_shards_that_do_not_fit_give_way_in_a_warm_start_too(start_pod, artifact, tmp_path):
    write_copy(tiny_llama(tmp_path / "checkpoint"), artifact)
    pod = start_pod(STANDIN_MISMATCH="experts are padded")
    pod.serve(model("a", artifact, copy_on_demand=True, caches=str(tmp_path / "caches")))
    assert (pod.report().weights, pod.report().fallback) == ("Copy", "experts are padded")
