"""A degree of version 2, a copy of version 1 and a note of version 1, as they were stored."""

import json
from pathlib import Path

import pytest

from shardlift.artifact.manifest import parse_copy_manifest, parse_manifest
from shardlift.contract.model import Degree
from shardlift.errors import ShardliftError
from shardlift.loader import mismatches
from shardlift.transfer.artifacts import read_copy_manifest, read_manifest, verify_files
from shardlift.transfer.factory import open_location

STORED = Path(__file__).with_name("version-2")
ARTIFACT = open_location(str(STORED))


def test_each_opens_whole():
    degree, copy = read_manifest(ARTIFACT, Degree()), read_copy_manifest(ARTIFACT)
    for manifest in (degree, copy):
        verify_files(ARTIFACT, manifest, [entry.path for entry in manifest.files])
    shard = degree.shard(0, 0)
    assert degree.weight_files == ("rank-00000.safetensors", "mtp-00000.safetensors")
    assert shard.state == {"experts._loaded_expert_biases": "{'w2_bias'}"}
    assert (shard.cache[0].token_bytes, shard.cache[0].window) == (512, 128)
    assert copy.weights == ("model-00001-of-00001.safetensors",)
    assert mismatches.recall(str(STORED / "caches"), "example") == "the experts are padded"


@pytest.mark.parametrize(
    ("folder", "change"),
    [
        ("checkpoint", lambda m: m.update(weights=["../other.safetensors"])),
        ("checkpoint", lambda m: m.update(weights=m["weights"] * 2)),
        ("checkpoint", lambda m: m["files"].pop()),
        ("checkpoint", lambda m: m.update(formatVersion=3)),
        ("tp1", lambda m: m["shards"][0]["mtp"].update(path="config.json")),
    ],
)
def test_a_manifest_that_does_not_hold_together_is_refused(folder, change):
    fields = json.loads((STORED / folder / "manifest.json").read_text())
    change(fields)
    with pytest.raises(ShardliftError):
        (parse_manifest if folder == "tp1" else parse_copy_manifest)(json.dumps(fields).encode())


def test_a_note_that_cannot_be_read_costs_only_time(tmp_path):
    (tmp_path / mismatches.note_name("key")).write_text("{")
    assert mismatches.recall(str(tmp_path), "key") is None
