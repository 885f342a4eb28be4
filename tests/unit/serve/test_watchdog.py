"""How the watchdog tells a hung engine from a busy one."""

import asyncio
import contextlib
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from sandbox.waiting import wait_for
from shardlift.container import event_socket
from shardlift.container.workspace import Workspace
from shardlift.contract import heartbeats
from shardlift.contract.heartbeats import Heartbeat
from shardlift.contract.reports import ENGINE_HUNG
from shardlift.errors import ShardliftError
from shardlift.launcher.group import GroupMembership
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.watchdog.progress import ProgressCheck
from shardlift.launcher.watchdog.signs import Signs
from shardlift.launcher.watchdog.verdict import Ages, judge
from shardlift.plugin.watchdog import core_ping
from shardlift.plugin.watchdog.sampler import could_run
from shardlift.plugin.watchdog.stacks import work_in

LONG_AGO = 9999
FORWARD = ("vllm.model_executor.models.llama:forward", "vllm.v1.worker.gpu_worker:execute_model")
COMPILED = ("torch._inductor.output_code:__call__", "torch._dynamo.eval_frame:_fn", *FORWARD)


@pytest.mark.parametrize(
    ("ages", "verdict"),
    [
        pytest.param(Ages(server_cpu=LONG_AGO, work=LONG_AGO), "fine", id="idle"),
        pytest.param(Ages(core_answer=19, work=LONG_AGO), "fine", id="slow step"),
        pytest.param(Ages(core_answer=20, work=LONG_AGO), "unready", id="stalled"),
        pytest.param(Ages(core_answer=30, work=LONG_AGO), "hung", id="hung"),
        pytest.param(Ages(core_answer=600, work=1), "fine", id="long prefill"),
        pytest.param(Ages(core_answer=600, work=30), "hung", id="hung after a long prefill"),
        pytest.param(Ages(core_answer=1800, work=1), "hung", id="endless work"),
        pytest.param(Ages(batch=30, work=LONG_AGO), "hung", id="nothing scheduled"),
        pytest.param(Ages(server_answer=5, server_cpu=LONG_AGO), "unready", id="frozen"),
        pytest.param(Ages(server_answer=30, server_cpu=LONG_AGO), "hung", id="still frozen"),
        pytest.param(Ages(server_answer=9), "fine", id="busy server"),
        pytest.param(Ages(server_answer=119), "unready", id="swamped server"),
        pytest.param(Ages(server_answer=120), "hung", id="spinning server"),
        pytest.param(Ages(server_answer=12, core_answer=30, work=30), "hung", id="both"),
    ],
)
def test_the_verdict_follows_the_ages_of_the_signs_of_life(ages, verdict):
    stall = judge(ages)
    assert ("fine" if not stall else "hung" if stall.is_hung else "unready") == verdict


@pytest.mark.parametrize(
    ("stack", "on_cpu", "on_gpu"),
    [
        (("torch._ops:__call__", *FORWARD), "Computing", None),
        (("triton.runtime.jit:run", "triton.runtime.autotuner:run", *COMPILED), None, None),
        (("torch._inductor.runtime.compile_tasks.c7:call", *COMPILED), "Computing", None),
        (
            ("torch._ops:__call__", "vllm.distributed.parallel_state:all_reduce", *FORWARD),
            None,
            None,
        ),
        (("users_plugin:poll", *FORWARD), None, None),
        (("torch.cuda.streams:synchronize", "vllm.v1.engine.core:step"), None, None),
        (("re:sub", "torch._dynamo.convert_frame:_compile", *FORWARD), "Compiling", "Compiling"),
        (("triton.compiler.compiler:compile", *COMPILED), "Compiling", "Compiling"),
    ],
)
def test_cpu_time_is_work_only_in_a_compiler_or_a_cpus_forward_pass(stack, on_cpu, on_gpu):
    assert work_in(stack, uses_cpu=True, computes_on_cpu=True) == on_cpu
    assert work_in(stack, uses_cpu=True, computes_on_cpu=False) == on_gpu
    assert work_in(stack, uses_cpu=False, computes_on_cpu=True) is None


def test_loading_an_adapter_is_work_only_in_the_worker_that_reads_it():
    def work(*stack):
        return work_in(stack, uses_cpu=False, computes_on_cpu=False)

    assert work("vllm.lora.worker_manager:_load_adapter") == "Loading"
    assert work("zmq.sugar.poll:poll", "vllm.v1.engine.core:add_lora") is None


@pytest.mark.parametrize(
    ("statuses", "connector", "expected"),
    [
        (["WAITING", "PREEMPTED"], None, True),
        (["WAITING", "WAITING_FOR_STRUCTURED_OUTPUT_GRAMMAR"], None, False),
        (["WAITING"], "nixl", False),
        ([], None, False),
    ],
)
def test_a_scheduler_may_wait_for_a_grammar_or_another_engine(statuses, connector, expected):
    scheduler = SimpleNamespace(
        connector=connector,
        ec_connector=None,
        has_unfinished_requests=lambda: bool(statuses),
        requests={name: SimpleNamespace(status=SimpleNamespace(name=name)) for name in statuses},
    )
    assert could_run(scheduler) == expected


@pytest.fixture
def open_signs(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("s")  # a short path
    monkeypatch.setenv(heartbeats.SOCKET_VARIABLE, str(folder / heartbeats.SOCKET_NAME))
    with contextlib.ExitStack() as opened:
        yield lambda shares_gpu=False: opened.enter_context(
            contextlib.closing(Signs(folder, shares_gpu))
        )


def hear(signs, *beats, after=0):
    signs.now += after
    for beat in beats:
        event_socket.send_heartbeat(beat)
    signs.receive()
    return signs.ages()


def test_one_silent_or_unanswered_api_process_counts(open_signs):
    signs = open_signs()
    hear(signs, Heartbeat(role="Server", pid=1, stalled_seconds=7))
    ages = hear(signs, Heartbeat(role="Server", pid=2), after=10)
    signs.note_answer()
    assert (signs.ages().server_answer >= 10, ages.core_answer) == (True, 7)


@pytest.mark.parametrize("shares_gpu", [False, True])
def test_a_busy_gpu_is_a_sign_of_work_unless_it_is_shared(open_signs, shares_gpu):
    ages = hear(open_signs(shares_gpu), Heartbeat(role="Engine", work="UsingGpu"), after=10)
    assert (ages.work >= 10) == shares_gpu


def test_a_workers_busy_child_is_a_compiler_unless_it_is_a_worker_too(open_signs):
    signs = open_signs()

    def sees_work():
        hear(signs, after=10)
        signs.sample()
        return signs.ages().work == 0

    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as child:
        try:
            hear(signs, Heartbeat(role="Engine", pid=os.getpid()))
            wait_for(sees_work, "the child to run")
            hear(signs, Heartbeat(role="Engine", pid=child.pid))
            assert not sees_work()
        finally:
            child.kill()


async def test_heartbeats_tell_for_how_long_the_core_has_not_answered(open_signs):
    signs, answering = open_signs(), asyncio.Event()
    state = SimpleNamespace(engine_client=SimpleNamespace(is_sleeping=answering.wait))
    middleware = core_ping.CorePing(lambda *_: asyncio.sleep(0))
    await middleware({"type": "http", "app": SimpleNamespace(state=state)}, None, None)
    await asyncio.to_thread(wait_for, lambda: hear(signs).core_answer, "a stall")
    answering.set()
    await asyncio.to_thread(wait_for, lambda: not hear(signs).core_answer, "an answer")


def test_a_stall_turns_the_replica_unready_and_a_hang_kills_the_server(open_signs, tmp_path):
    signs, status, killed = open_signs(), LauncherStatus(Workspace(run=tmp_path), 0), []
    server = SimpleNamespace(health_answers=lambda: signs.now, kill=lambda: killed.append(True))
    hear(signs, Heartbeat(role="Server", pid=-1, stalled_seconds=99), after=99)  # a slow start
    check = ProgressCheck(signs, server, GroupMembership(), status, is_excused=lambda: False)
    check()
    status.set_ready(True)

    def serves_after(seconds):
        stuck = Heartbeat(role="Engine", pid=-2, location="torch.cuda:synchronize")
        hear(signs, Heartbeat(role="Server", pid=-1, stalled_seconds=seconds), stuck, after=seconds)
        check()
        return status.is_serving()

    assert [serves_after(seconds) for seconds in (10, 20, 0)] == [True, False, True]
    assert not killed
    with pytest.raises(ShardliftError, match=r"for 30 s.*is in torch\.cuda:synchronize") as error:
        serves_after(30)
    assert (error.value.reason, error.value.transient, killed) == (ENGINE_HUNG, True, [True])
