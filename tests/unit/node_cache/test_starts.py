import os
import shutil
import stat
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import xxhash

from sandbox.waiting import wait_for
from shardlift.artifact.manifest import parse_manifest
from shardlift.errors import ShardliftError
from shardlift.loader.node_cache import deadline, volume
from shardlift.loader.node_cache.folders import ROOT_NAME, CachedFolder, cached_folders, folder_key
from shardlift.transfer.spans import FileChunk
from tests.support.artifacts import SMALL_CHUNK, flip_byte, random_artifact, write_copy
from tests.support.node_cache import SHARD, digest_of, pod, start

pytestmark = pytest.mark.timeout(120)
HERE = Path(__file__).parent


@dataclass(frozen=True)
class Model:
    artifact: Path
    shard: Path

    @property
    def size(self):
        return self.shard.stat().st_size

    def start(self, disk, **options):
        started = start(self.artifact, disk, **options)
        assert started.digest == digest_of(self.shard)
        return started


@pytest.fixture
def new_model(tmp_path):
    def make(name, seed=0):
        random_artifact(tmp_path / name, seed=seed)
        return Model(tmp_path / name, tmp_path / name / "tp1" / SHARD)

    return make


@pytest.fixture
def model(new_model):
    return new_model("model")


def chunks(disk):
    return sorted(disk.glob(f"{ROOT_NAME}/*/[0-9]*-*[0-9]"))


def kept_bytes(disk):
    return sum(chunk.stat().st_size for chunk in chunks(disk))


def kept_models(disk):
    return {Path(each.reservation().uri).parent.name for each in cached_folders(disk / ROOT_NAME)}


def blank(*files):
    """Any read of these from the store now fails its checksum."""
    for file in files:
        file.write_bytes(bytes(file.stat().st_size))


@pytest.mark.parametrize("buffer_bytes", [SMALL_CHUNK, 4 << 20])
def test_a_second_start_needs_no_byte_of_the_stores_files(model, disk, buffer_bytes):
    config = model.shard.with_name("config.json")
    first = model.start(disk)
    assert first.use.bytes_from_store == kept_bytes(disk) == model.size + config.stat().st_size
    blank(model.shard, config)
    second = start(model.artifact, disk, buffer_bytes=buffer_bytes)
    assert (second.digest, second.use.bytes_from_store, second.reason) == (first.digest, 0, None)
    assert second.use.bytes_from_cache > model.size


def test_a_copy_is_kept_like_shards(model, new_model, disk, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    checkpoint.mkdir()
    files = [checkpoint / f"model-{number}.safetensors" for number in range(2)]
    shutil.copy(model.shard, files[0])
    shutil.copy(new_model("other", seed=1).shard, files[1])
    write_copy(checkpoint, tmp_path / "copied")
    assert start(tmp_path / "copied", disk, sliced=False).digest == digest_of(*files)
    blank(*tmp_path.glob("copied/checkpoint/model-*"))
    assert start(tmp_path / "copied", disk, sliced=False).digest == digest_of(*files)


def link_elsewhere(file):
    file.unlink()
    file.symlink_to("/dev/zero")


@pytest.mark.parametrize(
    "damage", [lambda file: flip_byte(file, 7), lambda file: os.truncate(file, 9), link_elsewhere]
)
def test_damaged_chunks_alone_are_fetched_again_and_mended(model, disk, damage):
    model.start(disk)
    for index in (5, 7):  # with one that is sound between them, in the same span
        damage(*disk.glob(f"*/*/1-{index}"))
    second = model.start(disk, buffer_bytes=4 << 20)
    assert (second.use.bytes_from_store, second.reason) == (2 * SMALL_CHUNK, "NodeCacheDamaged")
    assert str(model.artifact) in second.use.problem.message
    third = model.start(disk)
    assert (third.use.bytes_from_store, third.reason) == (0, None)


def test_a_damaged_record_loses_no_chunk_and_its_folder_can_still_go(model, new_model, disk):
    model.start(disk)
    (record,) = disk.glob("*/*/room.json")
    record.write_bytes(b"\0" * 50)
    assert model.start(disk).use.bytes_from_store == 0
    record.write_text('{"files": {"1": -5}}')
    new_model("next").start(disk, size=model.size + SMALL_CHUNK)
    assert kept_models(disk) == {"next"}


def test_a_chunk_that_is_damaged_in_the_store_is_not_kept(model, disk):
    flip_byte(model.shard, 3 * SMALL_CHUNK)
    with pytest.raises(ShardliftError, match="is damaged"):
        start(model.artifact, disk)
    assert not list(disk.glob("*/*/1-3"))


def test_an_artifact_that_is_made_again_meets_none_of_its_old_chunks(model, new_model, disk):
    model.start(disk)
    started = new_model("model", seed=1).start(disk)
    assert (started.use.bytes_from_store > model.size, started.reason) == (True, None)


def test_the_least_recently_used_artifact_goes_and_nothing_that_is_not_ours(new_model, disk):
    foreign = [disk / "notes", disk / "shardlift-chunks-v2" / ("0" * 32), disk / ROOT_NAME / "mine"]
    for folder in foreign:
        folder.mkdir(parents=True)
    models = {name: new_model(name) for name in "abc"}
    size = 2 * models["a"].size + SMALL_CHUNK
    for name in "abac":
        assert models[name].start(disk, size=size).reason is None
    assert kept_models(disk) == {"a", "c"}
    assert kept_bytes(disk) <= size
    assert all(folder.exists() for folder in foreign)


def test_a_model_larger_than_the_cache_has_its_beginning_kept(model, disk):
    size = model.size // 2
    model.start(disk, size=size)
    second = model.start(disk, size=size)
    assert size - SMALL_CHUNK < kept_bytes(disk) <= size
    assert second.use.bytes_from_store < model.size - size + 2 * SMALL_CHUNK
    assert second.reason == "NodeCacheFull"
    assert "Raise loader.cache.size" in second.use.problem.message
    assert model.start(disk).use.bytes_from_store == second.use.bytes_from_store
    assert model.start(disk).use.bytes_from_store == 0


def test_an_artifact_is_safe_while_it_is_loaded_and_no_longer(model, new_model, disk):
    size, rival = model.size + SMALL_CHUNK, new_model("rival")
    with pod(model.artifact, disk, size=size) as serving:
        wait_for(lambda: list(disk.glob("*/*/1-0")), "the first chunk")
        assert rival.start(disk, size=size).reason == "NodeCacheFull"
        assert serving.read().reason is None
        wait_for(lambda: rival.start(disk, size=size).reason is None, "room for the rival")
        assert kept_models(disk) == {"rival"}
        assert serving.read().digest == digest_of(model.shard)  # as after the engine's restart


def test_a_sixth_of_the_nodes_own_disk_is_left_free(model, disk, monkeypatch):
    usage = shutil.disk_usage(disk)._replace(total=6 << 30, free=1 << 30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert model.start(disk, node_disk=disk).reason == "NodeCacheFull"
    assert not chunks(disk)
    assert model.start(disk).reason is None


def test_a_volume_in_memory_is_not_filled_beyond_the_loaders_limit(model, tmp_path, monkeypatch):
    monkeypatch.setattr(volume, "spare_memory", lambda: 100 << 20)
    disk = Path("/dev/shm", f"{tmp_path.name}-{os.getpid()}")
    disk.mkdir()
    try:
        assert "loader.resources" in model.start(disk).use.problem.message
        assert not chunks(disk)
    finally:
        shutil.rmtree(disk)


def test_a_volume_that_hangs_is_left_behind(model, disk, monkeypatch):
    model.start(disk)
    (chunk,) = disk.glob("*/*/1-3")
    chunk.unlink()
    os.mkfifo(chunk)  # opening it blocks
    monkeypatch.setattr(deadline, "CALL_SECONDS", 0.5)
    assert model.start(disk).reason == "NodeCacheSlow"
    os.close(os.open(chunk, os.O_RDWR))


def test_a_read_that_wakes_after_its_deadline_cannot_touch_the_buffer(disk, monkeypatch):
    monkeypatch.setattr(deadline, "CALL_SECONDS", 0.5)
    cache = volume.CacheVolume(disk, 1 << 20, node_disk=disk, buffer_bytes=0)
    request, buffer = volume.CacheRequest("uri", CachedFolder(disk), 4, {0: 4}), bytearray(b"good")
    place = FileChunk(0, 4, 0, 4, xxhash.xxh3_64_hexdigest(b"late"))
    chunk = volume.CacheChunk(request, 0, place, memoryview(buffer))
    os.mkfifo(chunk.path)
    before = set(threading.enumerate())
    assert not cache.read(chunk)
    (abandoned,) = set(threading.enumerate()) - before
    chunk.path.write_bytes(b"late")
    abandoned.join()
    assert buffer == b"good"


def test_an_eviction_may_outlast_the_timeout_while_it_advances(model, new_model, disk, monkeypatch):
    model.start(disk)
    doomed, unlink = set(chunks(disk)), Path.unlink

    def unlink_slowly(file, **options):
        time.sleep(3 * deadline.CALL_SECONDS / len(doomed) if file in doomed else 0)
        unlink(file, **options)

    monkeypatch.setattr(deadline, "CALL_SECONDS", 1)
    monkeypatch.setattr(Path, "unlink", unlink_slowly)
    assert new_model("next").start(disk, size=model.size + SMALL_CHUNK).reason is None
    assert kept_models(disk) == {"next"}


def test_a_volume_that_holds_something_else_in_our_place_is_explained(model, disk):
    (disk / ROOT_NAME).write_text("not a folder")
    started = model.start(disk)
    assert started.reason == "NodeCacheUnwritable"
    assert "Not a directory" in started.use.problem.message


@pytest.mark.parametrize(("given", "folders", "files"), [(0o1777, 0o777, 0o666), (0o700,) * 3])
def test_those_who_may_use_the_volume_may_use_what_is_in_it(model, disk, given, folders, files):
    disk.chmod(given)
    model.start(disk)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in disk.rglob("*")}
    assert modes == {(True, folders), (False, files & 0o666)}


def test_a_cache_of_version_1_is_still_read(disk, tmp_path):
    """The fixture is never regenerated."""
    artifact = shutil.copytree(HERE.parent / "artifact/version-2", tmp_path / "artifact")
    shutil.copytree(HERE / "version-1", disk, dirs_exist_ok=True)
    (folder,) = cached_folders(disk / ROOT_NAME)
    manifest = parse_manifest((artifact / "tp1/manifest.json").read_bytes())
    assert folder.reservation().uri == "s3://models/example/tp1"
    assert folder.path.name == folder_key(folder.reservation().uri, manifest)
    folder.path.rename(disk / ROOT_NAME / folder_key(f"{artifact}/tp1", manifest))
    started = Model(artifact, artifact / "tp1" / SHARD).start(disk, buffer_bytes=4 << 20)
    assert (started.use.bytes_from_store, started.reason) == (0, None)
