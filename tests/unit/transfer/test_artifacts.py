"""shardlift.load(), pull and verify, on a folder."""

import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import torch

import shardlift
from shardlift.artifact.header import parse_header
from shardlift.errors import ShardliftError
from shardlift.feed.tensors import TensorWriter
from shardlift.rank_tensors import stream_into
from shardlift.transfer import progress
from shardlift.transfer.artifacts import fetch_header, open_file
from shardlift.transfer.factory import open_location
from shardlift.transfer.files import atomic_file
from shardlift.transfer.spans import cut_file
from shardlift_operator.cli import pull, verify
from tests.support.artifacts import (
    SMALL_CHUNK,
    assert_holds,
    blank_tensors,
    flip_byte,
    random_artifact,
)
from tests.support.checkpoints import tiny_llama
from tests.support.slicing import copy

FIRST, SECOND = "rank-00000.safetensors", "rank-00001.safetensors"


@pytest.fixture
def artifact(tmp_path):
    random_artifact(tmp_path / "artifact", tensor=1)
    random_artifact(tmp_path / "artifact", tensor=2)
    return tmp_path / "artifact"


def shardlift_command(*arguments):
    command = [sys.executable, "-m", "shardlift_operator", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_load_returns_the_ranks_tensors_and_logs_the_speed(artifact, caplog):
    with caplog.at_level(logging.INFO, "shardlift"):
        tensors = shardlift.load(f"{artifact}/", tp_degree=2, tp_rank=1)
    assert_holds(tensors, artifact / "tp2" / SECOND)
    assert re.search(r"437\.\d\d kB in [\d.]+ s \([\d.]+ GB/s\)", caplog.text)


def test_load_takes_a_pipeline_stage(artifact):
    random_artifact(artifact, tensor=2, pipeline=2)
    tensors = shardlift.load(artifact, 2, 0, pp_degree=2, pp_rank=1)
    assert_holds(tensors, artifact / "tp2-pp2/rank-00002.safetensors")


def test_a_header_longer_than_a_chunk_and_a_shard_longer_than_the_ring_stream_through(tmp_path):
    many = [(f"layer.{number}", "I32", (700,)) for number in range(200)]
    manifest = random_artifact(tmp_path, tensors=many, chunk_size=4096)
    file, entry = open_file(open_location(str(tmp_path)), manifest, FIRST), manifest.file(FIRST)
    header = parse_header(fetch_header(file, entry, 4096), FIRST)
    tensors = blank_tensors(header)
    stream_into(TensorWriter(header, tensors, FIRST), file, cut_file(entry, 4096), lambda _: None)
    assert_holds(tensors, tmp_path / "tp1" / FIRST)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_load_puts_tensors_on_the_gpu(artifact):
    tensors = shardlift.load(artifact, device="cuda")
    assert all(tensor.is_cuda for tensor in tensors.values())
    assert_holds(tensors, artifact / "tp1" / FIRST)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tp_degree": 4}, "no shards for TP degree 4 .* it has 1 and 2. Run: .* --tp-degree 4"),
        ({"pp_degree": 2}, "degree 1 with 2 stages .* --pp-degree 2"),
        ({"tp_degree": 2, "tp_rank": 2}, "rank from 0 to 1"),
        ({"device": "cuda:99"}, "not available"),
        ({"device": "abacus"}, "not available"),
    ],
)
def test_what_is_not_there_is_refused_with_what_is(artifact, options, words):
    with pytest.raises(ShardliftError, match=words):
        shardlift.load(artifact, **options)


DAMAGE = {
    "flipped first byte": lambda root: flip_byte(root / "tp2" / SECOND, 0),
    "flipped byte": lambda root: flip_byte(root / "tp2" / SECOND, 5 * SMALL_CHUNK - 1),
    "flipped last byte": lambda root: flip_byte(root / "tp2" / SECOND, -1),
    "short file": lambda root: os.truncate(root / "tp2" / SECOND, 4 * SMALL_CHUNK),
    "long file": lambda root: os.truncate(root / "tp2" / SECOND, 1 << 20),
    "missing file": lambda root: (root / "tp2" / SECOND).unlink(),
    "another rank": lambda root: shutil.copy(root / "tp2" / FIRST, root / "tp2" / SECOND),
    "another degree": lambda root: shutil.copy(root / "tp1" / FIRST, root / "tp2" / SECOND),
    "folder of another degree": lambda root: shutil.copytree(
        root / "tp1", root / "tp2", dirs_exist_ok=True
    ),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_passes_neither_load_nor_pull_nor_verify(artifact, tmp_path, damage):
    damage(artifact)
    for action in (
        lambda: shardlift.load(artifact, 2, 1),
        lambda: pull.command(str(artifact), tmp_path / "out", tp_degree=2),
        lambda: verify.command(str(artifact)),
    ):
        with pytest.raises(ShardliftError, match=r"tp2/\S+ is damaged") as caught:
            action()
        assert caught.value.reason == "DamagedArtifact"
    assert not list(tmp_path.glob("out/*"))


def test_pull_fetches_one_rank_and_replaces_a_truncated_copy(artifact, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / SECOND).write_bytes(b"half")
    result = shardlift_command("pull", artifact, out, "--tp-degree", 2, "--tp-rank", 1)
    assert result.returncode == 0 and "GB/s" in result.stderr
    assert sorted(os.listdir(out)) == ["config.json", SECOND]
    assert (out / SECOND).read_bytes() == (artifact / "tp2" / SECOND).read_bytes()


def test_pull_restores_a_compressed_copy_as_a_checkpoint(tmp_path):
    source, out = tiny_llama(tmp_path / "source"), tmp_path / "out"
    artifact = copy(None, source, tmp_path / "artifact", compress=True)
    assert "pull --copy" in shardlift_command("merge", artifact, tmp_path / "merged").stderr
    assert shardlift_command("pull", artifact, out, "--copy").returncode == 0
    (weights,) = out.glob("*.safetensors*")
    assert weights.read_bytes() == (source / "model.safetensors").read_bytes()
    assert (out / "config.json").read_bytes() == (source / "config.json").read_bytes()


def test_pull_to_tmpfs_writes_exactly_the_file_through_huge_pages(tmp_path):
    random_artifact(tmp_path, tensors=[("large", "U8", (9_000_001,))], chunk_size=4 << 20)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as out:
        pull.command(str(tmp_path), Path(out))
        assert Path(out, FIRST).read_bytes() == (tmp_path / "tp1" / FIRST).read_bytes()


def test_verify_names_the_damage_of_every_degree_without_a_traceback(artifact, capsys):
    verify.command(str(artifact))
    assert "is intact: tp1, tp2" in capsys.readouterr().out
    flip_byte(artifact / "tp1/config.json", 1)
    (artifact / "tp2/manifest.json").write_text("{")
    result = shardlift_command("verify", artifact)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "tp1/config.json is damaged" in result.stderr
    assert "tp2/manifest.json is not a valid manifest" in result.stderr


def test_verify_does_not_call_an_empty_folder_intact(tmp_path):
    (tmp_path / "tp1").mkdir()
    with pytest.raises(ShardliftError, match="holds no artifact"):
        verify.command(str(tmp_path))


@pytest.mark.parametrize(
    "uri", ["", "ftp://bucket/a", "gs://", "az://", "s3://", "s3://bucket/../other"]
)
def test_a_place_that_is_neither_folder_nor_bucket_is_refused(uri):
    with pytest.raises(ShardliftError):
        open_location(uri)


@pytest.mark.parametrize("path", ["../outside", "a/../../outside", "/outside"])
def test_no_path_leaves_its_location(tmp_path, path):
    location = open_location(str(tmp_path / "inside"))
    for action in (location.read, location.stat, location.delete, location.child, location.open):
        with pytest.raises(ShardliftError, match="is not a path inside"):
            action(path)


def test_links_are_followed_and_a_loop_of_them_ends(tmp_path):
    (tmp_path / "blob").write_text("abc")
    (snapshot := tmp_path / "snapshot").mkdir()
    for name, target in (("file", "../blob"), ("loop", "."), ("dangling", "absent")):
        (snapshot / name).symlink_to(target)
    assert [(e.path, e.size) for e in open_location(str(snapshot)).list()] == [("file", 3)]


def test_an_unfinished_write_in_a_folder_is_no_file_and_can_be_cleared(tmp_path):
    location = open_location(str(tmp_path))
    with pytest.raises(ShardliftError), atomic_file(tmp_path / "tp1/file"):
        (upload,) = location.unfinished_uploads()
        assert location.list() == []
        location.abort_upload(upload)
    assert not os.listdir(tmp_path)


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(caplog, capsys, monkeypatch):
    caplog.set_level(logging.INFO, "shardlift")
    monkeypatch.setattr(progress, "_LOG_EVERY_SECONDS", 0)
    with progress.show_progress("Work", 4_000_000) as advance:
        advance(1_000_000)
    assert caplog.messages[0] == "Work: 1.00 MB of 4.00 MB"
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_INTERACTIVE", "1")
    with progress.show_progress("Work", 4_000_000) as advance:
        advance(1_000_000)
    assert "1.0/4.0 MB" in capsys.readouterr().err
