"""Preprocessing runs that are repeated, overlap, race or are killed."""

import itertools
import os
import shutil
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sandbox.waiting import wait_for
from shardlift.contract.model import Degree
from shardlift.errors import ShardliftError
from shardlift.preprocess.slicer_client import ChildSlicer, Slicer
from shardlift.transfer.artifacts import list_degrees, read_manifest, verify_files
from shardlift.transfer.factory import open_location
from shardlift.transfer.folder import FolderLocation
from shardlift.transfer.folder_upload import FolderUpload
from tests.support.checkpoints import tiny_llama
from tests.support.slicing import cut, files_in, rank_bytes

TIMEOUT_SECONDS = 120


class Watched(Slicer):
    """The real slicer, with a record of its jobs."""

    def __init__(self, slicer, before_job=lambda job: None, before_answer=lambda: None):
        super().__init__(slicer.socket_path)
        self.jobs, self.started = [], False
        self._before_job, self._before_answer = before_job, before_answer

    def start(self):
        self.started = True

    def slice(self, job, answer):
        self.jobs.append(job)
        self._before_job(job)
        return super().slice(job, lambda question: self._before_answer() or answer(question))


def assert_whole(artifact, degree=2):
    location = open_location(str(artifact))
    manifest = read_manifest(location, Degree(tensor=degree))
    verify_files(location, manifest, [entry.path for entry in manifest.files])


def test_an_existing_degree_does_no_work(pinned_slicer, llama, reference):
    slicer, before = Watched(pinned_slicer), open_location(str(reference)).list()
    cut(slicer, f"{llama}/", f"{reference}/", 2, 4)
    assert not slicer.started
    assert open_location(str(reference)).list() == before


@pytest.mark.parametrize("name", ["rank-00000.safetensors", "manifest.json"])
def test_a_damaged_degree_is_made_again(pinned_slicer, llama, reference, tmp_path, name):
    shutil.copytree(reference / "tp1", tmp_path / "tp1")
    os.truncate(tmp_path / "tp1" / name, 100)
    assert_whole(cut(pinned_slicer, llama, tmp_path, 1), 1)


def test_an_artifact_never_mixes_models_or_settings(pinned_slicer, llama, reference, tmp_path):
    before = files_in(reference)
    with pytest.raises(ShardliftError, match="another source"):
        cut(pinned_slicer, tiny_llama(tmp_path, seed=1), reference, 1, pipeline=2)
    with pytest.raises(ShardliftError, match="made with dtype float32"):
        cut(pinned_slicer, llama, reference, 2, dtype="float16")
    assert files_in(reference) == before


def test_ranks_made_one_by_one_publish_with_the_last(pinned_slicer, llama, reference, tmp_path):
    artifact = cut(pinned_slicer, llama, tmp_path / "a", 2, rank=1)
    assert list(rank_bytes(artifact / "tp2")) == ["rank-00001.safetensors"]
    assert list_degrees(open_location(str(artifact))) == []
    with pytest.raises(ShardliftError, match="being made from another source"):
        cut(pinned_slicer, tiny_llama(tmp_path / "other", seed=1), artifact, 2, rank=0)

    cut(pinned_slicer, llama, artifact, 2, rank=0)
    assert_whole(artifact)
    assert files_in(artifact / "tp2") == files_in(reference / "tp2")


class Killed(Exception):
    pass


def test_a_run_killed_at_any_write_shows_nothing_half_and_is_resumed(
    pinned_slicer, llama, reference, tmp_path, monkeypatch
):
    """Writes are atomic, so a death at any moment leaves what a death between two would."""
    writes_left = 0

    def mortal(write):
        def counted(*arguments, **options):
            nonlocal writes_left
            writes_left -= 1
            if writes_left < 0:
                raise Killed
            return write(*arguments, **options)

        return counted

    for name in ("write", "upload", "delete"):
        monkeypatch.setattr(FolderLocation, name, mortal(getattr(FolderLocation, name)))
    for name in ("put", "complete"):
        monkeypatch.setattr(FolderUpload, name, mortal(getattr(FolderUpload, name)))
    for allowed in itertools.count():
        artifact, slicer, writes_left = tmp_path / str(allowed), pinned_slicer, allowed
        try:
            cut(slicer, llama, artifact, 1)
            break
        except Killed:
            if list_degrees(open_location(str(artifact))):
                assert_whole(artifact, 1)
        writes_left = 100
        assert_whole(cut(slicer, llama, artifact, 1), 1)
        for partial in artifact.glob("tp1/*.partial"):  # begun, but not yet in a journal
            assert not partial.stat().st_size
            partial.unlink()
        assert files_in(artifact / "tp1") == files_in(reference / "tp1")
        assert rank_bytes(artifact / "tp1") == rank_bytes(reference / "tp1")
    assert allowed >= 8


def race(slicer, artifact, *sources):
    """Slices the sources into one artifact at once, and returns each run's exception or None.

    Every run finds the artifact empty before any of them slices.
    """
    barrier = threading.Barrier(len(sources), timeout=TIMEOUT_SECONDS)
    watched = Watched(slicer, lambda job: job.rank or barrier.wait())
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(cut, watched, source, artifact, 2) for source in sources]
    return [run.exception() for run in runs]


def test_two_runs_racing_in_a_bucket_both_succeed(pinned_slicer, llama, reference, bucket):
    source = bucket.upload(llama, "llama")
    assert race(pinned_slicer, f"{bucket.uri}/shards", source, f"{source}/") == [None, None]
    assert_whole(f"{bucket.uri}/shards")
    assert len(bucket.keys("shards/")) == len(files_in(reference / "tp2"))
    for name, data in rank_bytes(reference / "tp2").items():
        assert bucket.read(f"shards/tp2/{name}") == data


def test_of_two_models_racing_for_one_artifact_one_wins_whole(
    pinned_slicer, llama, bucket, tmp_path
):
    errors = race(pinned_slicer, f"{bucket.uri}/shards", llama, tiny_llama(tmp_path, seed=1))
    [loser] = filter(None, errors)
    assert loser.reason in ("ArtifactInUse", "ArtifactMismatch")
    assert_whole(f"{bucket.uri}/shards")


def test_a_checkpoint_rewritten_during_the_run_is_refused(pinned_slicer, tmp_path):
    source = tiny_llama(tmp_path / "model")
    slicer = Watched(pinned_slicer, lambda job: job.rank and tiny_llama(source, seed=1))
    with pytest.raises(ShardliftError, match="has changed"):
        cut(slicer, source, tmp_path / "a", 2)
    assert list_degrees(open_location(str(tmp_path / "a"))) == []


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_a_coordinator_that_fails_cancels_the_slicing(pinned_slicer, llama, tmp_path):
    with pytest.raises(ShardliftError) as raised:
        cut(pinned_slicer, llama, tmp_path, 2, scratch_bytes=0)
    assert raised.value.reason == "ScratchNeeded"
    wait_for(lambda: not children(pinned_slicer.process.pid), "the job's processes to end")


@pytest.mark.parametrize(
    ("depth", "death", "reason", "words"),
    [
        (2, signal.SIGKILL, "SlicerOutOfMemory", "lack of memory"),
        (2, signal.SIGSEGV, "SlicerCrashed", "Segmentation fault"),
        (1, signal.SIGKILL, "SlicerCrashed", "ended while working on rank-00000"),
    ],
)
def test_a_slicer_that_dies_is_explained(
    pinned_slicer, llama, tmp_path, depth, death, reason, words
):
    def kill():
        [supervisor] = children(server)
        for pid in [supervisor, *children(supervisor)][depth - 1 :]:
            os.kill(pid, death)

    server = pinned_slicer.process.pid
    wait_for(lambda: not children(server), "earlier jobs to end")
    with pytest.raises(ShardliftError) as raised:
        cut(Watched(pinned_slicer, before_answer=kill), llama, tmp_path, 1)
    error = raised.value
    assert (error.reason, error.transient) == (reason, True)
    assert words in str(error)


def test_the_slicer_gets_no_credentials_and_reports_a_broken_vllm(llama, tmp_path, monkeypatch):
    (tmp_path / "vllm").mkdir()
    (tmp_path / "vllm/__init__.py").touch()
    (tmp_path / "torch.py").write_text(
        "import os; raise ImportError(os.environ['HF_TOKEN'] or 'ABI')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("SHARDLIFT_ENGINE_PYTHON", sys.executable)
    monkeypatch.setenv("HF_TOKEN", "secret")
    with ChildSlicer() as slicer, pytest.raises(ShardliftError, match=r"cannot import vLLM.*ABI"):
        cut(slicer, llama, tmp_path / "a", 1)
