"""What the operator learns from the store, here a folder."""

import asyncio
import shutil
import time

import pytest

from shardlift.artifact.manifest import MANIFEST_NAME
from shardlift.contract.model import CacheLayers, Degree
from shardlift.transfer.artifacts import read_manifest
from shardlift.transfer.factory import open_location
from shardlift_operator.api.settings import StoreSettings
from shardlift_operator.controller.clients.store import ShardStore
from shardlift_operator.controller.render.weight_folder import WeightFolder
from shardlift_operator.controller.runtime.autoscaler import Autoscaler
from shardlift_operator.controller.runtime.cache import key_of
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.deployment import DeploymentReconciler
from shardlift_operator.controller.runtime.shared_proxies import SharedProxies
from tests.support.artifacts import write_copy
from tests.support.checkpoints import tiny_llama
from tests.support.fake_api import FakeApi
from tests.support.tiny_artifact import write_tiny_artifact
from tests.support.world import SETTINGS, World


@pytest.fixture
def settings(tmp_path):
    return SETTINGS.model_copy(update={"store": StoreSettings.model_construct(uri=str(tmp_path))})


@pytest.fixture
def store(settings):
    opened = ShardStore(settings.store)
    yield opened
    opened.close()


@pytest.mark.parametrize(("entries", "kept"), [(None, False), (2, True), (10_000, False)])
async def test_a_manifest_gives_the_kv_cache_unless_it_is_absent_or_huge(
    store, tmp_path, entries, kept
):
    artifact = write_tiny_artifact(tmp_path / "model", degrees=(1,))
    manifest = read_manifest(open_location(str(artifact)), Degree())
    cache = entries and (CacheLayers(count=2, token_bytes=64),) * entries
    shards = (manifest.shards[0].model_copy(update={"cache": cache}),)
    recorded = manifest.model_copy(update={"shards": shards})
    (artifact / "tp1" / MANIFEST_NAME).write_bytes(recorded.to_bytes())
    found = await store.look(WeightFolder(str(artifact), Degree()))
    assert (found.present, found.caches) == (True, (cache,) if kept else ())


async def test_a_copy_is_whole_only_with_its_manifest_and_all_its_files(store, tmp_path):
    copy, folder = WeightFolder(f"{tmp_path}/model"), tmp_path / "model/checkpoint"
    manifest = write_copy(tiny_llama(tmp_path / "source"), folder.parent)
    (folder / MANIFEST_NAME).unlink()
    assert not (await store.look(copy)).present
    (folder / MANIFEST_NAME).write_bytes(manifest.to_bytes())
    assert (await store.look(copy)).present
    (folder / manifest.weights[0]).write_bytes(b"cut")
    assert not (await store.look(copy)).present


@pytest.fixture
def world(settings):
    made = World()
    made.settings = settings
    return made.inspect()


def new_reconciler(context, store):
    autoscaler = Autoscaler(None, None, context.queue)
    proxies = SharedProxies(context, autoscaler, lambda: True)
    return DeploymentReconciler(context, store, None, autoscaler, proxies, 0)


async def first_children(reconciler, deployment):
    """Plans until the store has answered, and returns the planned children by kind."""
    while not (children := reconciler.plan(deployment, [], time.time()).children):
        await asyncio.sleep(0.01)
    return {child["kind"]: child for child in children}


def renamed(deployment, name):
    metadata = deployment.metadata.model_copy(update={"name": name, "uid": name})
    return deployment.model_copy(update={"metadata": metadata})


async def test_a_new_deployment_whose_artifact_was_just_deleted_slices_first(
    store, settings, world, tmp_path
):
    artifact = write_tiny_artifact(tmp_path / world.resolved().artifact, degrees=(1,))
    reconciler = new_reconciler(ControllerContext(settings, FakeApi()), store)
    assert "ControllerRevision" in await first_children(reconciler, world.deployment)
    shutil.rmtree(artifact)
    assert (await first_children(reconciler, renamed(world.deployment, "second"))).keys() == {"Job"}


async def test_a_deployment_looks_again_when_the_job_that_it_waited_for_is_gone(
    store, settings, world, tmp_path
):
    context, waiting = ControllerContext(settings, FakeApi()), renamed(world.deployment, "second")
    reconciler = new_reconciler(context, store)
    await first_children(reconciler, waiting)  # so it has seen that there is no manifest
    job = (await first_children(reconciler, world.deployment))["Job"]
    job["metadata"] |= {
        "uid": "job",
        "resourceVersion": "1",
        "creationTimestamp": "2027-01-01T00:00:00Z",
    }
    context.cache.put(job)
    assert not reconciler.plan(waiting, [], time.time()).children
    write_tiny_artifact(tmp_path / world.resolved().artifact, degrees=(1,))
    context.cache.drop(key_of(job))
    assert "Job" not in await first_children(reconciler, waiting)
