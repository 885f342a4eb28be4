"""Manages one stream's share of the buffer, which the store fills and the stream's readers empty.

The buffer holds the first pieces that some reader still lacks. A piece leaves the buffer once every
reader has taken it, so readers that move together cost one read of the store. A reader that comes
late has its pieces fetched again, and the others wait until it has caught up.
"""

import contextlib
import heapq
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shardlift.errors import ShardliftError
from shardlift.feed.slots import Slot, SlotSink
from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.spans import ChunkSpan
from shardlift.transfer.streams import OpenFile

GATHER_SECONDS = 30.0
"""How long a reader waits for the stream's other readers to connect. The wait is limited, since
some of them may already have finished.
"""
_WAKE_SECONDS = 0.1


@dataclass(frozen=True)
class Piece:
    """A span of one of the stream's files, and where it begins in the stream."""

    file: int
    span: ChunkSpan
    offset: int


@dataclass(eq=False)
class Reader:
    lacks: dict[int, None]
    """The numbers of the pieces that the reader still needs, in order."""
    gathered: bool = False
    """Whether the reader has stopped waiting for the other readers to connect."""
    reading: int | None = None


class Channel:
    """Fetches a stream's pieces into a limited number of slots, and hands them to its readers.

    A piece that some reader needs is waiting, in flight or ready. In the last two states it takes
    up a slot. Slots are reused, since new pages cost more than receiving the bytes does, and are
    deleted once no piece is left to fetch.
    """

    def __init__(
        self, pieces: Sequence[Piece], slots: int, folder: Path, fetcher: Fetcher, *, in_order: bool
    ) -> None:
        self.size = sum(piece.span.size for piece in pieces)
        self._pieces, self._fetcher, self._folder = pieces, fetcher, folder
        self._slots, self._in_order = slots, in_order
        self._changed = threading.Condition()
        self._files: Sequence[OpenFile] = ()
        self._readers: list[Reader] = []
        self._wanted = set(range(len(pieces)))
        self._waiting = sorted(self._wanted)
        self._in_flight: set[int] = set()
        self._ready: dict[int, Slot] = {}
        self._spare: list[Slot] = []
        self._failures: dict[int, ShardliftError] = {}
        self._halted = False
        self._began = time.monotonic()
        self._ended: float | None = None

    @property
    def failure(self) -> ShardliftError | None:
        """The error of a piece that is still needed. It remains until that piece has arrived."""
        with self._changed:
            return next((error for n, error in self._failures.items() if n in self._wanted), None)

    @property
    def is_fetching(self) -> bool:
        """Whether a piece is on its way. If not, the buffer is full or no piece is missing."""
        return bool(self._in_flight)

    def progress(self) -> tuple[int, float, float | None]:
        """Returns the bytes that have arrived, and when the latest transfer began and ended."""
        with self._changed:
            missing = sum(self._pieces[n].span.size for n in self._wanted if n not in self._ready)
            return self.size - missing, self._began, self._ended

    def start(self, files: Sequence[OpenFile]) -> None:
        with self._changed:
            self._files = files
            self._fill()

    @contextlib.contextmanager
    def reader(self, held: Iterable[tuple[int, int]], together: int) -> Iterator[Reader]:
        """Registers a reader, which waits until `together` readers have connected.

        The reader gets the pieces that no (offset, size) range of `held` covers.
        """
        reader = Reader(dict.fromkeys(_uncovered(self._pieces, held)))
        with self._changed:
            self._readers.append(reader)
            if len(self._readers) >= together:
                for each in self._readers:
                    each.gathered = True
            self._halted = False
            self._follow_readers()
        try:
            yield reader
        finally:
            with self._changed:
                self._readers.remove(reader)
                # After the last reader leaves, its pieces are kept, since they are likely to be
                # asked for next.
                if self._readers:
                    self._follow_readers()

    def blocks(
        self, reader: Reader, check_reader: Callable[[], None]
    ) -> Iterator[tuple[Piece, Slot]]:
        """Yields the verified pieces that a reader lacks, each with its slot.

        A piece counts as taken when the next one is asked for.
        """
        deadline = time.monotonic() + GATHER_SECONDS
        while True:
            with self._changed:
                if not reader.lacks:
                    return
                while (number := self._next_for(reader)) is None:
                    if self._halted and (failure := self.failure):
                        raise failure
                    check_reader()
                    self._changed.wait(_WAKE_SECONDS)
                    reader.gathered |= time.monotonic() > deadline
                reader.reading, slot = number, self._ready[number]
            yield self._pieces[number], slot
            with self._changed:
                reader.reading = None
                del reader.lacks[number]
                if not any(number in each.lacks for each in self._readers):
                    self._wanted.remove(number)
                    self._spare.append(self._ready.pop(number))
                self._fill()

    def _next_for(self, reader: Reader) -> int | None:
        if not reader.gathered:
            return None
        candidates = [next(iter(reader.lacks))] if self._in_order else self._ready
        return next((n for n in candidates if n in self._ready and n in reader.lacks), None)

    def _follow_readers(self) -> None:
        """Recomputes which pieces are needed, after a reader has connected or left."""
        self._wanted = {number for reader in self._readers for number in reader.lacks}
        self._waiting = sorted(self._wanted - self._in_flight - self._ready.keys())
        self._spare += [self._ready.pop(number) for number in self._ready.keys() - self._wanted]
        if self._waiting and self._ended is not None:
            self._began, self._ended = time.monotonic(), None
        self._fill()

    def _fill(self) -> None:
        while self._files and self._waiting and not self._halted and self._free_slot():
            number = heapq.heappop(self._waiting)
            self._in_flight.add(number)
            piece, sink = self._pieces[number], SlotSink(self._take_slot)
            future = self._fetcher.submit(self._files[piece.file], piece.span, sink)
            future.add_done_callback(partial(self._arrived, number, sink))
        if not self._waiting and not self._in_flight:
            while self._spare:
                self._spare.pop().delete()
            self._ended = self._ended or time.monotonic()
        self._changed.notify_all()

    def _free_slot(self) -> bool:
        """Returns whether a slot is free for the first waiting piece, evicting a later one if need
        be.
        """
        if self._fetcher.closed.is_set():
            return False
        if len(self._in_flight) + len(self._ready) < self._slots:
            return True
        last = max(self._ready.keys() - {each.reading for each in self._readers}, default=-1)
        if last < self._waiting[0]:
            return False
        self._spare.append(self._ready.pop(last))
        heapq.heappush(self._waiting, last)
        return True

    def _take_slot(self) -> Slot:
        with self._changed:
            return self._spare.pop() if self._spare else Slot(self._folder)

    def _arrived(self, number: int, sink: SlotSink, future: Future[None]) -> None:
        slot, sink.slot = sink.slot, None
        if self._fetcher.closed.is_set():
            if slot:
                slot.delete()
            return
        error = future.exception()
        with self._changed:
            self._in_flight.remove(number)
            self._failures.pop(number, None)
            if slot and number in self._wanted and error is None:
                self._ready[number] = slot
            elif slot:
                self._spare.append(slot)
            if number in self._wanted and error is not None:
                heapq.heappush(self._waiting, number)
                if not isinstance(error, ShardliftError):
                    error = ShardliftError(f"the transfer failed: {error!r}")
                if not error.transient:
                    self._failures[number], self._halted = error, True
            self._fill()


def _uncovered(pieces: Sequence[Piece], held: Iterable[tuple[int, int]]) -> Iterator[int]:
    """Yields the numbers of the pieces that no (offset, size) range of `held` covers."""
    ranges = iter(sorted(held))
    start = end = 0
    for number, piece in enumerate(pieces):
        while end <= piece.offset and (following := next(ranges, None)):
            start, end = following[0], sum(following)
        if not start <= piece.offset <= piece.offset + piece.span.size <= end:
            yield number
