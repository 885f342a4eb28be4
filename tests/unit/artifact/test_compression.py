"""Compressed chunks: what is stored, and what a reader makes of sound and of damaged ones."""

import json
import random
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import shardlift
from shardlift.artifact.compression import compress, decompress_in_place
from shardlift.artifact.manifest import parse_manifest
from shardlift.contract.model import Degree
from shardlift.errors import ShardliftError
from shardlift.transfer.artifacts import (
    fetch_files,
    read_copy_manifest,
    read_manifest,
    verify_files,
)
from shardlift.transfer.factory import open_location
from tests.support.artifacts import (
    SMALL_CHUNK,
    assert_holds,
    compressed_artifact,
    flip_byte,
    weight_bytes,
)

SHARD = "rank-00000.safetensors"
STORED = f"tp1/{SHARD}.compressed"
WEIGHTS = weight_bytes(SMALL_CHUNK)


def restored(stored, size):
    """Returns the plain chunk, or None if `stored` is refused. Fails on a write past its end."""
    memory = bytearray(bytes(stored).ljust(size, b"\xaa") + b"guard")
    is_sound = decompress_in_place(memoryview(memory)[:size], len(stored))
    assert memory[size:] == b"guard"
    return bytes(memory[:size]) if is_sound else None


def test_bfloat16_weights_shrink_by_a_third_and_come_back_whole():
    chunk = weight_bytes(4 << 20)
    stored = compress(memoryview(chunk))
    assert len(stored) / len(chunk) < 0.68
    assert restored(stored, len(chunk)) == chunk


@given(st.binary(min_size=1, max_size=40), st.integers(1, 3000), st.integers(0, 4000))
def test_any_chunk_is_stored_plain_or_smaller_and_comes_back_whole(pattern, count, at_least):
    chunk = pattern * count
    stored = compress(memoryview(chunk), at_least)
    if stored != chunk:
        assert at_least <= len(stored) < len(chunk)
        assert restored(stored, len(chunk)) == chunk


def test_noise_stays_plain():
    noise = random.Random(0).randbytes(SMALL_CHUNK)
    assert compress(memoryview(noise)) == noise


def frame_without_a_size(data):
    stream = zstandard.ZstdCompressor().compressobj()
    return stream.compress(data) + stream.flush()


def frame_that_understates_its_size():
    frame = zstandard.compress(bytes(2 * SMALL_CHUNK))
    stated = [(size - 256).to_bytes(2, "little") for size in (2 * SMALL_CHUNK, SMALL_CHUNK)]
    assert frame[5:7] == stated[0]
    return frame[:5] + stated[1] + frame[7:]


@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(zstandard.compress(bytes(100 << 20)), id="far too large"),
        pytest.param(zstandard.compress(bytes(SMALL_CHUNK + 2)), id="slightly too large"),
        pytest.param(zstandard.compress(bytes(SMALL_CHUNK - 2)), id="too small"),
        pytest.param(frame_without_a_size(bytes(100 << 20)), id="of no stated size"),
        pytest.param(frame_that_understates_its_size(), id="larger than it states"),
        pytest.param(bytes(compress(memoryview(WEIGHTS)))[:-1], id="cut short"),
        pytest.param(b"x", id="no frame"),
    ],
)
def test_a_frame_of_the_wrong_size_is_refused_and_spoils_no_later_one(stored):
    assert restored(stored, SMALL_CHUNK) is None
    assert restored(compress(memoryview(WEIGHTS)), SMALL_CHUNK) == WEIGHTS


def test_pull_and_load_give_the_plain_shard(tmp_path):
    plain = compressed_artifact(tmp_path / "artifact")[SHARD]
    location = open_location(str(tmp_path / "artifact"))
    manifest, counted = read_manifest(location, Degree()), []
    sizes = manifest.file(SHARD).stored_sizes
    assert SMALL_CHUNK in sizes and sum(sizes) < 0.8 * len(plain)
    fetch_files(location, manifest, [SHARD], tmp_path / "out", counted.append)
    assert (tmp_path / "out" / SHARD).read_bytes() == plain
    assert sum(counted) == len(plain)
    assert_holds(shardlift.load(location.uri), tmp_path / "out" / SHARD)


@pytest.mark.parametrize("offset", [0, 5, 3000, 100_001, 260_000, -50])
def test_a_flipped_bit_in_the_store_is_damage(tmp_path, offset):
    compressed_artifact(tmp_path)
    flip_byte(tmp_path / STORED, offset)
    with pytest.raises(ShardliftError, match=f"{STORED} is damaged") as raised:
        shardlift.load(str(tmp_path))
    assert raised.value.reason == "DamagedArtifact"


@pytest.mark.parametrize(
    "change",
    [
        lambda sizes: sizes.pop(),
        lambda sizes: sizes.append(1),
        lambda sizes: sizes.__setitem__(0, SMALL_CHUNK + 1),
        lambda sizes: sizes.__setitem__(-1, SMALL_CHUNK),
        lambda sizes: sizes.__setitem__(0, 0),
    ],
)
def test_stored_sizes_that_do_not_fit_the_chunks_are_refused(tmp_path, change):
    compressed_artifact(tmp_path)
    fields = json.loads((tmp_path / "tp1/manifest.json").read_text())
    change(fields["files"][1]["storedSizes"])
    with pytest.raises(ShardliftError, match=r"stored ?[sS]izes") as raised:
        parse_manifest(json.dumps(fields).encode())
    assert raised.value.reason == "InvalidManifest"


def test_a_stored_degree_of_version_3_and_a_copy_of_version_2_open_whole():
    artifact = open_location(str(Path(__file__).with_name("version-3")))
    degree, copy = read_manifest(artifact, Degree()), read_copy_manifest(artifact)
    assert (degree.format_version, copy.format_version) == (3, 2)
    for manifest in (degree, copy):
        (weights,) = map(manifest.file, manifest.weight_files)
        assert weights.stored_size < weights.size
        verify_files(artifact, manifest, [entry.path for entry in manifest.files])
