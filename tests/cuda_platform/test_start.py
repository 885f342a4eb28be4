"""How a replica starts on a GPU: the real launcher and `vllm serve`, until the workers start."""

import json

import pytest

from sandbox.waiting import wait_for
from shardlift.contract.model import Degree
from shardlift.launcher.arguments import ServeInputs, serve_arguments
from shardlift.launcher.cache_key import cache_environment
from tests.cuda_platform.nodes import GPUS, RELEASES, gpu_environment, python_of
from tests.engine.serve.replicas import Replica, serve_task
from tests.support.artifacts import write_copy


@pytest.mark.parametrize("release", RELEASES)
def test_workers_are_forked_although_the_server_has_started_cuda(release, family, tmp_path):
    """On an H100 at TP 2, building the config imports FlashInfer, which starts CUDA."""
    write_copy(family("llama"), tmp_path / "artifact", chunk_size=1 << 20)
    arguments = ("--worker-cls=workers.Witness",)
    task = serve_task(
        tmp_path / "artifact", sliced=False, degree=Degree(tensor=2), engine_args=arguments
    )
    environment = gpu_environment("H100") | {"WITNESS_FOLDER": str(tmp_path)}
    with Replica(tmp_path / "pod", task, environment, python=python_of(release)) as replica:

        def births():
            assert replica.engine.poll() is None
            files = list(tmp_path.glob("?.json"))
            return len(files) == 2 and [json.loads(file.read_text()) for file in files]

        for birth in wait_for(births, "both workers", timeout=600, ignore=ValueError):
            assert birth == {"forked": True, "cuda_started": False, "threads": 1}
        assert replica.report().workers == "Forked"
        assert "starting without the speed-up" not in replica.log()
        started = [pid for pid in replica.engine_processes() if has_loaded(pid, "flashinfer|tvm")]
        assert started, "the server no longer does what this test is about"


def has_loaded(pid, libraries):
    with open(f"/proc/{pid}/maps") as maps:
        return any(name in line for line in maps for name in libraries.split("|"))


def ask_memory(node, family, cache_folder, free_share=1.0, **fields):
    arguments = serve_arguments(serve_task(None, **fields), ServeInputs(family("llama"), 8000))
    free = int((GPUS[node.gpu][2] << 30) * free_share)
    return node.ask("memory", cache_environment(cache_folder), arguments=arguments, free=free)


def test_two_replicas_with_half_a_gpu_each_fit_on_one(node, family, tmp_path):
    total = GPUS[node.gpu][2] << 30
    first = ask_memory(node, family, tmp_path, gpu_fraction=0.5)["requested"]
    left = 1 - (first + (1 << 29)) / total  # the driver keeps some for each process
    second = ask_memory(node, family, tmp_path, left, gpu_fraction=0.5)["requested"]
    assert 0.45 * total < first == second < 0.5 * total


def test_a_later_start_measures_its_own_memory(node, family, tmp_path):
    """With a plan from the first start, ranks may disagree about it, and hang."""
    assert [ask_memory(node, family, tmp_path)["planned"] for _ in range(2)] == [None, None]
