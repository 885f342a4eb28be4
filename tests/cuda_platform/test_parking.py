"""A pool's pod on a GPU: the real launcher, `vllm serve`, and vLLM's sleep mode."""

import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from shardlift.contract.door import OFFER_HEADER
from tests.cuda_platform.nodes import RELEASES, gpu_environment, python_of
from tests.engine.serve.pools import PoolPod, model
from tests.support.artifacts import write_copy

ARGUMENTS = ("--worker-cls=sleepers.Sleeper", "--no-async-scheduling", "--no-enable-prefix-caching")


@pytest.mark.parametrize("release", RELEASES)
def test_one_engine_has_the_gpu_at_a_time_and_wakes_with_its_weights(release, family, tmp_path):
    write_copy(family("llama"), tmp_path / "artifact", chunk_size=1 << 20)
    a, b = (model(n, tmp_path / "artifact", sliced=False, engine_args=ARGUMENTS) for n in "ab")
    environment = gpu_environment("H100") | {"GPU_LOCK": str(tmp_path / "gpu")}
    environment["VLLM_SERVER_DEV_MODE"] = "1"
    with (
        tempfile.TemporaryDirectory() as folder,  # a short path
        PoolPod(Path(folder), environment, python=python_of(release)) as pod,
    ):
        pod.wait_ready()
        turns = [(pod.serve(task), pod.ask(task.served_name)) for task in (a, b, a, b)]
        assert [start for start, _ in turns] == ["Warm", "Warm", "Parked", "Parked"]
        assert turns[0][1] == turns[2][1] != turns[1][1] == turns[3][1]
        assert pod.log().count("Sleep mode freed") == 3
        assert pod.state().failures == ()
        assert "starting without the speed-up" not in pod.log()
        for path in ("/sleep", "/wake_up", "/collective_rpc"):
            request = urllib.request.Request(pod.engine_url() + path, b"", {OFFER_HEADER: "team/b"})
            with pytest.raises(urllib.error.HTTPError, match="404"):
                urllib.request.urlopen(request)


@pytest.mark.parametrize("release", RELEASES)
def test_parking_goes_by_the_memory_that_the_workers_measure(release, family, tmp_path):
    """The weights are 65 MiB, for which PyTorch pins 128 MiB. The GPU holds two engines."""
    write_copy(family("llama"), tmp_path / "artifact", chunk_size=1 << 20)
    a, b, c = (model(n, tmp_path / "artifact", sliced=False, engine_args=ARGUMENTS) for n in "abc")
    (cgroup := tmp_path / "cgroup").mkdir()
    (cgroup / "memory.max").write_text(str(40 << 30))

    def leave_spare(mebibytes):
        """Beyond the 4 GiB that are kept for the engine that is awake."""
        (cgroup / "new").write_text(str((36 << 30) - (mebibytes << 20)))
        (cgroup / "new").rename(cgroup / "memory.current")

    leave_spare(130)
    environment = gpu_environment("H100") | {"GPU_LOCK": str(tmp_path / "gpu"), "GPU_CONTEXTS": "2"}
    with (
        tempfile.TemporaryDirectory() as folder,
        PoolPod(Path(folder), environment, cgroup=cgroup, python=python_of(release)) as pod,
    ):
        pod.wait_ready()
        assert [pod.serve(task) for task in (a, b, c, a)] == ["Warm", "Warm", "Warm", "Parked"]
        pod.wait_parked("c")
        assert pod.log().count("needs the GPU memory of a parked engine") == 1
        leave_spare(126)
        assert pod.serve(c) == "Parked"
        assert (pod.state().parked, pod.state().failures) == ((), ())
