"""Hung engines are ended and busy ones are not, with the real time limits."""

import contextlib
import os
import re
import signal
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from sandbox.paths import CHECKOUT, STANDIN
from sandbox.waiting import wait_for
from shardlift.contract import heartbeats
from shardlift.contract.model import Degree, Source
from shardlift.contract.reports import ENGINE_HUNG
from shardlift.contract.tasks import Group
from shardlift.launcher.watchdog.verdict import HUNG_SECONDS
from tests.engine.serve.offers import send_offer
from tests.engine.serve.pools import PoolPod, model
from tests.engine.serve.replicas import SMALL, greedy, serve_task
from tests.support.checkpoints import tiny_llama

EXTENSIONS = str(CHECKOUT / "tests/support/extensions")
FAULTY = "--worker-extension-cls=faulty_worker.Faults"
SHORT = {"prompt": "a", "max_tokens": 1}
LONGEST = 1 << 18


@pytest.fixture
def start_faulty(start, tmp_path):
    """Starts real vLLM with the workers of `faulty_worker`."""

    def start_faulty(task, fault_file="fault", **variables):
        task = task.model_copy(update={"engine_args": (*task.engine_args, FAULTY)})
        return start(
            task, PYTHONPATH=EXTENSIONS, FAULT_FILE=str(tmp_path / fault_file), **variables
        )

    return start_faulty


def signal_process(replica, name, number):
    """Sends a signal to the process that has this name in vLLM's log.

    The log shows its PID inside the container, so the host's PID is looked up.
    """
    inside = re.findall(rf"\({name} pid=(\d+)\)", replica.log())[-1]
    (pid,) = (
        pid
        for pid in replica.engine_processes()
        if re.search(rf"^NSpid:.*\t{inside}$", Path(f"/proc/{pid}/status").read_text(), re.M)
    )
    os.kill(pid, number)


def assert_closed_without_an_answer(link):
    with link, contextlib.suppress(ConnectionResetError):
        assert re.fullmatch(rb"HTTP/1.1 100 Continue\r\n\r\n", link.makefile("rb").read())


def assert_unready_and_then_ended(replica):
    """Asserts that the replica turns unready and then exits. Returns the failure's message."""
    began, (link, _) = time.monotonic(), send_offer(replica.url, SHORT)
    wait_for(lambda: replica.probe("/ready") != 200, "the replica to be unready")
    unready = time.monotonic() - began
    assert_closed_without_an_answer(link)
    failure = replica.wait_failure()
    print(f"unready after {unready:.1f} s, ended after {time.monotonic() - began:.1f} s: {failure}")
    assert (failure.reason, unready < 27) == (ENGINE_HUNG, True)
    return failure.message


def seconds_to_answer(replica, prompt="a"):
    began = time.monotonic()
    replica.client.completions.create(model="model", prompt=prompt, max_tokens=1, timeout=900)
    print(f"answered after {time.monotonic() - began:.1f} s")
    assert "unready" not in replica.log()
    return time.monotonic() - began


def long_context(folder, *arguments):
    """Returns the task of a model that reads any prompt in a single step."""
    checkpoint = tiny_llama(folder / "long", max_position_embeddings=LONGEST)
    whole = (f"--max-num-batched-tokens={LONGEST}", "--no-enable-prefix-caching")
    arguments = (*arguments, *whole, "--max-num-seqs=4")
    return serve_task(None, source=Source(uri=str(checkpoint)), engine_args=arguments)


def outlast_a_prefill(replica):
    tokens = 1 << 14
    while seconds_to_answer(replica, [5] * tokens) < HUNG_SECONDS + 5:
        tokens = tokens * 3 // 2


def test_a_frozen_server_is_unready_until_it_recovers(start_standin, artifact):
    replica = start_standin(serve_task(artifact)).wait_ready()
    server = replica.engine_processes()[1]
    os.kill(server, signal.SIGSTOP)
    wait_for(lambda: replica.probe("/ready") == 503, "the replica to be unready")
    os.kill(server, signal.SIGCONT)
    assert greedy(replica.wait_ready().client, tokens=2) == " word word"
    assert re.search(r"unready, since vLLM's API server has not answered for \d s", replica.log())


def test_the_launcher_notices_when_the_real_core_stops_answering(shared_replica):
    sockets = psutil.Process(shared_replica.engine_processes()[0]).net_connections("unix")
    (path,) = (each.laddr for each in sockets if each.laddr.endswith(heartbeats.SOCKET_NAME))
    marker = heartbeats.sampling_marker(Path(path))
    signal_process(shared_replica, "EngineCore", signal.SIGSTOP)
    try:
        wait_for(marker.exists, "the launcher to look for signs of work")
    finally:
        signal_process(shared_replica, "EngineCore", signal.SIGCONT)
    wait_for(lambda: not marker.exists(), "the core to answer")
    assert greedy(shared_replica.wait_ready().client)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [signal.SIGUSR1, signal.SIGSTOP], ids=["hung", "frozen"])
def test_a_hang_cuts_a_drain_short(start_standin, artifact, fault):
    replica = start_standin(serve_task(artifact, drain_seconds=3600)).wait_ready()
    link, _ = send_offer(replica.url, SHORT | {"max_tokens": 30_000})
    replica.signal_engine(signal.SIGTERM)
    os.kill(replica.engine_processes()[1], fault)
    assert_closed_without_an_answer(link)
    assert replica.wait_failure().reason == ENGINE_HUNG


@pytest.mark.slow
def test_a_pools_hung_engine_is_replaced(engine_environment, tiny_artifact):
    a, b = (model(name, tiny_artifact) for name in "ab")
    variables = {"PYTHONPATH": str(STANDIN)}
    with (
        tempfile.TemporaryDirectory() as folder,  # a short path
        PoolPod(Path(folder), engine_environment | variables) as pod,
    ):
        pod.wait_ready()
        assert [pod.serve(task) for task in (a, b, a)] == ["Warm", "Warm", "Parked"]
        os.kill(pod.groups()[1], signal.SIGUSR1)
        link, _ = send_offer(pod.engine_url(), SHORT, "team/a")
        wait_for(lambda: not pod.presence().deployment, "proxies to be sent elsewhere")
        (failure,) = pod.wait_until(lambda state: state.failures, "a failure").failures
        assert (failure.engine.deployment, failure.problem.reason) == ("team/a", ENGINE_HUNG)
        assert_closed_without_an_answer(link)
        pod.wait_until(lambda state: state.ready_at, "another engine")
        assert (pod.ask("a"), pod.serve(a)) == (" word word", "Parked")
        pod.wait_parked("b")


@pytest.mark.slow
def test_real_vllm_may_be_parked_and_wake_for_longer_than_the_limit(
    engine_environment, tiny_artifact, tmp_path
):
    a, b = (model(name, tiny_artifact, engine_args=(*SMALL, FAULTY)) for name in "ab")
    variables = {"PYTHONPATH": EXTENSIONS, "FAULT_FILE": str(tmp_path / "fault")}
    with (
        tempfile.TemporaryDirectory() as folder,  # a short path
        PoolPod(Path(folder), engine_environment | variables) as pod,
    ):
        pod.wait_ready()
        assert [pod.serve(a), pod.serve(b)] == ["Warm", "Warm"]
        (tmp_path / "fault").write_text("pause")
        began = time.monotonic()
        assert pod.serve(a) == "Parked"  # b sleeps all this time
        assert time.monotonic() - began > HUNG_SECONDS
        assert (pod.serve(b), bool(pod.ask("b"))) == ("Parked", True)
        assert "unready" not in pod.log()


@pytest.mark.slow
def test_a_long_prefill_and_a_compilation_are_no_hangs_and_a_spinning_core_is(
    start_faulty, tmp_path
):
    replica = start_faulty(long_context(tmp_path, "--enforce-eager", "--disable-log-stats"))
    outlast_a_prefill(replica.wait_ready())

    (tmp_path / "fault").write_text("compile_kernels")
    assert seconds_to_answer(replica) > HUNG_SECONDS

    (tmp_path / "fault").write_text("spin")
    assert "is in faulty_worker:spin" in assert_unready_and_then_ended(replica)


@pytest.mark.slow
def test_a_compiled_models_prefill_is_no_hang_and_a_scheduler_that_runs_nothing_is(start, tmp_path):
    task = long_context(tmp_path, "--scheduler-cls=faulty_scheduler.Leaking", "--async-scheduling")
    replica = start(task, PYTHONPATH=EXTENSIONS, FAULT_FILE=str(tmp_path / "fault"))
    outlast_a_prefill(replica.wait_ready())
    (tmp_path / "fault").touch()
    assert "scheduler has had requests and run none" in assert_unready_and_then_ended(replica)


@pytest.mark.slow
def test_a_stopped_core_is_a_hang_also_behind_several_api_processes(start, artifact):
    task = serve_task(artifact, engine_args=(*SMALL, "--api-server-count=2"))
    replica = start(task).wait_ready()
    signal_process(replica, "EngineCore", signal.SIGSTOP)
    assert "is stopped" in assert_unready_and_then_ended(replica)


@pytest.mark.slow
def test_a_stopped_worker_is_a_hang_though_the_other_spins_in_a_collective(start, artifact):
    task = serve_task(artifact, degree=Degree(tensor=2))
    replica = start(task, TORCH_COMPILE_DISABLE="1").wait_ready()
    signal_process(replica, "Worker_TP1", signal.SIGSTOP)
    assert "is stopped" in assert_unready_and_then_ended(replica)


@pytest.mark.slow
def test_the_leader_waits_for_another_pods_compilation_and_not_for_its_hang(
    start_faulty, artifact, tmp_path
):
    task = serve_task(
        artifact, degree=Degree(tensor=2), group=Group(nodes=2, leader_host="localhost")
    )
    leader, member = (
        start_faulty(task, f"fault{n}", SHARDLIFT_NODE_INDEX=n, SHARDLIFT_POD_IP="127.0.0.1")
        for n in "01"
    )
    leader.wait_ready()
    (tmp_path / "fault1").write_text("compile_kernels")
    assert seconds_to_answer(leader) > HUNG_SECONDS
    (tmp_path / "fault1").write_text("spin")
    assert_unready_and_then_ended(leader)
    assert member.wait_failure().reason == "GroupMemberLost"
