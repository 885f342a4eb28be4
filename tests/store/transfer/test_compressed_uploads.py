"""A checkpoint is copied into each kind of store compressed, and read back plain."""

import json

import pytest

from shardlift.artifact.header import write_header
from shardlift.errors import ShardliftError
from shardlift.preprocess import output
from shardlift.transfer.artifacts import fetch_files, read_copy_manifest
from shardlift.transfer.factory import open_location
from tests.support.artifacts import weight_bytes
from tests.support.checkpoints import LLAMA, llama_shapes, write_config_and_tokenizer
from tests.support.slicing import copy

pytestmark = pytest.mark.timeout(180)
WEIGHTS = "model-00001-of-00001.safetensors"
CONFIG = LLAMA | {"hidden_size": 1024, "intermediate_size": 2816, "torch_dtype": "bfloat16"}
PARTS = 5


def checkpoint(folder, fill=weight_bytes):
    folder.mkdir()
    write_config_and_tokenizer(folder, CONFIG)
    shapes = llama_shapes(CONFIG)
    header = write_header([(name, "BF16", shape) for name, shape in shapes.items()])
    size = max(entry["data_offsets"][1] for entry in json.loads(header[8:]).values())
    (folder / "model.safetensors").write_bytes(header + fill(size))
    return folder


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return checkpoint(tmp_path_factory.mktemp("source") / "model")


def stored_ratio(artifact, source, tmp_path):
    """Checks that the copy is whole and tidy, and returns its share of the source's size."""
    location = open_location(str(artifact))
    manifest = read_copy_manifest(location)
    fetch_files(location, manifest, [WEIGHTS], tmp_path / "out")
    assert (tmp_path / "out" / WEIGHTS).read_bytes() == (source / "model.safetensors").read_bytes()
    listed = {entry.stored_path for entry in manifest.files} | {"manifest.json"}
    assert {entry.path for entry in location.child("checkpoint").list()} == listed
    assert not location.unfinished_uploads()
    entry = manifest.file(WEIGHTS)
    assert entry.size > (PARTS - 1) * 8 << 20
    assert manifest.format_version == (2 if entry.stored_sizes else 1)
    return entry.stored_size / entry.size


@pytest.mark.parametrize("scheme", ["s3", "gs", "az", "folder"])
def test_each_kind_of_store_holds_two_thirds(source, empty_bucket, tmp_path, scheme):
    artifact = tmp_path / "artifact" if scheme == "folder" else empty_bucket(scheme)
    copy(None, source, artifact, compress=True)
    assert stored_ratio(artifact, source, tmp_path) < 0.68


def test_parts_that_would_be_too_small_for_the_store_are_padded(bucket, tmp_path):
    zeros = checkpoint(tmp_path / "zeros", fill=bytes)
    copy(None, zeros, bucket.uri, compress=True)
    assert 0.5 < stored_ratio(bucket.uri, zeros, tmp_path) <= 5 / 8


def test_a_store_that_needs_parts_of_one_size_gets_a_plain_copy(source, bucket, store, tmp_path):
    def complete_like_r2(exchange):
        if ".compressed" not in exchange.path:
            return exchange.relay()
        message = "<Message>All non-trailing parts must have the same length.</Message>"
        return exchange.answer(400, f"<Error><Code>InvalidPart</Code>{message}</Error>".encode())

    completions = store.inject(
        complete_like_r2, lambda seen: seen.method == "POST" and "uploadId" in seen.path, times=99
    )
    copy(None, source, bucket.uri, compress=True)
    assert any(".compressed" in seen.path for seen in completions)
    assert stored_ratio(bucket.uri, source, tmp_path) == 1


def interrupt(source, bucket, store, *, compress):
    """Leaves a copy that lacks its last part."""
    last_part = f"partNumber={PARTS}"
    store.inject(lambda e: e.refuse(403, "AccessDenied"), lambda s: last_part in s.path, times=9)
    with pytest.raises(ShardliftError, match="refuses access"):
        copy(None, source, bucket.uri, compress=compress)
    store.choose_fault = lambda seen: None
    store.requests.clear()


def parts_sent(store):
    return sum("partNumber" in seen.path and ".header" not in seen.path for seen in store.requests)


@pytest.mark.parametrize("asks_for_compression", [True, False])
def test_an_interrupted_copy_is_resumed_as_it_was_begun(
    source, bucket, store, tmp_path, asks_for_compression
):
    interrupt(source, bucket, store, compress=True)
    copy(None, source, bucket.uri, compress=asks_for_compression)
    assert parts_sent(store) == 1
    assert stored_ratio(bucket.uri, source, tmp_path) < 0.68


def test_parts_from_another_release_of_the_codec_are_made_again(
    source, bucket, store, tmp_path, monkeypatch
):
    interrupt(source, bucket, store, compress=True)
    monkeypatch.setattr(output.compression, "CODEC_VERSION", (0, 0, 1))
    copy(None, source, bucket.uri, compress=True)
    assert parts_sent(store) == PARTS
    assert stored_ratio(bucket.uri, source, tmp_path) < 0.68


def test_a_claim_and_journals_of_version_1_are_resumed(source, bucket, store, tmp_path):
    interrupt(source, bucket, store, compress=False)
    version_1 = {"identity", "settings", "vllmVersion", "plan", "upload", "parts"}
    for key in bucket.keys("checkpoint/pending"):
        fields = {name: v for name, v in json.loads(bucket.read(key)).items() if name in version_1}
        bucket.write(key, json.dumps(fields | {"formatVersion": 1}).encode())
    copy(None, source, bucket.uri, compress=True)
    assert parts_sent(store) == 1
    assert stored_ratio(bucket.uri, source, tmp_path) == 1
