"""Puts the node cache in front of the store, for the weight feed and for downloads of small files.

Each span (a byte range of a file) is handled chunk by chunk. A chunk that the volume has is
verified and used. A chunk that another pod is fetching is waited for. The other chunks are locked,
fetched in runs of adjacent chunks, verified and written to the volume. Only those runs reach the
connection pool, so the volume's speed never affects how that pool sizes itself.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from functools import partial

from shardlift.artifact.manifest import FileList
from shardlift.contract.reports import NodeCacheUse
from shardlift.loader.node_cache.folders import CachedFolder, folder_key
from shardlift.loader.node_cache.volume import CacheChunk, CacheRequest, CacheVolume
from shardlift.transfer.artifacts import ArtifactReader
from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.location import Location
from shardlift.transfer.memory import allocate
from shardlift.transfer.progress import format_size
from shardlift.transfer.sinks import MemorySink, Sink
from shardlift.transfer.spans import ChunkSpan
from shardlift.transfer.streams import OpenFile, RangeStream

_SPANS_AT_ONCE = 64
"""A span holds a file descriptor for each of its chunks, and a process may have as few as 1024."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.01, 0.2

log = logging.getLogger(__name__)


class NodeCache(ArtifactReader):
    """Reads an artifact's files through the cache, and counts where the bytes came from."""

    def __init__(self, volume: CacheVolume) -> None:
        self.volume = volume
        self._counting = threading.Lock()
        self._cached = self._fetched = 0

    def open_files(
        self, location: Location, manifest: FileList, paths: Sequence[str]
    ) -> list[OpenFile]:
        uri = f"{location.uri}/{manifest.folder}"
        places = {entry.path: place for place, entry in enumerate(manifest.files)}
        opened = zip(paths, super().open_files(location, manifest, paths), strict=True)
        files = {places[path]: file for path, file in opened}
        sizes = {place: file.size for place, file in files.items()}
        folder = CachedFolder(self.volume.root / folder_key(uri, manifest))
        request = CacheRequest(uri, folder, manifest.chunk_size, sizes)
        return [_CachedFile(file, request, place) for place, file in files.items()]

    def fetcher(self, on_bytes: Callable[[int], None] | None = None) -> Fetcher:
        return _CachingFetcher(self, on_bytes)

    def count(self, *, cached: int = 0, fetched: int = 0) -> None:
        with self._counting:
            self._cached += cached
            self._fetched += fetched

    def finish(self) -> None:
        """Allows what was read to be evicted, and logs the totals.

        The cache remains usable, since an engine that restarts may ask for the same files again.
        """
        self.volume.unpin()
        cached, fetched = format_size(self._cached), format_size(self._fetched)
        log.info("%s came from the node cache, and %s from the store", cached, fetched)

    def use(self) -> NodeCacheUse:
        """Returns the byte counts and the cache's latest problem, for the replica's report."""
        return NodeCacheUse(
            bytes_from_cache=self._cached,
            bytes_from_store=self._fetched,
            problem=self.volume.problem,
        )


class _CachedFile(OpenFile):
    """A file in the store, with what locates its chunks in the cache.

    `place` is the file's index in the manifest.
    """

    def __init__(self, stored: OpenFile, request: CacheRequest, place: int) -> None:
        self.stored, self.request, self.place = stored, request, place
        self.uri, self.size = stored.uri, stored.size
        self.version, self.remote = stored.version, stored.remote

    def stream(self, start: int, end: int, timeout: float) -> RangeStream:
        return self.stored.stream(start, end, timeout)


class _CachingFetcher(Fetcher):
    """A fetcher that takes from the volume what it can, and only the rest from the store."""

    def __init__(self, cache: NodeCache, on_bytes: Callable[[int], None] | None) -> None:
        super().__init__(on_bytes)
        self._cache, self._volume = cache, cache.volume
        self._walkers = ThreadPoolExecutor(_SPANS_AT_ONCE, "node cache")
        self._closing = threading.RLock()

    def submit(self, file: OpenFile, span: ChunkSpan, sink: Sink) -> Future[None]:
        with self._closing:
            if isinstance(file, _CachedFile) and span.checksums and not self.closed.is_set():
                return self._walkers.submit(self._deliver, file, span, sink)
        return super().submit(file, span, sink)

    def close(self) -> None:
        with self._closing:
            super().close()
        self._walkers.shutdown(wait=False, cancel_futures=True)

    def _deliver(self, file: _CachedFile, span: ChunkSpan, sink: Sink) -> None:
        self._volume.admit(file.request)
        sink.prepare(span.start, span.end)
        memory = sink.window(span.start, memoryview(allocate(span.size)))
        places = zip(range(0, span.size, span.chunk_size), span.checksums or (), strict=True)
        chunk = partial(CacheChunk, file.request, file.place)
        left = deque(
            chunk(span.start + at, checksum, memory[at : at + span.chunk_size])
            for at, checksum in places
        )
        pause = _FIRST_PAUSE_SECONDS
        while left:
            if run := self._take_run(left):
                self._fetch(file.stored, run, MemorySink(memory, span.start))
            # No lock is held during this wait, so two pods can never wait for each other.
            elif left:
                if self.closed.wait(pause):
                    raise CancelledError
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        sink.commit(span.start, memory)

    def _take_run(self, left: deque[CacheChunk]) -> list[CacheChunk]:
        """Removes chunks from the front of `left`, and returns the next run to fetch.

        Chunks that the volume has are read on the way. The run ends at such a chunk, or at one that
        another pod is fetching.
        """
        run: list[CacheChunk] = []
        while left:
            if self._volume.read(left[0]):
                size = len(left.popleft().memory)
                self._cache.count(cached=size)
                self.verified(size)
                if run:
                    break
            elif self._volume.claim(left[0], self._advances):
                run.append(left.popleft())
            else:
                break
        return run

    def _fetch(self, file: OpenFile, run: list[CacheChunk], sink: Sink) -> None:
        checksums = tuple(chunk.checksum for chunk in run)
        span = ChunkSpan(run[0].start, run[-1].end, run[0].request.chunk_size, checksums)
        try:
            super().submit(file, span, sink).result()
            self._cache.count(fetched=span.size)
            for chunk in run:
                self._volume.keep(chunk)
        finally:
            for chunk in run:
                self._volume.release(chunk)

    def _advances(self) -> bool:
        """Whether reads from the store are succeeding. Locks are renewed only if they are."""
        return self.problem is None
