"""Puts the node cache in front of the store, for the weight feed and for downloads of small files.

Each span (a byte range of a file) is handled chunk by chunk. A chunk that the volume has is
verified and used. A chunk that another pod is fetching is waited for. The other chunks are locked,
fetched in runs of adjacent chunks, and written to the volume as the store has them, so a compressed
chunk stays compressed. Other pods see a chunk only after it has been verified.
"""

import itertools
import logging
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path

from shardlift.artifact.manifest import FileList
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import PoolTask
from shardlift.contract.reports import NodeCacheUse
from shardlift.contract.tasks import ServeTask
from shardlift.loader.node_cache.folders import CachedFolder, folder_key
from shardlift.loader.node_cache.volume import CacheChunk, CacheRequest, CacheVolume
from shardlift.transfer.artifacts import ArtifactReader
from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.location import Location
from shardlift.transfer.memory import allocate
from shardlift.transfer.progress import format_size
from shardlift.transfer.sinks import MemorySink, Sink
from shardlift.transfer.spans import ChunkSpan, FileChunk, whole_file
from shardlift.transfer.streams import OpenFile, RangeStream

_SPANS_AT_ONCE = 64
"""A span holds a file descriptor for each of its chunks, and a process may have as few as 1024."""
_PREFETCHED_AT_ONCE = 24
"""Each chunk that is being prefetched takes memory outside the feed's buffer."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.01, 0.2

log = logging.getLogger(__name__)


class NodeCache(ArtifactReader):
    """Reads an artifact's files through the cache, and counts where the bytes came from."""

    def __init__(
        self, task: ServeTask | PoolTask, workspace: Workspace, *, may_evict: bool = True
    ) -> None:
        assert task.node_cache_bytes
        self.volume = CacheVolume(
            workspace.node_cache,
            task.node_cache_bytes,
            node_disk=workspace.scratch,
            buffer_bytes=task.buffer_bytes,
            may_evict=may_evict,
        )
        self._counting = threading.Lock()
        self._cached = self._fetched = 0
        self._prefetched: dict[tuple[Path, int], int] = defaultdict(int)
        """For each folder and file, a bit for each chunk that is prefetched but not delivered."""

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
        return [
            _CachedFile(file, request, place, whole_file(manifest.files[place], request.chunk_size))
            for place, file in files.items()
        ]

    def fetcher(self, on_bytes: Callable[[int], None] | None = None) -> Fetcher:
        return _CachingFetcher(self, on_bytes)

    def reserve(self, files: Sequence[OpenFile]) -> None:
        """Reserves space for files that are to be prefetched. Reading a file also reserves it."""
        for file in files:
            if isinstance(file, _CachedFile):
                self.volume.admit(file.request)

    def prefetch(self, files: Sequence[OpenFile], wait_for_turn: Callable[[], bool]) -> None:
        # The files take turns, since a pod's ranks read theirs side by side.
        cached = [file for file in files if isinstance(file, _CachedFile)]
        rows = itertools.zip_longest(*(file.chunks() for file in cached))
        left = filter(None, itertools.chain.from_iterable(rows))
        taking, ended = threading.Lock(), threading.Event()

        def take() -> tuple[_CachedFile, FileChunk] | None:
            with taking:
                return None if ended.is_set() else next(left, None)

        def work(fetcher: _CachingFetcher) -> None:
            memory = memoryview(allocate(max(file.request.chunk_size for file in cached)))
            try:
                while wait_for_turn() and (taken := take()):
                    file, place = taken
                    chunk = CacheChunk(file.request, file.place, place, memory[: place.size])
                    fetcher.prefetch(file, chunk)
            finally:
                ended.set()

        with _CachingFetcher(self, None) as fetcher, ThreadPoolExecutor(_PREFETCHED_AT_ONCE) as run:
            list(run.map(work, [fetcher] * (_PREFETCHED_AT_ONCE if cached else 0)))

    def note_prefetched(self, chunk: CacheChunk) -> None:
        with self._counting:
            self._prefetched[chunk.request.folder.path, chunk.file] |= 1 << chunk.number

    def count(self, chunk: CacheChunk, *, is_cached: bool) -> None:
        """Counts a delivered chunk. If this start prefetched it, it counts as from the store."""
        file, bit = (chunk.request.folder.path, chunk.file), 1 << chunk.number
        with self._counting:
            if is_cached and not self._prefetched[file] & bit:
                self._cached += len(chunk.memory)
            else:
                self._fetched += len(chunk.memory)
            self._prefetched[file] &= ~bit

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

    `place` is the file's index in the manifest, and `whole` is the span of all its chunks.
    """

    def __init__(
        self, stored: OpenFile, request: CacheRequest, place: int, whole: ChunkSpan
    ) -> None:
        self.stored, self.request, self.place, self.whole = stored, request, place, whole
        self.uri, self.size = stored.uri, stored.size
        self.version, self.remote = stored.version, stored.remote

    def chunks(self) -> Iterator[tuple["_CachedFile", FileChunk]]:
        """Yields this file with each of its chunks, which are too many to keep in a list."""
        for start in range(0, self.whole.end, self.whole.chunk_size):
            yield self, self.whole.part(start, start + 1).chunks[0]

    def stream(self, start: int, end: int, timeout: float) -> RangeStream:
        return self.stored.stream(start, end, timeout)


class _CachingSink(MemorySink):
    """Receives a run of chunks into memory, and writes each to the volume as it arrives."""

    def __init__(self, memory: memoryview, run: Sequence[CacheChunk], volume: CacheVolume) -> None:
        super().__init__(memory, run[0].place.start)
        self._run, self._volume = {chunk.place.start: chunk for chunk in run}, volume

    def arrived(self, chunk: FileChunk) -> None:
        self._volume.write(self._run[chunk.start])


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

    def prefetch(self, file: _CachedFile, chunk: CacheChunk) -> None:
        """Caches a chunk, unless it is cached, another pod is fetching it, or there is no space."""
        if self._volume.claim(chunk, self._advances) and chunk.lock:
            self._cache.note_prefetched(chunk)
            self._fetch(file, [chunk], chunk.memory)

    def close(self) -> None:
        with self._closing:
            super().close()
        self._walkers.shutdown(wait=False, cancel_futures=True)

    def _deliver(self, file: _CachedFile, span: ChunkSpan, sink: Sink) -> None:
        self._volume.admit(file.request)
        sink.prepare(span.start, span.end)
        memory = sink.window(span.start, memoryview(allocate(span.size)))
        left = deque(
            CacheChunk(file.request, file.place, at, memory[at.start - span.start :][: at.size])
            for at in span.chunks
        )
        pause = _FIRST_PAUSE_SECONDS
        while left:
            if run := self._take_run(left):
                self._fetch(file, run, memory[run[0].place.start - span.start :])
                for chunk in run:
                    self._cache.count(chunk, is_cached=False)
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
                chunk = left.popleft()
                self._cache.count(chunk, is_cached=True)
                self.verified(len(chunk.memory))
                if run:
                    break
            elif self._volume.claim(left[0], self._advances):
                run.append(left.popleft())
            else:
                break
        return run

    def _fetch(self, file: _CachedFile, run: list[CacheChunk], memory: memoryview) -> None:
        """Fetches adjacent chunks into `memory`, which starts at the first, and caches them."""
        span = file.whole.part(run[0].place.start, run[-1].place.start + run[-1].place.size)
        try:
            super().submit(file.stored, span, _CachingSink(memory, run, self._volume)).result()
            for chunk in run:
                self._volume.keep(chunk)
        finally:
            for chunk in run:
                self._volume.release(chunk)

    def _advances(self) -> bool:
        """Whether reads from the store are succeeding. Locks are renewed only if they are."""
        return self.problem is None
