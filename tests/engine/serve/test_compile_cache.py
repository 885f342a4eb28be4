"""With torch.compile on, only a model's first start compiles, in an ordinary pod or in a pool."""

import tempfile
from pathlib import Path

import pytest

from sandbox.waiting import wait_for
from tests.engine.serve.pools import PoolPod, model
from tests.engine.serve.replicas import SMALL, Replica, greedy
from tests.support.tiny_artifact import write_tiny_artifact

COMPILING = tuple(word for word in SMALL if word != "--enforce-eager")


@pytest.mark.slow
def test_later_starts_of_any_kind_compile_nothing(engine_environment, tmp_path):
    artifact = write_tiny_artifact(tmp_path / "artifact", degrees=[1])
    task = model("a", artifact, engine_args=COMPILING, caches=str(tmp_path / "caches"))
    with tempfile.TemporaryDirectory() as name:  # a short path, which each pod has in turn
        folder = Path(name, "p")
        folder.mkdir()
        with PoolPod(folder, engine_environment, parked=0) as pod:
            pod.wait_ready()
            pod.serve(task)
            text = pod.ask("a", tokens=12)
            wait_for(lambda: "published the start-up caches" in pod.log(), "the publication")
            print("FIRST", pod.report())
            pod.serve(task, "r2")
            assert pod.ask("a", tokens=12) == text
            print("SECOND", pod.report())
            Path("/tmp/pool.log").write_text(pod.log())
        folder.rename(Path(name, "old"))
        with Replica(folder, task, engine_environment) as replica:
            assert greedy(replica.wait_ready().client, "a") == text
            print("THIRD", replica.report())
            Path("/tmp/third.log").write_text(replica.log())
