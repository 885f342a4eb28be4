"""From store to store with no disk: what is read, what is written, and what a kill costs."""

import hashlib
import math
import multiprocessing
import os
import re
import signal

import pytest
import torch

from shardlift.errors import ShardliftError
from shardlift.preprocess import pending_folder, upload_parts
from shardlift.preprocess.slicer_client import Slicer
from shardlift.transfer import throughput
from shardlift.transfer.artifacts import list_degrees
from shardlift.transfer.factory import open_location
from tests.support.checkpoints import tiny_llama
from tests.support.faulty_store import faulty_store
from tests.support.hub import serve_hub
from tests.support.slicing import cut, rank_bytes, tensors_in

SCRATCH_BYTES = 1 << 20
# Of the rank files that vLLM writes when it loads the tiny Llama into real tensors.
DIGESTS = {
    ("float32", 1): "64e1992000eac3e6ddc6ecf16932e1a7",
    ("float32", 8): "87fb1836cee34f67ba1853309ab8a3f8",
    ("bfloat16", 2): "a4232ad58267453a99e53585c5da4aa6",
    ("float16", 4): "d4e23eb2d6b364a4eb6bea7645d3b51a",
}


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A Llama of 202 MB, so that each of eight ranks has several upload parts."""
    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 4}
    return tiny_llama(tmp_path_factory.mktemp("wide"), files=2, **sizes)


@pytest.fixture(scope="module")
def wide_ranks(pinned_slicer, wide, tmp_path_factory):
    return rank_bytes(cut(pinned_slicer, wide, tmp_path_factory.mktemp("ranks"), 2) / "tp2")


@pytest.fixture
def store(bucket, monkeypatch):
    with faulty_store(bucket.store.endpoint) as store:
        monkeypatch.setenv("AWS_ENDPOINT_URL", store.endpoint)
        yield store


@pytest.fixture
def hub(wide, monkeypatch):
    with serve_hub({"wide/llama": wide}) as hub:
        monkeypatch.setenv("SOURCE_HF_ENDPOINT", hub.endpoint)
        yield hub


def size_of(checkpoint):
    return sum(file.stat().st_size for file in checkpoint.glob("*.safetensors"))


def bytes_read(store):
    ranges = (seen.range for seen in store.requests if "/model-0" in seen.path and seen.range)
    return sum(end + 1 - start for start, end in (map(int, re.findall(r"\d+", r)) for r in ranges))


def parts_sent(store):
    return [seen.path for seen in store.requests if "partNumber" in seen.path]


@pytest.mark.parametrize(("dtype", "degree"), DIGESTS)
def test_the_bytes_are_those_of_a_real_load(pinned_slicer, llama, tmp_path, dtype, degree):
    ranks = rank_bytes(cut(pinned_slicer, llama, tmp_path, degree, dtype=dtype) / f"tp{degree}")
    digest = hashlib.sha256(b"".join(data for _, data in sorted(ranks.items())))
    assert digest.hexdigest()[:32] == DIGESTS[dtype, degree]


@pytest.fixture
def no_stragglers(monkeypatch):
    """Turns off the retry of slow ranges, which on a busy machine would read bytes twice."""
    monkeypatch.setattr(throughput, "_STRAGGLER_FACTOR", math.inf)


@pytest.mark.usefixtures("no_stragglers")
def test_eight_ranks_read_the_source_once_and_keep_no_tensor_on_disk(
    pinned_slicer, wide, bucket, store
):
    source = bucket.upload(wide, "source")
    cut(pinned_slicer, source, f"{bucket.uri}/shards", 8, scratch_bytes=SCRATCH_BYTES)
    assert 1 <= bytes_read(store) / size_of(wide) < 1.05
    assert len(parts_sent(store)) > 8 * 2


@pytest.mark.usefixtures("no_stragglers")
def test_the_hub_is_read_once_too(pinned_slicer, wide, wide_ranks, hub, tmp_path):
    cut(pinned_slicer, "hf://wide/llama", tmp_path, 2, scratch_bytes=SCRATCH_BYTES)
    assert rank_bytes(tmp_path / "tp2") == wide_ranks
    assert sum(size for _, size in hub.sent) < 1.05 * size_of(wide)


def test_with_no_memory_to_hold_chunks_the_bytes_are_the_same(
    pinned_slicer, wide_ranks, hub, tmp_path, monkeypatch
):
    monkeypatch.setattr(upload_parts, "held_chunks", lambda outputs: 1)
    assert rank_bytes(cut(pinned_slicer, "hf://wide/llama", tmp_path, 2) / "tp2") == wide_ranks


def test_a_file_that_fails_the_hubs_hash_leaves_no_byte_for_the_next_run(
    pinned_slicer, wide_ranks, hub, tmp_path
):
    damaged = []

    def damage_once(path, data):
        if path.startswith("model-00002") and len(data) == 4 << 20 and not damaged:
            damaged.append(path)
            return data[:-1] + bytes([data[-1] ^ 1])
        return data

    hub.on_send = damage_once
    with pytest.raises(ShardliftError) as raised:
        cut(pinned_slicer, "hf://wide/llama", tmp_path, 2)
    assert (raised.value.reason, raised.value.transient) == ("DamagedDownload", True)
    assert not list(tmp_path.glob("tp2/rank-*"))
    assert rank_bytes(cut(pinned_slicer, "hf://wide/llama", tmp_path, 2) / "tp2") == wide_ranks


def test_a_killed_run_is_resumed_from_its_last_parts(
    pinned_slicer, wide, wide_ranks, bucket, store, monkeypatch
):
    def kill(exchange):
        os.kill(first.pid, signal.SIGKILL)
        exchange.reset()

    monkeypatch.setattr(pending_folder, "_SAVE_EVERY_SECONDS", 0)
    slicer = Slicer(pinned_slicer.socket_path)  # a fork cannot watch its parent's child
    run = (slicer, bucket.upload(wide, "source"), f"{bucket.uri}/shards", 2)
    first = multiprocessing.get_context("fork").Process(target=cut, args=run)
    store.inject(kill, lambda seen: "partNumber" in seen.path, skip=22)
    first.start()
    first.join()
    assert (first.exitcode, list_degrees(open_location(run[2]))) == (-signal.SIGKILL, [])

    store.requests.clear()
    cut(*run)
    assert bytes_read(store) < 0.7 * size_of(wide)
    assert {name: bucket.read(f"shards/tp2/{name}") for name in wide_ranks} == wide_ranks
    assert not open_location(run[2]).unfinished_uploads()


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_other_clouds_get_the_same_shards(pinned_slicer, llama, reference, empty_bucket, scheme):
    location = open_location(empty_bucket(scheme))
    for file in llama.iterdir():
        location.upload(file, f"source/{file.name}")
    cut(pinned_slicer, f"{location.uri}/source", f"{location.uri}/shards", 2)
    for name, data in rank_bytes(reference / "tp2").items():
        assert location.read(f"shards/tp2/{name}") == data


def test_another_format_asks_for_its_scratch_before_any_work(pinned_slicer, tmp_path):
    source = tiny_llama(tmp_path / "source")
    torch.save({n: t.clone() for n, t in tensors_in(source).items()}, source / "pytorch_model.bin")
    (source / "model.safetensors").unlink()
    with pytest.raises(ShardliftError, match="turning this source into safetensors") as raised:
        cut(pinned_slicer, source, tmp_path / "shards", 1, scratch_bytes=SCRATCH_BYTES)
    assert raised.value.reason == "ScratchNeeded"
