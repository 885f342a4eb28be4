"""Fetches whatever one engine needs, and keeps trying while the store fails."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Collection
from functools import partial

from shardlift.artifact.manifest import MANIFEST_NAME, FileList, parse_copy_manifest, parse_manifest
from shardlift.container.placement import node_index, weights_to_serve
from shardlift.container.workspace import COPY_NAME, DRAFT_NAME, SHARDS_NAME, Workspace
from shardlift.contract.model import Source
from shardlift.contract.pod_state import EngineState, LoaderState
from shardlift.contract.reports import Problem, ReplicaReport, Weights, shard_reason
from shardlift.contract.tasks import Adapter, ServeTask
from shardlift.errors import ShardliftError
from shardlift.feed.producer import Feed
from shardlift.loader import caches, mismatches
from shardlift.loader.adapters import AdapterFolders
from shardlift.loader.fetches import WAITING_FOR_COPY, Fetches
from shardlift.loader.model_folders import fill_model_folder
from shardlift.loader.node_cache.cache import NodeCache
from shardlift.loader.report import TransferProgress, replica_report
from shardlift.loader.streams import StoredWeights, plan_streams
from shardlift.transfer.artifacts import FROM_STORE, read_copy_manifest, read_manifest
from shardlift.transfer.factory import open_location
from shardlift.transfer.files import explained
from shardlift.transfer.location import Location
from shardlift.transfer.progress import format_transfer

log = logging.getLogger(__name__)


class EngineLoader:
    """The loader of one engine.

    It reads the engine's state from the pod's shared volume, fetches what the engine needs in the
    background, and writes what is ready to the loader state, which the launcher reads.
    """

    def __init__(self, task: ServeTask, workspace: Workspace, started_at: float) -> None:
        self._task, self._workspace, self._started_at = task, workspace, started_at
        self._lock = threading.Lock()
        # The state starts with what this pod's loader had verified before any restart.
        self._state = workspace.read(LoaderState)
        self._fetches = Fetches()
        self._adapters = AdapterFolders(workspace.scratch, self._change)
        self._stored: dict[str, StoredWeights] = {}
        """The manifests that have been read, by the name of their folder."""
        self._feed: Feed | None = None
        self._feeding: tuple[Weights, int] | None = None
        self._streaming = contextlib.ExitStack()
        self._transfer = TransferProgress()
        self._node_cache = NodeCache(task, workspace) if task.node_cache_bytes else None
        self._retrieval = self._node_cache or FROM_STORE

    def reconcile(self, adapters: Collection[Adapter]) -> bool:
        """Starts to fetch `adapters` and all else that the engine needs.

        Returns whether the engine is ready.
        """
        task, engine, have = self._task, self._workspace.read(EngineState), self._state
        weights, begin = weights_to_serve(task, engine.fallback), self._fetches.begin
        if weights == "Shards":
            begin("manifest", self._fetch_model)
        elif weights == "Copy":
            begin("copy of the checkpoint", self._fetch_copy)
        elif task.source and not have.checkpoint:
            begin("checkpoint", partial(self._fetch_checkpoint, task.source))
        if task.draft:
            begin("draft model", partial(self._fetch_draft, task.draft))
        # In a pool's pod, a ready engine frees the buffer for the next engine's start.
        if engine.ready_at and self._workspace.pooled:
            self.suspend()
        else:
            self._reconcile_feed(
                weights, node_index(task) if engine.place is None else engine.place
            )
        self._adapters.reconcile(adapters, have, engine.adapters_in_use)
        if task.caches and engine.cache_key:
            self._reconcile_mismatch(task.caches, engine.cache_key, engine)
            self._reconcile_caches(task.caches, engine.cache_key, engine)
        self._follow_feed()
        return engine.ready_at is not None

    def current_error(self) -> ShardliftError | None:
        """Returns the error of a fetch or of the feed that is failing, or None."""
        feed = self._feed
        errors = (each.current_error() for each in (self._fetches, *self._adapters.fetches()))
        return next(filter(None, errors), None) or (feed.progress().problem if feed else None)

    def report(self) -> ReplicaReport:
        error, problem, engine = self.current_error(), None, self._workspace.read(EngineState)
        if error:
            problem = Problem(reason=shard_reason(error.reason), message=str(error))
        return replica_report(
            started_at=self._started_at,
            weights=weights_to_serve(self._task, engine.fallback),
            transfer=self._transfer,
            node_cache=self._node_cache.use() if self._node_cache else None,
            problem=problem,
            engine=engine,
            now=time.time(),
        )

    def suspend(self) -> None:
        """Stops streaming and frees the buffer, but keeps the transfer's progress for the report.

        A later `reconcile()` may start streaming again.
        """
        if self._feeding:
            self._follow_feed()
            transfer, self._feeding = self._transfer, None
            self._close_feed()
            self._transfer = transfer

    def end(self) -> None:
        """Stops streaming and all retries, for an engine that is gone."""
        self.suspend()
        for fetches in (self._fetches, *self._adapters.fetches()):
            fetches.end()

    def _close_feed(self) -> None:
        with self._lock:
            if self._feed:
                self._feed, self._transfer = None, TransferProgress()
                self._streaming.close()
                self._finish_with_node_cache()

    def _set_state(self, **changes: object) -> None:
        self._change(lambda _: changes)

    def _change(self, changes: Callable[[LoaderState], dict[str, object]]) -> None:
        with self._lock:
            self._state = self._state.model_copy(update=changes(self._state))
            with explained(self._workspace.run):
                self._workspace.write(self._state)

    def _artifact(self) -> Location:
        return open_location(str(self._task.artifact), source=self._task.artifact_is_source)

    def _fetch_model(self) -> None:
        read = partial(read_manifest, degree=self._task.degree)
        self._fetch_folder(SHARDS_NAME, "model", self._artifact(), read, parse_manifest)

    def _fetch_draft(self, uri: str) -> None:
        location = open_location(uri)
        self._fetch_folder(DRAFT_NAME, "draft", location, read_copy_manifest, parse_copy_manifest)

    def _fetch_copy(self) -> None:
        task, location = self._task, self._artifact()
        try:
            self._fetch_folder(
                COPY_NAME, "copy_folder", location, read_copy_manifest, parse_copy_manifest
            )
        except ShardliftError as error:
            if error.reason != "DegreeMissing" or not task.sliced:
                raise
            if task.copy_on_demand:
                message = f"waiting for a Job to copy the checkpoint to {location.uri}"
                raise ShardliftError(message, WAITING_FOR_COPY, transient=True) from None
            self._set_state(has_no_copy=True)

    def _fetch_folder(
        self,
        name: str,
        state_field: str,
        location: Location,
        read: Callable[[Location], FileList],
        parse: Callable[[bytes], FileList],
    ) -> None:
        """Fetches a manifest and its small files to the folder `name`.

        The folder's path is then stored in the field `state_field` of the loader state.
        """
        folder = self._workspace.run / name
        # If the folder was fetched before, the engine uses that manifest, whatever the store has.
        if getattr(self._state, state_field):
            manifest = parse((folder / MANIFEST_NAME).read_bytes())
        else:
            manifest = read(location)
            fill_model_folder(location, manifest, folder, self._retrieval)
            self._set_state(**{state_field: folder})
        self._stored[name] = StoredWeights(location, manifest)

    def _reconcile_feed(self, weights: Weights, place: int) -> None:
        """Replaces any other feed with one for these weights, once their manifests are read."""
        if self._feeding == (weights, place):
            return
        self._close_feed()
        name = {"Shards": SHARDS_NAME, "Copy": COPY_NAME}.get(weights)
        model, draft = self._stored.get(name or ""), self._stored.get(DRAFT_NAME)
        if (model or not name) and (draft or not self._task.draft):
            self._feeding = (weights, place)
            stream = partial(self._stream, weights, place, model, draft)
            self._fetches.begin(f"weights ({weights.lower()}, since {time.time():.3f})", stream)

    def _stream(
        self, weights: Weights, place: int, model: StoredWeights | None, draft: StoredWeights | None
    ) -> None:
        streams, workspace = plan_streams(self._task, place, model, draft), self._workspace
        with self._lock:
            if self._feeding != (weights, place) or self._feed:
                return
            if streams:
                feed = Feed(
                    streams,
                    run_dir=workspace.run,
                    buffer_dir=workspace.buffer,
                    buffer_bytes=self._task.buffer_bytes,
                    retrieval=self._retrieval,
                )
                self._feed = self._streaming.enter_context(feed)
        self._set_state(streaming=weights)

    def _follow_feed(self) -> None:
        if feed := self._feed:
            now = feed.progress()
            ended = now.bytes_done == now.bytes_total
            if ended and self._transfer.seconds is None:
                log.info("streamed %s", format_transfer(now.bytes_total, now.seconds))
                self._finish_with_node_cache()
            self._transfer = TransferProgress(
                now.bytes_done, now.bytes_total, now.seconds if ended else None
            )

    def _finish_with_node_cache(self) -> None:
        if self._node_cache:
            self._node_cache.finish()

    def _fetch_checkpoint(self, source: Source) -> None:
        from shardlift.sources.fetch import fetch_checkpoint  # most starts never need the hub

        began = time.monotonic()
        folder = fetch_checkpoint(source, self._workspace.scratch / "download")
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        self._transfer = TransferProgress(size, size, time.monotonic() - began)
        self._set_state(checkpoint=folder)

    def _reconcile_mismatch(self, uri: str, key: str, engine: EngineState) -> None:
        """Reads whether the shards did not fit an earlier engine, or records that for this one."""

        def recall() -> None:
            self._set_state(mismatch_key=key, mismatch=mismatches.recall(uri, key))

        if self._state.mismatch_key != key:
            self._fetches.begin(f"mismatch {key}", recall)
        elif engine.fallback and not self._state.mismatch:
            remember = partial(mismatches.remember, uri, key, engine.fallback)
            self._fetches.begin(f"note {key}", remember)

    def _reconcile_caches(self, uri: str, key: str, engine: EngineState) -> None:
        """Restores the start-up caches, and later publishes them if the store lacks good ones."""
        have, folder = self._state, self._workspace.caches(key)

        def restore() -> None:
            found = not engine.cold and caches.restore(uri, key, folder)
            self._set_state(cache_key=key, caches_in_store=found)

        def publish() -> None:
            caches.publish(uri, key, folder)
            self._set_state(caches_in_store=True)

        is_outdated = engine.cold or engine.compile_cache == "Miss"
        if have.cache_key != key:
            self._fetches.begin(f"caches {key}", restore)
        elif engine.ready_at and (is_outdated or not have.caches_in_store):
            self._fetches.begin(f"publication {key} {engine.cold}", publish)
