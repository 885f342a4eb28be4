"""Merging needs neither vLLM nor torch. The fixture is version 1 of the origins format."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from shardlift.artifact.manifest import Manifest, Shard
from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.contract.regions import Region
from shardlift.errors import ShardliftError
from shardlift.sources.assembly import AssemblyPlan, TensorPart, assemble_checkpoint
from shardlift.sources.fetch import fetch_checkpoint
from shardlift.sources.inspection import inspect_source
from shardlift.transfer.artifacts import describe_file
from tests.support.checkpoints import LLAMA, write_config_and_tokenizer

WEIGHT = np.arange(12, dtype=np.float16).reshape(3, 4)
NORM = np.array([7, 8], dtype=np.float16)


@pytest.fixture
def origins():
    return list(
        map(json.loads, Path(__file__).with_name("origins-v1.jsonl").read_text().splitlines())
    )


def artifact(root, origins):
    """Writes an artifact at TP 2, and returns it as a Source.

    Each rank holds half of the weight's columns, transposed, and all of the norm.
    """
    folder = root / "artifact/tp2"
    write_config_and_tokenizer(folder, LLAMA)
    shards = [Shard(rank=rank, path=f"rank-{rank:05d}.safetensors") for rank in range(2)]
    for shard, half in zip(shards, np.hsplit(WEIGHT, 2), strict=True):
        save_file({"fused": half.T.copy(), "norm": NORM}, folder / shard.path)
    lines = "".join(f"{json.dumps(rank)}\n" for rank in origins)
    (folder / "origins.json.gz").write_bytes(gzip.compress(lines.encode()))
    manifest = Manifest(
        source=Source(uri="hf://tiny/llama", identity="abc"),
        degree=Degree(tensor=2),
        dtype="float16",
        vllm_version="0.33.0",
        files=[describe_file(file, file.name) for file in folder.iterdir()],
        shards=shards,
    )
    (folder / "manifest.json").write_bytes(manifest.to_bytes())
    return Source(uri=str(folder.parent))


def test_version_1_merges(tmp_path, origins):
    merged = fetch_checkpoint(artifact(tmp_path, origins), tmp_path)
    tensors = load_file(merged / "model.safetensors")
    assert {name: tensor.tolist() for name, tensor in tensors.items()} == {
        "weight": WEIGHT.tolist(),
        "norm": NORM.tolist(),
    }
    assert json.loads((merged / "config.json").read_text())["torch_dtype"] == "float16"


def test_a_tensor_that_vllm_transformed_is_refused_by_name(tmp_path, origins):
    for rank in origins:
        rank["copies"], rank["computed"] = rank["copies"][1:], ["weight"]
    with pytest.raises(ShardliftError, match="vLLM transformed weight") as raised:
        fetch_checkpoint(artifact(tmp_path, origins), tmp_path / "merged")
    assert raised.value.reason == "NotInvertible"
    assert not list(tmp_path.glob("merged/*/*"))


def test_a_later_version_is_refused(tmp_path, origins):
    with pytest.raises(ShardliftError, match="this release cannot read"):
        fetch_checkpoint(
            artifact(tmp_path, [rank | {"formatVersion": 2} for rank in origins]), tmp_path
        )


def test_a_part_outside_its_tensor_is_refused(tmp_path, origins):
    origins[1]["copies"][0][3][0] = 1
    with pytest.raises(ShardliftError, match=r"weight in rank-00001\.safetensors is not where"):
        fetch_checkpoint(artifact(tmp_path, origins), tmp_path)


def test_a_ready_made_artifact_keeps_its_dtype_and_task(tmp_path, origins):
    source = artifact(tmp_path, origins)
    assert inspect_source(source, ModelSettings()).ready_degrees == (Degree(tensor=2),)
    for settings in (ModelSettings(dtype="float32"), ModelSettings(task="Embed")):
        with pytest.raises(ShardliftError, match="dtype float16 for the task Generate"):
            inspect_source(source, settings)
    with pytest.raises(ShardliftError, match="Name the folder above it"):
        inspect_source(Source(uri=f"{source.uri}/tp2"), ModelSettings())


def test_an_artifact_that_lost_a_rank_is_refused_at_inspection(tmp_path, origins):
    source = artifact(tmp_path, origins)
    Path(source.uri, "tp2/rank-00001.safetensors").unlink()
    with pytest.raises(ShardliftError, match=r"incomplete: tp2/rank-00001\.safetensors"):
        inspect_source(source, ModelSettings())


def test_a_large_checkpoint_is_written_as_indexed_files(tmp_path):
    (tmp_path / "bytes").write_bytes(NORM.tobytes())
    whole = Region(0, (2,), (1,))
    plan = AssemblyPlan("F16", (2,), [TensorPart(tmp_path / "bytes", 0, 4, whole, whole)])
    assemble_checkpoint(dict.fromkeys("abc", plan), tmp_path, file_bytes=8)
    index = json.loads((tmp_path / "model.safetensors.index.json").read_text())
    assert index["weight_map"]["c"] == "model-00002-of-00002.safetensors"
    for name, file in index["weight_map"].items():
        assert load_file(tmp_path / file)[name].tolist() == NORM.tolist()
