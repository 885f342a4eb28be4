"""Fetching ahead yields to starts, outlasts an outage, and takes the same memory for any model."""

import contextlib
import json
import os
import shutil
import threading
import tracemalloc

import pytest

from sandbox.waiting import wait_for
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import PoolTask, PrefetchList
from shardlift.contract.model import Degree
from shardlift.loader.node_cache import volume
from shardlift.loader.node_cache.cache import NodeCache
from shardlift.loader.pool_prefetch import PoolPrefetcher
from shardlift.transfer import folder, retry
from shardlift.transfer.artifacts import read_manifest
from shardlift.transfer.factory import open_location
from shardlift.transfer.streams import Interrupted
from tests.support.artifacts import SMALL_CHUNK, compressed_artifact
from tests.support.node_cache import SHARD, pod, start
from tests.unit.node_cache.test_prefetch import SMALL_BUFFER, Model
from tests.unit.node_cache.test_starts import chunks, kept_bytes, kept_models

pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def ahead(tmp_path):
    return Model(tmp_path / "ahead")


@pytest.fixture
def needed(tmp_path):
    return Model(tmp_path / "needed", seed=1)


def pool_cache(disk, size):
    workspace = Workspace(scratch="/proc", node_cache=disk)
    return NodeCache(PoolTask(parked=1, node_cache_bytes=size), workspace, may_evict=False)


def prefetcher(model, disk, size, is_starting=lambda: False):
    workspace = Workspace(prefetch_list=disk.with_name("list"))
    workspace.prefetch_list.write_text(PrefetchList(folders=[model.folder]).model_dump_json())
    started = PoolPrefetcher(workspace, lambda: pool_cache(disk, size), is_starting)
    return contextlib.closing(started)


def reserved(model, cache):
    location = open_location(str(model.artifact))
    files = cache.open_files(location, read_manifest(location, Degree()), [SHARD])
    cache.reserve(files)
    return files


def test_a_start_takes_the_space_of_a_model_that_is_being_fetched_ahead(ahead, needed, disk):
    size = needed.stored_size + 1000
    with prefetcher(ahead, disk, size, is_starting=lambda: bool(chunks(disk))):
        wait_for(lambda: chunks(disk), "the first chunk")
        assert needed.check(start(needed.artifact, disk, size=size)).problem is None
    assert kept_models(disk) == {"needed"}


def test_fetching_ahead_ends_quietly_once_another_pod_evicts_the_model(ahead, needed, disk):
    size = needed.stored_size + 1000
    cache = pool_cache(disk, size)
    files = reserved(ahead, cache)
    assert needed.check(start(needed.artifact, disk, size=size)).problem is None
    cache.prefetch(files, lambda: True)
    assert kept_bytes(disk) <= size
    assert cache.use().problem is None


def test_fetching_ahead_goes_on_after_a_start(ahead, disk):
    is_ready = threading.Event()
    with prefetcher(ahead, disk, 1 << 30, lambda: bool(chunks(disk)) and not is_ready.is_set()):
        wait_for(lambda: chunks(disk), "the first chunk")
        start(Model(disk.with_name("other"), seed=1).artifact, disk.with_name("no disk"))
        is_ready.set()
        wait_for(lambda: kept_bytes(disk) == ahead.stored_size, "the whole model")


def test_a_model_that_was_only_fetched_ahead_is_evicted_first(ahead, needed, disk, tmp_path):
    used, size = Model(tmp_path / "used", seed=2), int(2.5 * ahead.stored_size)
    start(used.artifact, disk, size=size)
    before = kept_bytes(disk)
    with prefetcher(ahead, disk, size):
        wait_for(lambda: kept_bytes(disk) == before + ahead.stored_size, "the model")
    start(needed.artifact, disk, size=size)
    assert kept_models(disk) == {"used", "needed"}


@pytest.mark.parametrize("is_abandoned", [True, False])
def test_space_that_was_reserved_but_not_written_frees_no_disk(
    ahead, needed, disk, tmp_path, monkeypatch, is_abandoned
):
    used, usage = Model(tmp_path / "used", seed=2), shutil.disk_usage(disk)
    start(used.artifact, disk)
    cache = pool_cache(disk, 1 << 30)
    reserved(ahead, cache)
    if is_abandoned:
        cache.volume.unpin()
    capacity = volume._KEPT_FREE_BYTES + int(1.5 * needed.stored_size)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(free=capacity - kept_bytes(disk))
    )
    assert needed.check(start(needed.artifact, disk)).problem is None


def test_the_cache_goes_on_filling_after_an_outage_of_the_store(ahead, disk, monkeypatch):
    stream, refusals = folder._LocalFile.stream, iter(range(30))

    def refuse_for_a_while(file, start, end, timeout):
        if start > ahead.stored_size // 2 and next(refusals, None) is not None:
            raise Interrupted("connection refused")
        return stream(file, start, end, timeout)

    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0)
    monkeypatch.setattr(folder._LocalFile, "stream", refuse_for_a_while)
    with pod(ahead.artifact, disk, buffer_bytes=SMALL_BUFFER) as waiting:
        wait_for(lambda: kept_bytes(disk) >= ahead.stored_size, "the whole shard", timeout=20)
        ahead.check(waiting.read())


def test_fetching_ahead_holds_no_list_of_all_chunks(ahead, disk):
    count, path = 100_000, ahead.artifact / "tp1/manifest.json"
    compressed_artifact(ahead.artifact, chunks=2)
    manifest = json.loads(path.read_text())
    manifest["files"][1].update(
        size=count * SMALL_CHUNK, checksums=["0" * 16] * count, storedSizes=[100] * count
    )
    path.write_text(json.dumps(manifest))
    os.truncate(ahead.artifact / f"tp1/{SHARD}.compressed", 100 * count)
    cache = pool_cache(disk, 1 << 30)
    files = reserved(ahead, cache)
    tracemalloc.start()
    try:
        cache.prefetch(files, lambda: False)
        assert tracemalloc.get_traced_memory()[1] < 2 << 20
    finally:
        tracemalloc.stop()
