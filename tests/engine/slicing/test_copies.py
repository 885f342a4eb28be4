"""The verified copy of a checkpoint, for what cannot be served from shards."""

import os
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file

from shardlift.contract.model import Degree
from shardlift.errors import ShardliftError
from shardlift.transfer.artifacts import read_copy_manifest, read_manifest, verify_files
from shardlift.transfer.folder import FolderLocation
from shardlift.transfer.folder_upload import FolderUpload
from tests.engine.serve.replicas import SHARDLIFT
from tests.support.artifacts import flip_byte
from tests.support.checkpoints import tiny_llama
from tests.support.slicing import assert_same_tensors, copy, cut, files_in, rank_bytes, tensors_in


def assert_is_copy_of(artifact, source):
    location = FolderLocation(artifact)
    manifest = read_copy_manifest(location)
    verify_files(location, manifest, [entry.path for entry in manifest.files])
    assert files_in(artifact / "checkpoint") == sorted(
        ["manifest.json", *(entry.path for entry in manifest.files)]
    )
    assert_same_tensors(tensors_in(artifact / "checkpoint"), tensors_in(source))
    assert (artifact / "checkpoint/config.json").read_text() == (source / "config.json").read_text()


def test_what_is_quantized_while_it_loads_is_copied_instead(slicer, llama, tmp_path):
    with pytest.raises(ShardliftError) as raised:
        cut(slicer, llama, tmp_path, 1, dtype="auto", layout_args=["--quantization=fp8"])
    assert (raised.value.reason, raised.value.transient) == ("Unsliceable", False)
    assert [folder.name for folder in tmp_path.iterdir() if any(folder.iterdir())] == ["checkpoint"]
    assert_is_copy_of(tmp_path, llama)


def test_a_pickle_is_copied_as_safetensors(pinned_slicer, llama, tmp_path):
    source = tiny_llama(tmp_path / "source")
    torch.save({n: t.clone() for n, t in tensors_in(source).items()}, source / "pytorch_model.bin")
    (source / "model.safetensors").unlink()
    assert_is_copy_of(copy(pinned_slicer, source, tmp_path / "a"), llama)


def test_a_copy_that_is_cut_off_sends_no_part_again(llama, tmp_path, monkeypatch):
    sent, put = [], FolderUpload.put

    def put_until_cut_off(self, *part):
        sent.append(name := self.uri.rpartition("/")[2])
        if name == "model-00003-of-00003.safetensors" and sent.count(name) == 1:
            raise ShardliftError("cut off")
        put(self, *part)

    monkeypatch.setattr(FolderUpload, "put", put_until_cut_off)
    with pytest.raises(ShardliftError, match="cut off"):
        copy(None, llama, tmp_path)
    assert not (tmp_path / "checkpoint/manifest.json").exists()
    assert_is_copy_of(copy(None, llama, tmp_path), llama)
    assert sent.count("model-00001-of-00003.safetensors") == 1


def test_an_artifact_holds_one_model(pinned_slicer, llama, tmp_path):
    other = tiny_llama(tmp_path / "other", seed=1)
    copy(None, llama, tmp_path / "a")
    cut(pinned_slicer, llama, tmp_path / "b", 1)
    for add in (
        lambda: copy(None, other, tmp_path / "a"),
        lambda: cut(pinned_slicer, other, tmp_path / "a", 1),
        lambda: copy(None, other, tmp_path / "b"),
    ):
        with pytest.raises(ShardliftError, match="another source"):
            add()


def test_verifying_makes_a_damaged_copy_or_degree_again(pinned_slicer, llama, tmp_path):
    whole = rank_bytes(cut(pinned_slicer, llama, copy(None, llama, tmp_path), 1) / "tp1")
    flip_byte(tmp_path / "tp1/rank-00000.safetensors", 500_000)
    flip_byte(tmp_path / "checkpoint/model-00002-of-00003.safetensors", 100_000)
    assert rank_bytes(cut(pinned_slicer, llama, tmp_path, 1) / "tp1") != whole
    assert rank_bytes(cut(pinned_slicer, llama, tmp_path, 1, verify=True) / "tp1") == whole
    assert_is_copy_of(copy(None, llama, tmp_path, verify=True), llama)


def test_the_index_decides_between_two_tensors_of_one_name(pinned_slicer, reference, tmp_path):
    source = tiny_llama(tmp_path / "m", files=3)
    name, last = "model.embed_tokens.weight", source / "model-00003-of-00003.safetensors"
    stale = {n: t.clone() for n, t in load_file(last).items()} | {name: torch.ones(300, 128)}
    save_file(stale, last)
    artifact = cut(pinned_slicer, source, copy(None, source, tmp_path / "a"), 1)
    assert rank_bytes(artifact / "tp1") == rank_bytes(reference / "tp1")
    assert read_copy_manifest(FolderLocation(artifact)).ignored == {last.name: (name,)}


def test_the_manifest_has_the_cache_that_vllms_layers_report(reference):
    manifest = read_manifest(FolderLocation(reference), Degree(tensor=2))
    [layers] = manifest.shard(0, 1).cache
    assert (layers.count, layers.token_bytes, layers.window) == (2, 2 * 32 * 4, None)
    assert manifest.format_version == 2


def test_the_command_copies_and_verifies_with_no_engine(llama, tmp_path):
    def run(*words):
        environment = os.environ | {"SHARDLIFT_ENGINE_PYTHON": "absent"}
        return subprocess.run([*SHARDLIFT, *words], env=environment, capture_output=True, text=True)

    assert run("preprocess", llama, tmp_path, "--copy").returncode == 0
    assert "is intact: checkpoint" in run("verify", tmp_path).stdout
    flip_byte(tmp_path / "checkpoint/model-00001-of-00003.safetensors", 100_000)
    assert "model-00001-of-00003.safetensors" in run("verify", tmp_path).stderr
