"""Reads chunks of a checkpoint's weight files into a bounded amount of memory."""

import contextlib
import functools
import itertools
import mmap
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from shardlift.errors import ShardliftError
from shardlift.sources.checkpoint import Checkpoint
from shardlift.sources.snapshot import source_changed
from shardlift.sources.weight_files import MAX_CHUNK_BYTES, WeightFile
from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.retry import retry_through_outage
from shardlift.transfer.sinks import MemorySink
from shardlift.transfer.spans import ChunkSpan
from shardlift.transfer.streams import OpenFile, RangeStream

READ_AHEAD = 16
_RECENT = 4


class SourceChunk(NamedTuple):
    """Identifies a chunk by the index of its weight file, and by its own index in that file."""

    file: int
    number: int


class Buffers:
    """A pool of reusable buffers, since allocating fresh pages costs more than filling them."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._free: deque[mmap.mmap] = deque()

    def take(self, size: int) -> memoryview:
        pages = self._free.pop() if self._free else mmap.mmap(-1, self._size, mmap.MAP_PRIVATE)
        return memoryview(pages)[:size]

    def give_back(self, view: memoryview) -> None:
        assert isinstance(view.obj, mmap.mmap)
        self._free.append(view.obj)


class ChunkReader:
    """Reads and verifies chunks, with read-ahead. Only one thread may use it at a time."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._snapshot, self._weights = checkpoint.snapshot, checkpoint.weights
        listings = self._weights.listings.items()
        self.files: Sequence[WeightFile] = [WeightFile(self._snapshot, *each) for each in listings]
        self.buffers = Buffers(MAX_CHUNK_BYTES)
        self._recent: dict[SourceChunk, memoryview] = {}
        self._open = functools.lru_cache(maxsize=READ_AHEAD)(self._open_file)

    def read(self, chunks: Iterable[SourceChunk]) -> Generator[memoryview, None, None]:
        """Yields each chunk's data in the order given. The caller returns each to `buffers`."""
        asked: deque[tuple[SourceChunk, memoryview, Future[None] | None]] = deque()
        with Fetcher() as fetcher:
            for chunk in chunks:
                if (recent := self._recent.pop(chunk, None)) is not None:
                    asked.append((chunk, recent, None))
                else:
                    file, bounds = self._open(chunk.file), self.files[chunk.file].bounds
                    start, end = bounds[chunk.number : chunk.number + 2]
                    data = self.buffers.take(end - start)
                    span = ChunkSpan(start, end, len(data), None)
                    asked.append((chunk, data, fetcher.submit(file, span, MemorySink(data, start))))
                    while asked and isinstance(file, _OneStream):
                        yield self._arrived(*asked.popleft())
                while len(asked) > READ_AHEAD:
                    yield self._arrived(*asked.popleft())
            while asked:
                yield self._arrived(*asked.popleft())

    def read_range(self, file: int, start: int, end: int) -> Iterator[bytes]:
        """Yields a byte range of a file, in pieces.

        The last few chunks are kept, since small tensors that are neighbours are often read in
        turn.
        """
        bounds = self.files[file].bounds
        chunks = [SourceChunk(file, number) for number in self.files[file].chunks_of(start, end)]
        with contextlib.closing(self.read(chunks)) as reads:
            for chunk, data in zip(chunks, reads, strict=True):
                first = bounds[chunk.number]
                piece = bytes(data[max(start - first, 0) : end - first])
                self._recent[chunk] = data
                for old in list(itertools.islice(reversed(self._recent), _RECENT, None)):
                    self.buffers.give_back(self._recent.pop(old))
                yield piece

    def _arrived(
        self, chunk: SourceChunk, data: memoryview, read: Future[None] | None
    ) -> memoryview:
        file = self.files[chunk.file]
        try:
            if read:
                read.result()
        except ShardliftError as error:
            if error.reason == "ObjectChanged":
                raise source_changed(file.uri) from None
            raise
        if read or not file.is_proven:
            file.check(chunk.number, data)
        return data

    def _open_file(self, number: int) -> OpenFile:
        file = self.files[number]
        opened = retry_through_outage(lambda: self._snapshot.files.open(file.entry.path))
        if opened.version != file.entry.version:
            raise source_changed(file.uri)
        return opened if getattr(opened, "takes_ranges", True) else _OneStream(opened)


class _OneStream(OpenFile, RangeStream):
    """A file on a mirror that ignores Range headers, and begins every response at byte 0.

    The response stays open between reads, so that a read can continue where the last one ended.
    """

    remote = False
    version: str

    def __init__(self, file: OpenFile) -> None:
        self.uri, self.size, self.version = file.uri, file.size, file.version
        self._file, self._position, self._end = file, 0, 0
        self._stream: RangeStream | None = None

    def stream(self, start: int, end: int, timeout: float) -> RangeStream:
        if start != self._position:
            self._hang_up()
        self._stream = self._stream or self._file.stream(start, self.size, timeout)
        self._position, self._end = start, end
        return self

    def read_into(self, view: memoryview) -> int:
        assert self._stream
        count = self._stream.read_into(view)
        self._position += count
        return count

    def close(self) -> None:
        if self._position < self._end or self._position == self.size:
            self._hang_up()

    def _hang_up(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None
