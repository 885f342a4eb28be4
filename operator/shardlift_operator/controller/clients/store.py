"""Checks whether the store holds all the files of a degree's shards, or of a copy."""

import asyncio
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shardlift.artifact.manifest import COMPRESSED_SUFFIX, MANIFEST_NAME, Manifest
from shardlift.contract.model import CacheLayers, Degree, shard_name
from shardlift.contract.reports import Problem
from shardlift.errors import ShardliftError
from shardlift.transfer.artifacts import read_copy_manifest, read_manifest
from shardlift.transfer.factory import open_location
from shardlift_operator.api.settings import StoreSettings
from shardlift_operator.controller.plan.deployment.observed import Shards
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.weight_folder import WeightFolder

_REPAIRED_BY_A_JOB = ("DegreeMissing", "InvalidManifest", "DamagedArtifact")
_PARSED_MANIFEST_BYTES = 3 << 20
"""The size of the largest manifest that is parsed, which is enough for 400 GB of weights.

Tenants write manifests, and must not fill the operator's memory.
"""
_MOST_CACHE_ENTRIES = 256
_LONGEST_URI = 2048
_REMEMBERED = 2048


def export_store_settings(store: StoreSettings, folder: Path) -> None:
    """Puts the store's settings in this process's environment, where pods have them too.

    The store's CA certificate is written to a file in `folder`.
    """
    authority = folder / "store-ca.crt"
    authority.write_text(store.ca)
    os.environ.update(store.variables(str(authority)))


class ShardStore:
    """The operator's read-only view of the store."""

    def __init__(self, store: StoreSettings) -> None:
        self._uri = store.uri.rstrip("/")
        self._root = open_location(self._uri)
        # Separate threads, so that a store that hangs does not hold up DNS lookups in the default
        # executor.
        self._threads = ThreadPoolExecutor(4, "store")
        self._pending_checks: dict[WeightFolder, asyncio.Future[Shards]] = {}
        self._complete: dict[str, Shards] = {}

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def look(self, folder: WeightFolder) -> Shards:
        """Returns whether `folder` is complete, and what its manifest records.

        Deployments that ask about one folder at the same time share one read.
        """
        if folder not in self._pending_checks:
            check = asyncio.get_running_loop().run_in_executor(self._threads, self._check, folder)
            check.add_done_callback(lambda _: self._pending_checks.pop(folder))
            self._pending_checks[folder] = check
        return await asyncio.shield(self._pending_checks[folder])

    def _check(self, folder: WeightFolder) -> Shards:
        try:
            return self._read(folder)
        except ShardliftError as error:
            if error.reason in _REPAIRED_BY_A_JOB:
                return Shards(present=False)
            return Shards(problem=Problem(reason=error.reason, message=f"operator: {error}"))

    def _read(self, folder: WeightFolder) -> Shards:
        artifact = self._root.child(folder.artifact.removeprefix(f"{self._uri}/"))
        entries, degree = artifact.child(folder.name).list(), folder.degree
        sizes = {entry.path: entry.size for entry in entries}
        if MANIFEST_NAME not in sizes:
            return Shards(present=False)
        if sizes[MANIFEST_NAME] > _PARSED_MANIFEST_BYTES:
            present = {path.removesuffix(COMPRESSED_SUFFIX) for path in sizes}
            return Shards(degree is None or _rank_files(degree) <= present, origin="")
        listing = digest(folder.uri, [(entry.path, entry.version) for entry in entries])
        if known := self._complete.get(listing):
            return known
        manifest = read_manifest(artifact, degree) if degree else read_copy_manifest(artifact)
        if manifest.lost_files(sizes):
            return Shards(present=False)
        caches = _caches(manifest) if isinstance(manifest, Manifest) else ()
        found = Shards(True, caches=caches, origin=manifest.source.uri[:_LONGEST_URI])
        if len(self._complete) > _REMEMBERED:
            self._complete.clear()
        self._complete[listing] = found
        return found


def _rank_files(degree: Degree) -> set[str]:
    ranks = itertools.product(range(degree.pipeline), range(degree.tensor))
    return {shard_name(degree, stage, rank) for stage, rank in ranks}


def _caches(manifest: Manifest) -> tuple[tuple[CacheLayers, ...], ...]:
    """Returns each pipeline stage's KV cache layers, as the manifest records them.

    Returns nothing if any stage's are missing, or if there are too many to keep.
    """
    found = [manifest.shard(stage, 0).cache for stage in range(manifest.degree.pipeline)]
    caches = tuple(cache for cache in found if cache is not None)
    usable = len(caches) == len(found) and sum(map(len, caches)) <= _MOST_CACHE_ENTRIES
    return caches if usable else ()
