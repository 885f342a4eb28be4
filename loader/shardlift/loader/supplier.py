"""Fetches whatever a replica's engine needs, and keeps trying when the store is in trouble."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from shardlift.artifact.manifest import MANIFEST_NAME, FileList, parse_copy_manifest, parse_manifest
from shardlift.container.placement import node_index, weights_to_serve
from shardlift.container.workspace import COPY_NAME, DRAFT_NAME, SHARDS_NAME, Workspace
from shardlift.contract.model import Source
from shardlift.contract.pod_state import EngineState, Supplies
from shardlift.contract.reports import Problem, ReplicaReport, Weights, shard_reason
from shardlift.contract.tasks import ServeTask
from shardlift.errors import ShardliftError
from shardlift.feed.producer import Feed
from shardlift.loader import caches, mismatches
from shardlift.loader.adapters import AdapterFolders
from shardlift.loader.fetches import WAITING_FOR_COPY, Fetches
from shardlift.loader.model_folders import fill_model_folder
from shardlift.loader.node_cache.cache import NodeCache
from shardlift.loader.node_cache.volume import Volume
from shardlift.loader.report import Transfer, replica_report
from shardlift.loader.streams import Stored, plan_streams
from shardlift.transfer.artifacts import FROM_STORE, read_copy_manifest, read_manifest
from shardlift.transfer.files import explained
from shardlift.transfer.location import Location
from shardlift.transfer.opening import open_location
from shardlift.transfer.progress import format_transfer

log = logging.getLogger(__name__)


def _open_node_cache(task: ServeTask, workspace: Workspace) -> NodeCache | None:
    if not task.node_cache_bytes:
        return None
    volume = Volume(
        workspace.node_cache,
        task.node_cache_bytes,
        node_disk=workspace.scratch,
        buffer_bytes=task.buffer_bytes,
    )
    return NodeCache(volume)


class Supplier:
    def __init__(self, task: ServeTask, workspace: Workspace, started_at: float) -> None:
        self._task, self._workspace, self._started_at = task, workspace, started_at
        self._lock = threading.Lock()
        self._supplies = workspace.read(Supplies)  # what an earlier loader of this pod verified
        self._fetches = Fetches()
        self._adapters = AdapterFolders(task, workspace, self._change)
        self._stored: dict[str, Stored] = {}
        """By the name of its folder."""
        self._feed: Feed | None = None
        self._feeding: tuple[Weights, int] | None = None
        self._streaming = contextlib.ExitStack()
        self._transfer = Transfer()
        self._node_cache = _open_node_cache(task, workspace)
        self._retrieval = self._node_cache or FROM_STORE

    def tend(self) -> float:
        """Begin what the engine now needs. Returns the seconds until the next call is due."""
        task, engine, have = self._task, self._workspace.read(EngineState), self._supplies
        weights, begin = weights_to_serve(task, engine.fallback), self._fetches.begin
        if weights == "Shards":
            begin("manifest", self._fetch_model)
        elif weights == "Copy":
            begin("copy of the checkpoint", self._fetch_copy)
        elif task.source and not have.checkpoint:
            begin("checkpoint", partial(self._fetch_checkpoint, task.source))
        if task.draft:
            begin("draft model", partial(self._fetch_draft, task.draft))
        if engine.ready_at and self._workspace.engine:  # the buffer is for the pool's next start
            self.rest()
        else:
            self._tend_feed(weights, node_index(task) if engine.place is None else engine.place)
        self._adapters.tend(have, engine.adapters_in_use)
        if task.caches and engine.cache_key:
            self._tend_mismatch(task.caches, engine.cache_key, engine)
            self._tend_caches(task.caches, engine.cache_key, engine)
        self._follow_feed()
        return 0.5 if engine.ready_at else 0 if self._workspace.engine else 0.03

    def trouble(self) -> ShardliftError | None:
        feed = self._feed
        troubles = (each.trouble() for each in (self._fetches, *self._adapters.fetches()))
        return next(filter(None, troubles), None) or (feed.progress().problem if feed else None)

    def report(self) -> ReplicaReport:
        trouble, problem, engine = self.trouble(), None, self._workspace.read(EngineState)
        if trouble:
            problem = Problem(reason=shard_reason(trouble.reason), message=str(trouble))
        return replica_report(
            started_at=self._started_at,
            weights=weights_to_serve(self._task, engine.fallback),
            transfer=self._transfer,
            node_cache=self._node_cache.use() if self._node_cache else None,
            problem=problem,
            engine=engine,
            now=time.time(),
        )

    def close(self) -> None:
        """Stop streaming, and give the buffer's memory back."""
        with self._lock:
            if self._feed:
                self._feed, self._transfer = None, Transfer()
                self._streaming.close()
                self._finish_with_node_cache()

    def rest(self) -> None:
        """As `close`, but the report keeps the transfer, and `tend` may stream again."""
        if self._feeding:
            self._follow_feed()
            transfer, self._feeding = self._transfer, None
            self.close()
            self._transfer = transfer

    def end(self) -> None:
        self.rest()
        for fetches in (self._fetches, *self._adapters.fetches()):
            fetches.end()

    def _offer(self, **changes: object) -> None:
        self._change(lambda _: changes)

    def _change(self, changes: Callable[[Supplies], dict[str, object]]) -> None:
        with self._lock:
            self._supplies = self._supplies.model_copy(update=changes(self._supplies))
            with explained(self._workspace.run):
                self._workspace.write(self._supplies)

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
            self._offer(has_no_copy=True)

    def _fetch_folder(
        self,
        name: str,
        supply: str,
        location: Location,
        read: Callable[[Location], FileList],
        parse: Callable[[bytes], FileList],
    ) -> None:
        folder = self._workspace.run / name
        if getattr(self._supplies, supply):  # the engine goes by this one, whatever the store has
            manifest = parse((folder / MANIFEST_NAME).read_bytes())
        else:
            manifest = read(location)
            fill_model_folder(location, manifest, folder, self._retrieval)
            self._offer(**{supply: folder})
        self._stored[name] = Stored(location, manifest)

    def _tend_feed(self, weights: Weights, place: int) -> None:
        if self._feeding == (weights, place):
            return
        self.close()
        name = {"Shards": SHARDS_NAME, "Copy": COPY_NAME}.get(weights)
        model, draft = self._stored.get(name or ""), self._stored.get(DRAFT_NAME)
        if (model or not name) and (draft or not self._task.draft):
            self._feeding = (weights, place)
            stream = partial(self._stream, weights, place, model, draft)
            self._fetches.begin(f"weights ({weights.lower()}, since {time.time():.3f})", stream)

    def _stream(
        self, weights: Weights, place: int, model: Stored | None, draft: Stored | None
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
        self._offer(streaming=weights)

    def _follow_feed(self) -> None:
        if feed := self._feed:
            now = feed.progress()
            ended = now.bytes_done == now.bytes_total
            if ended and self._transfer.seconds is None:
                log.info("streamed %s", format_transfer(now.bytes_total, now.seconds))
                self._finish_with_node_cache()
            self._transfer = Transfer(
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
        self._transfer = Transfer(size, size, time.monotonic() - began)
        self._offer(checkpoint=folder)

    def _tend_mismatch(self, uri: str, key: str, engine: EngineState) -> None:
        def recall() -> None:
            self._offer(mismatch_key=key, mismatch=mismatches.recall(uri, key))

        if self._supplies.mismatch_key != key:
            self._fetches.begin(f"mismatch {key}", recall)
        elif engine.fallback and not self._supplies.mismatch:
            remember = partial(mismatches.remember, uri, key, engine.fallback)
            self._fetches.begin(f"note {key}", remember)

    def _tend_caches(self, uri: str, key: str, engine: EngineState) -> None:
        have, folder = self._supplies, self._workspace.caches(key)

        def restore() -> None:
            found = not engine.cold and caches.restore(uri, key, folder)
            self._offer(cache_key=key, caches_in_store=found)

        def publish() -> None:
            caches.publish(uri, key, folder)
            self._offer(caches_in_store=True)

        is_outdated = engine.cold or engine.compile_cache == "Miss"
        if have.cache_key != key:
            self._fetches.begin(f"caches {key}", restore)
        elif engine.ready_at and (is_outdated or not have.caches_in_store):
            self._fetches.begin(f"publication {key} {engine.cold}", publish)
