"""With torch.compile on, a model's starts share one compile cache, in or out of a pool."""

import tempfile
from pathlib import Path

import pytest

from sandbox.waiting import wait_for
from tests.engine.serve.pools import PoolPod, model
from tests.engine.serve.replicas import SMALL, Replica, greedy
from tests.support.tiny_artifact import write_tiny_artifact

COMPILING = tuple(word for word in SMALL if word != "--enforce-eager")


def compiled(pod):
    """vLLM's keys for what it has compiled, and the kernels in a pod's caches."""
    [caches] = pod.workspace.scratch.glob("caches-*")
    keys = [each.name for each in caches.glob("vllm/torch_compile_cache/torch_aot_compile/*")]
    return keys, {each.name for each in caches.rglob("*.so")}


@pytest.mark.slow
def test_later_starts_of_any_kind_build_no_kernel(engine_environment, tmp_path):
    """On the CPU, vLLM 0.33 cannot load its traced model, so each start still traces."""
    artifact = write_tiny_artifact(tmp_path / "artifact", degrees=[1])
    task = model("a", artifact, engine_args=COMPILING, caches=str(tmp_path / "caches"))
    with tempfile.TemporaryDirectory() as name:  # a short path, which each pod has in turn
        folder = Path(name, "p")
        folder.mkdir()
        with PoolPod(folder, engine_environment, parked=0) as pod:
            pod.wait_ready().serve(task)
            text, (keys, kernels) = pod.ask("a", tokens=12), compiled(pod)
            assert len(keys) == 1 and kernels
            assert wait_for(lambda: pod.report().compile_cache, "the report") == "Miss"
            wait_for(lambda: "published the start-up caches" in pod.log(), "the publication")
            pod.serve(task, "r2")
            assert (pod.ask("a", tokens=12), compiled(pod)) == (text, (keys, kernels))
        folder.rename(Path(name, "old"))
        with Replica(folder, task, engine_environment) as replica:
            assert greedy(replica.wait_ready().client, "a") == text
            assert compiled(replica) == (keys, kernels)
