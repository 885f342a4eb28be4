"""A pool's pod on a GPU: the real launcher, `vllm serve`, and vLLM's sleep mode."""

import contextlib
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from shardlift.contract.admission import OFFER_HEADER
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


@pytest.fixture
def models(family, tmp_path):
    write_copy(family("llama"), tmp_path / "artifact", chunk_size=1 << 20)
    return [model(n, tmp_path / "artifact", sliced=False, engine_args=ARGUMENTS) for n in "abc"]


@contextlib.contextmanager
def pool_pod(release, tmp_path, cgroup=None, **variables):
    environment = gpu_environment("H100") | {"GPU_LOCK": str(tmp_path / "gpu")} | variables
    with (
        tempfile.TemporaryDirectory() as folder,
        PoolPod(Path(folder), environment, cgroup=cgroup, python=python_of(release)) as pod,
    ):
        yield pod.wait_ready()


@pytest.mark.parametrize("release", RELEASES)
def test_a_wake_that_lacks_gpu_memory_ends_only_the_least_recently_used(release, models, tmp_path):
    a, b, c = models
    with pool_pod(release, tmp_path, GPU_CONTEXTS="2") as pod:
        assert [pod.serve(task) for task in (a, b, c, a)] == ["Warm", "Warm", "Warm", "Parked"]
        pod.wait_parked("c")
        assert (pod.serve(c), pod.state().failures) == ("Parked", ())
        assert pod.log().count("needs the GPU memory of a parked engine") == 1


@pytest.mark.parametrize(("release", "pinned"), list(zip(RELEASES, (128, 65), strict=True)))
def test_an_engine_sleeps_only_if_what_it_pins_fits(release, pinned, models, tmp_path):
    """The weights take 65 MiB, which vLLM 0.33 has PyTorch round up."""
    a, b, _ = models
    (cgroup := tmp_path / "cgroup").mkdir()
    (cgroup / "memory.max").write_text(str(40 << 30))

    def leave_spare(mebibytes):
        """Leaves this much memory free, beyond the 4 GiB that are kept for the awake engine."""
        (cgroup / "new").write_text(str((36 << 30) - (mebibytes << 20)))
        (cgroup / "new").rename(cgroup / "memory.current")

    leave_spare(pinned)
    with pool_pod(release, tmp_path, cgroup) as pod:
        assert [pod.serve(a), pod.serve(b)] == ["Warm", "Warm"]
        leave_spare(pinned - 1)
        assert (pod.serve(a), pod.state().parked) == ("Parked", ())
        if pinned == 65:  # it has kept its backup, so a second sleep takes nothing
            leave_spare(0)
            assert [pod.serve(b), pod.serve(a)] == ["Warm", "Parked"]
