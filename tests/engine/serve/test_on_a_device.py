"""The paths that depend on the device: shards, forks, the compile cache, sleep and wake.

They run on the CPU, and with `--device=cuda` on GPUs. Only one engine is awake at a time.
"""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import openai
import pytest

from sandbox.servers import free_port
from sandbox.waiting import wait_for
from shardlift.contract.model import Degree
from tests.engine.serve.pools import PoolPod, model
from tests.engine.serve.replicas import SMALL, Replica, greedy, preprocess, serve_task, status_of
from tests.support.architectures import BUILDERS
from tests.support.artifacts import write_copy
from tests.support.checkpoints import tiny_llama

pytestmark = [pytest.mark.slow, pytest.mark.device]
COMPILING = tuple(word for word in SMALL if word != "--enforce-eager")


def pytest_generate_tests(metafunc):
    if "ranks" in metafunc.fixturenames:
        metafunc.parametrize("ranks", range(1, min(metafunc.config.getoption("gpus"), 2) + 1))


@pytest.fixture(scope="module")
def dtype(device):
    return "--dtype=float32" if device == "cpu" else "--dtype=float16"


@pytest.fixture(scope="module")
def sliced(tmp_path_factory, engine_environment, dtype):
    """Two checkpoints with different weights, each paired with its artifact."""
    folder = tmp_path_factory.mktemp("models")
    checkpoints = [tiny_llama(folder / f"checkpoint{seed}", seed=seed) for seed in (0, 1)]
    options = ("--tp-degree=1", "--tp-degree=2", dtype)
    return [
        (each, preprocess(each, each.with_suffix(".shards"), engine_environment, *options))
        for each in checkpoints
    ]


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:  # a short path, for the sockets in it
        yield Path(name)


@contextlib.contextmanager
def stock_vllm(python, environment, *arguments):
    port = free_port()
    command = [python, "-m", "vllm.entrypoints.cli.main", "serve", *arguments, f"--port={port}"]
    server = subprocess.Popen(command, env=os.environ | environment, start_new_session=True)

    def is_ready():
        assert server.poll() is None
        return status_of(f"http://127.0.0.1:{port}/health") == 200

    try:
        wait_for(is_ready, "stock vLLM", timeout=600)
        yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_forked_workers_answer_from_shards_as_stock_vllm_does(
    ranks, sliced, dtype, device, engine_python, engine_environment, folder
):
    checkpoint, artifact = sliced[0]
    environment = engine_environment | {"TORCH_COMPILE_DISABLE": "1"}
    task = serve_task(artifact, degree=Degree(tensor=ranks))
    with Replica(folder, task, environment, python=engine_python) as replica:
        text, report = greedy(replica.wait_ready().client), replica.report()
    assert (report.weights, report.device) == ("Shards", device)
    assert (report.workers, report.speed_ups_left_out) == ("Forked", ())
    arguments = (checkpoint, "--served-model-name=model", f"-tp={ranks}", dtype, *SMALL)
    with stock_vllm(engine_python, environment, *arguments) as client:
        assert greedy(client) == text


def test_two_models_take_turns_and_wake_with_their_own_weights(
    sliced, device, engine_python, engine_environment, folder
):
    # The operator leaves this share of the GPU for the engine that is parked.
    share = 1 if device == "cpu" else 0.9
    a, b = (
        model(name, artifact, gpu_fraction=share)
        for name, (_, artifact) in zip("ab", sliced, strict=True)
    )
    with PoolPod(folder, engine_environment, python=engine_python) as pod:
        pod.wait_ready()
        turns = [(pod.serve(task), pod.ask(task.served_name, tokens=12)) for task in (a, b, a, b)]
        assert [start for start, _ in turns] == ["Warm", "Warm", "Parked", "Parked"]
        assert turns[0][1] == turns[2][1] != turns[1][1] == turns[3][1]
        assert pod.log().count("Sleep mode freed") == (0 if device == "cpu" else 3)


def compiled(pod):
    """Returns vLLM's keys for what it has compiled, and the kernels in a pod's caches."""
    [caches] = pod.workspace.scratch.glob("caches-*")
    keys = [each.name for each in caches.glob("vllm/torch_compile_cache/torch_aot_compile/*")]
    return keys, {each.name for each in caches.rglob("*") if each.suffix in (".so", ".cubin")}


def test_later_starts_of_any_kind_compile_nothing(
    sliced, engine_python, engine_environment, folder, tmp_path
):
    task = model("a", sliced[0][1], engine_args=COMPILING, caches=str(tmp_path / "caches"))
    (usual := folder / "p").mkdir()  # which each pod has in turn
    with PoolPod(usual, engine_environment, parked=0, python=engine_python) as pod:
        pod.wait_ready().serve(task)
        text, (keys, kernels) = pod.ask("a", tokens=12), compiled(pod)
        assert len(keys) == 1 and kernels
        assert wait_for(lambda: pod.report().compile_cache, "the report") == "Miss"
        wait_for(lambda: "published the start-up caches" in pod.log(), "the publication")
        pod.serve(task, "r2")
        assert (pod.ask("a", tokens=12), compiled(pod)) == (text, (keys, kernels))
        assert wait_for(lambda: pod.report().compile_cache, "the report") == "Hit"
    usual.rename(folder / "old")
    with Replica(usual, task, engine_environment, python=engine_python) as replica:
        assert greedy(replica.wait_ready().client, "a") == text
        assert (compiled(replica), replica.report().compile_cache) == ((keys, kernels), "Hit")


def test_a_loaded_compile_cache_gives_the_same_answers_for_experts_and_a_draft(
    ranks, dtype, engine_python, engine_environment, folder, tmp_path
):
    write_copy(BUILDERS["qwen3_moe"](tmp_path / "experts"), tmp_path / "artifact")
    write_copy(BUILDERS["qwen3"](tmp_path / "small"), tmp_path / "draft")
    drafting = '--speculative-config={"method":"draft_model","num_speculative_tokens":2}'
    task = serve_task(
        tmp_path / "artifact",
        sliced=False,
        degree=Degree(tensor=ranks),
        draft=str(tmp_path / "draft"),
        caches=str(tmp_path / "caches"),
        engine_args=(*COMPILING, dtype, drafting),
    )
    starts = []
    for number in range(2):
        with Replica(folder / "p", task, engine_environment, python=engine_python) as replica:
            answer = replica.wait_ready().client.completions.create(
                model="model", prompt=["a", "a b c " * 20], max_tokens=12, temperature=0
            )
            starts.append((replica.report().compile_cache, [each.text for each in answer.choices]))
            if not number:
                wait_for(lambda: "published the start-up" in replica.log(), "the publication")
        (folder / "p").rename(folder / str(number))
    assert starts == [("Miss", starts[0][1]), ("Hit", starts[0][1])]
