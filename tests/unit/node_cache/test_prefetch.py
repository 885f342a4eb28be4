"""The node cache holds compressed chunks, and is filled before an engine asks for them."""

import contextlib
import hashlib
import shutil
import time

import pytest

from sandbox.waiting import wait_for
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import PodAssignment, PoolTask, PrefetchFolder, PrefetchList
from shardlift.contract.model import Degree
from shardlift.contract.tasks import ServeTask
from shardlift.loader import pool_prefetch
from shardlift.loader.pod_loader import PodLoader
from tests.support.artifacts import compressed_artifact, flip_byte
from tests.support.node_cache import SHARD, pod, start
from tests.unit.node_cache.test_starts import chunks, kept_bytes, kept_models

pytestmark = pytest.mark.timeout(120)
SMALL_BUFFER = 64 << 10


class Model:
    def __init__(self, artifact, seed=0):
        self.artifact, self.plain = artifact, compressed_artifact(artifact, seed=seed)[SHARD]
        self.stored_size = (artifact / f"tp1/{SHARD}.compressed").stat().st_size
        self.folder = PrefetchFolder(artifact=str(artifact), degree=Degree())

    def check(self, started):
        assert started.digest == hashlib.sha256(self.plain).hexdigest()
        return started.use


@pytest.fixture
def model(tmp_path):
    return Model(tmp_path / "model")


def test_the_cache_keeps_the_compressed_form(model, disk):
    size = model.stored_size + 100
    assert size < len(model.plain)
    assert model.check(start(model.artifact, disk, size=size)).problem is None
    assert model.stored_size <= kept_bytes(disk) <= size
    use = model.check(start(model.artifact, disk, size=size))
    assert (use.bytes_from_store, use.problem) == (0, None)


@pytest.mark.parametrize("damage", [lambda file: flip_byte(file, 500), lambda f: f.write_text("x")])
def test_a_damaged_compressed_chunk_is_fetched_again(model, disk, damage):
    start(model.artifact, disk)
    damage(next(disk.glob("*/*/1-3")))
    assert model.check(start(model.artifact, disk)).problem.reason == "NodeCacheDamaged"
    assert model.check(start(model.artifact, disk)).bytes_from_store == 0


def test_the_cache_fills_before_the_engine_exists(model, disk):
    with pod(model.artifact, disk, buffer_bytes=SMALL_BUFFER) as waiting:
        wait_for(lambda: kept_bytes(disk) >= model.stored_size, "the whole shard in the cache")
        (model.artifact / f"tp1/{SHARD}.compressed").unlink()
        use = model.check(waiting.read())
    # This start downloaded all of it, though the engine then got it from the volume.
    assert use.bytes_from_store >= len(model.plain)


def test_filling_ahead_stays_within_the_caches_size(model, disk):
    size = model.stored_size // 2
    with pod(model.artifact, disk, size=size, buffer_bytes=SMALL_BUFFER) as waiting:
        wait_for(lambda: kept_bytes(disk) > 0.9 * size, "a full cache")
        assert model.check(waiting.read()).problem.reason == "NodeCacheFull"
    assert kept_bytes(disk) <= size


@pytest.fixture
def pool_pod(disk, tmp_path, monkeypatch):
    monkeypatch.setattr(pool_prefetch, "_LIST_POLL_SECONDS", 0.02)
    monkeypatch.setattr(pool_prefetch, "_RETRY_SECONDS", 0.1)
    files = {"assignment": tmp_path / "assignment", "prefetch_list": tmp_path / "list"}
    workspace = Workspace(run=tmp_path, scratch="/proc", node_cache=disk, **files)

    @contextlib.contextmanager
    def running(*models, size=1 << 30):
        listed = PrefetchList(folders=[model.folder for model in models])
        workspace.prefetch_list.write_text(listed.model_dump_json())
        task = PoolTask(parked=1, node_cache_bytes=size)
        with contextlib.closing(PodLoader(task, workspace, 0)) as loader:
            yield loader

    return running


def test_a_free_pod_of_a_pool_fetches_its_models(pool_pod, model, disk, tmp_path):
    other = Model(tmp_path / "other", seed=1)
    with pool_pod(model, other):
        wait_for(lambda: kept_bytes(disk) == model.stored_size + other.stored_size, "both models")
    assert other.check(start(other.artifact, disk)).bytes_from_store < 100


def test_a_model_that_is_not_stored_yet_holds_up_no_other(pool_pod, model, disk, tmp_path):
    late = Model(tmp_path / "late", seed=1)
    shutil.move(late.artifact, tmp_path / "away")
    with pool_pod(late, model):
        wait_for(lambda: kept_bytes(disk) == model.stored_size, "the stored model")
        shutil.move(tmp_path / "away", late.artifact)
        wait_for(lambda: kept_bytes(disk) == model.stored_size + late.stored_size, "the late one")


def test_a_pool_evicts_nothing_to_fetch_ahead(pool_pod, model, disk, tmp_path):
    large, small = Model(tmp_path / "large", seed=1), Model(tmp_path / "small")
    compressed_artifact(small.artifact, chunks=2)
    small_size = (small.artifact / f"tp1/{SHARD}.compressed").stat().st_size
    start(model.artifact, disk)
    before = kept_bytes(disk)
    with pool_pod(large, small, size=before + large.stored_size - 1):
        wait_for(lambda: kept_bytes(disk) == before + small_size, "the model that fits")
    assert kept_models(disk) == {"model", "small"}


def test_a_pool_fetches_nothing_ahead_while_an_engine_starts(pool_pod, model, disk, tmp_path):
    task = ServeTask(served_name="starting", deployment="team/starting", artifact="elsewhere")
    (tmp_path / "assignment").write_text(PodAssignment(revision="a", task=task).model_dump_json())
    with pool_pod(model) as loader:
        time.sleep(0.5)
        assert not chunks(disk)
        (tmp_path / "assignment").write_text("")
        loader.reconcile()
        wait_for(lambda: kept_bytes(disk) == model.stored_size, "the model")
