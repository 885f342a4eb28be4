"""Fills the node cache of a pool's pod with the weights of the models that use the pool."""

import logging
import threading
from collections.abc import Callable

from pydantic import ValidationError

from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import PrefetchFolder, PrefetchList
from shardlift.errors import ShardliftError
from shardlift.loader.node_cache.cache import NodeCache
from shardlift.transfer.artifacts import read_copy_manifest, read_manifest
from shardlift.transfer.factory import open_location

_LIST_POLL_SECONDS = 1.0
_PAUSE_SECONDS = 0.05
_RETRY_SECONDS = 60.0

log = logging.getLogger(__name__)


class PoolPrefetcher:
    """Fetches each set of weights in the pool's prefetch ConfigMap once, in the background.

    It takes only free space in the cache, which a start may take back, and pauses while
    `is_starting` returns True. So it takes neither space nor bandwidth from a model that is needed.
    """

    def __init__(
        self,
        workspace: Workspace,
        new_cache: Callable[[], NodeCache],
        is_starting: Callable[[], bool],
    ) -> None:
        self._file, self._new_cache = workspace.prefetch_list, new_cache
        self._is_starting = is_starting
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="prefetch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        done: set[PrefetchFolder] = set()
        failed: set[PrefetchFolder] = set()
        failures_forgotten_in = _RETRY_SECONDS
        while self._wait_for_turn():
            listed = self._listed()
            done &= set(listed)
            if folder := next((f for f in listed if f not in done and f not in failed), None):
                try:
                    if self._prefetch(folder):
                        done.add(folder)
                except ShardliftError as error:
                    log.info("cannot prefetch %s yet: %s", folder.artifact, error)
                    failed.add(folder)
                continue
            self._closed.wait(_LIST_POLL_SECONDS)
            if (failures_forgotten_in := failures_forgotten_in - _LIST_POLL_SECONDS) <= 0:
                failed, failures_forgotten_in = set(), _RETRY_SECONDS

    def _wait_for_turn(self) -> bool:
        """Blocks while an engine starts. Returns False once the prefetcher is closed."""
        while self._is_starting() and not self._closed.wait(_PAUSE_SECONDS):
            pass
        return not self._closed.is_set()

    def _listed(self) -> tuple[PrefetchFolder, ...]:
        try:
            return PrefetchList.model_validate_json(self._file.read_bytes()).folders
        except (OSError, ValidationError):  # the kubelet has yet to write the file
            return ()

    def _prefetch(self, folder: PrefetchFolder) -> bool:
        """Caches one folder's weights. Returns False if an engine's start interrupted that.

        The space must then be reserved again, since the start may have taken it.
        """
        cache, interrupted = self._new_cache(), threading.Event()

        def may_go_on() -> bool:
            if self._is_starting() or self._closed.is_set():
                interrupted.set()
            return not interrupted.is_set()

        try:
            location = open_location(folder.artifact, source=folder.is_source)
            degree = folder.degree
            manifest = read_manifest(location, degree) if degree else read_copy_manifest(location)
            files = cache.open_files(location, manifest, manifest.weight_files)
            cache.reserve(files)
            cache.prefetch(files, may_go_on)
        finally:
            cache.volume.unpin()
        return not interrupted.is_set()
