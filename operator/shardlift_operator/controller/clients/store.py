"""Whether a degree or a copy is whole in the store."""

import asyncio
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shardlift.artifact.manifest import MANIFEST_NAME, Manifest
from shardlift.contract.model import CacheLayers, Degree, shard_name
from shardlift.contract.reports import Problem
from shardlift.errors import ShardliftError
from shardlift.transfer.artifacts import read_copy_manifest, read_manifest
from shardlift.transfer.opening import open_location
from shardlift_operator.api.settings import StoreSettings
from shardlift_operator.controller.plan.deployment.observed import Shards
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.weight_folder import WeightFolder

_MENDED_BY_A_JOB = ("DegreeMissing", "InvalidManifest", "DamagedArtifact")
_PARSED_MANIFEST_BYTES = 2 << 20
"""Tenants write manifests, and must not fill the operator's memory. This covers 400 GB."""
_MOST_CACHE_ENTRIES = 256
_LONGEST_URI = 2048
_REMEMBERED = 2048


def export_store_settings(store: StoreSettings, folder: Path) -> None:
    """Reach the store as the pods do: through the environment."""
    authority = folder / "store-ca.crt"
    authority.write_text(store.ca)
    os.environ.update(store.variables(str(authority)))


class ShardStore:
    def __init__(self, store: StoreSettings) -> None:
        self._uri = store.uri.rstrip("/")
        self._root = open_location(self._uri)
        # Threads of its own, so that a store that hangs does not hold up name lookups.
        self._threads = ThreadPoolExecutor(4, "store")
        self._looks: dict[WeightFolder, asyncio.Future[Shards]] = {}
        self._whole: dict[str, Shards] = {}

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def look(self, folder: WeightFolder) -> Shards:
        """Deployments that ask about one folder at the same time share the look."""
        if folder not in self._looks:
            look = asyncio.get_running_loop().run_in_executor(self._threads, self._look, folder)
            look.add_done_callback(lambda _: self._looks.pop(folder))
            self._looks[folder] = look
        return await asyncio.shield(self._looks[folder])

    def _look(self, folder: WeightFolder) -> Shards:
        try:
            return self._read(folder)
        except ShardliftError as error:
            if error.reason in _MENDED_BY_A_JOB:
                return Shards(present=False)
            return Shards(problem=Problem(reason=error.reason, message=f"operator: {error}"))

    def _read(self, folder: WeightFolder) -> Shards:
        artifact = self._root.child(folder.artifact.removeprefix(f"{self._uri}/"))
        entries, degree = artifact.child(folder.name).list(), folder.degree
        sizes = {entry.path: entry.size for entry in entries}
        if MANIFEST_NAME not in sizes:
            return Shards(present=False)
        if sizes[MANIFEST_NAME] > _PARSED_MANIFEST_BYTES:
            return Shards(degree is None or _rank_files(degree) <= sizes.keys(), origin="")
        listing = digest(folder.uri, [(entry.path, entry.version) for entry in entries])
        if known := self._whole.get(listing):
            return known
        manifest = read_manifest(artifact, degree) if degree else read_copy_manifest(artifact)
        if any(sizes.get(file.path) != file.size for file in manifest.files):
            return Shards(present=False)
        caches = _caches(manifest) if isinstance(manifest, Manifest) else ()
        found = Shards(True, caches=caches, origin=manifest.source.uri[:_LONGEST_URI])
        if len(self._whole) > _REMEMBERED:
            self._whole.clear()
        self._whole[listing] = found
        return found


def _rank_files(degree: Degree) -> set[str]:
    ranks = itertools.product(range(degree.pipeline), range(degree.tensor))
    return {shard_name(degree, stage, rank) for stage, rank in ranks}


def _caches(manifest: Manifest) -> tuple[tuple[CacheLayers, ...], ...]:
    """Of every stage, or else of none."""
    found = [manifest.shard(stage, 0).cache for stage in range(manifest.degree.pipeline)]
    caches = tuple(cache for cache in found if cache is not None)
    usable = len(caches) == len(found) and sum(map(len, caches)) <= _MOST_CACHE_ENTRIES
    return caches if usable else ()
