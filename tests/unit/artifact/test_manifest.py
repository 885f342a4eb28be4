import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardlift
from shardlift.artifact.manifest import MAX_MANIFEST_BYTES, parse_manifest
from shardlift.artifact.paths import is_contained
from shardlift.contract.model import Degree, shard_name
from shardlift.errors import ShardliftError
from tests.support.fuzzing import SEEDED, damaged_bytes, damaged_json

VERSION_1 = Path(__file__).parent / "version-1"
TEXT = (VERSION_1 / "tp2/manifest.json").read_bytes()


def changed(change):
    fields = json.loads(TEXT)
    change(fields)
    return json.dumps(fields).encode()


def test_an_artifact_of_format_version_1_still_loads():
    assert shardlift.load(VERSION_1, 2, 1)["weight"].tolist() == [[6, 7, 8], [9, 10, 11]]
    manifest = parse_manifest(TEXT)
    assert manifest.shard(0, 1).quantization == {"layer": "Fp8LinearMethod"}
    assert (manifest.source.identity, manifest.model_files) == ("0123abcd", ("config.json",))
    assert parse_manifest(manifest.to_bytes()) == manifest


def test_shards_are_numbered_stage_by_stage():
    assert shard_name(Degree(tensor=4, pipeline=2), 1, 2) == "rank-00006.safetensors"


def test_fields_of_a_later_release_are_ignored_and_a_later_format_is_refused():
    assert parse_manifest(changed(lambda m: m.update(new=1))) == parse_manifest(TEXT)
    with pytest.raises(ShardliftError, match="Upgrade Shardlift"):
        parse_manifest(changed(lambda m: m.update(formatVersion=4, files=None)))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m: m.pop("formatVersion"), "no formatVersion"),
        (lambda m: m.pop("dtype"), "dtype: Field required"),
        (lambda m: m.update(chunkSize=0), "chunkSize"),
        (lambda m: m["files"][1]["checksums"].pop(), "one checksum for each chunk"),
        (lambda m: m["files"][1].update(size=10**30), "one checksum for each chunk"),
        (lambda m: m["files"].append(m["files"][0]), "listed twice"),
        (lambda m: m["files"][0].update(path="rank-00000.safetensors/x"), "inside another file"),
        (lambda m: m["files"].pop(), "lacks rank-00001"),
        (lambda m: m["shards"].pop(), "each shard of tp2 once"),
        (lambda m: m["shards"][0].update(path="rank-00001.safetensors"), "lacks rank-00000"),
        (lambda m: m["degree"].update(tensor=1), "has no rank 1"),
        (lambda m: m["degree"].update(tensor=10**18), "each shard"),
    ],
)
def test_an_inconsistent_manifest_is_refused_by_name(change, words):
    with pytest.raises(ShardliftError, match=words) as caught:
        parse_manifest(changed(change))
    assert caught.value.reason == "InvalidManifest"


@pytest.mark.parametrize(
    "path", ["../x", "a/../../x", "/etc/x", "", ".", "a//b", "a\\b", "a\0", "\ud800", "n" * 256]
)
def test_a_path_that_could_leave_the_folder_is_refused(path):
    with pytest.raises(ShardliftError, match=r"files\.0\.path"):
        parse_manifest(changed(lambda m: m["files"][0].update(path=path)))


@SEEDED
@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "a", " ", "~"]), max_size=8).map("".join))
def test_a_path_that_is_accepted_stays_inside(path):
    folder = Path("/absent/folder")
    assert not is_contained(path) or folder in (folder / path).resolve().parents


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: TEXT.ljust(MAX_MANIFEST_BYTES + 1), "limit of 32 MiB"),
        (lambda: b"[" * 1_000_000, "not JSON"),
        (lambda: b'{"formatVersion": ' + b"9" * 1_000_000 + b"}", "not JSON"),
        (lambda: changed(lambda m: m.update(files=[0] * 1_000_000)), r"files\.0:"),
    ],
)
def test_an_oversized_manifest_is_refused(data, words):
    with pytest.raises(ShardliftError, match=words):
        parse_manifest(data())


@SEEDED
@given(damaged_json(json.loads(TEXT)) | damaged_bytes(TEXT))
def test_any_input_gives_a_sound_manifest_or_one_short_message(data):
    try:
        manifest = parse_manifest(data)
    except ShardliftError as error:
        assert len(str(error)) < 800
        return
    assert all(is_contained(entry.path) for entry in manifest.files)
    assert manifest.file(manifest.shard(0, manifest.degree.tensor - 1).path)
