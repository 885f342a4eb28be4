"""Reads one span, restoring and verifying each chunk as it arrives, and resuming after failures."""

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from concurrent.futures import CancelledError

import xxhash

from shardlift.errors import ShardliftError
from shardlift.transfer import retry
from shardlift.transfer.memory import allocate
from shardlift.transfer.sinks import Sink
from shardlift.transfer.spans import ChunkSpan, FileChunk
from shardlift.transfer.streams import (
    Interrupted,
    OpenFile,
    RangeStream,
    Throttled,
    changed,
    unreachable,
)
from shardlift.transfer.throughput import STALL_SECONDS, Pace

PIECE_BYTES = 512 << 10
"""The most bytes that one read takes.

A piece is small enough to be hashed and written while it is still in the CPU's cache.
"""
_READS_OF_A_BAD_CHUNK = 3
_RESTARTS_OF_A_STRAGGLER = 3
_MAX_TIMEOUT_SECONDS = 16.0
_CHUNK_BUFFERS = 64
"""How many compressed spans may be read at once into sinks that have no memory of their own.

Each takes a chunk of memory. One for every connection would exceed a preprocessing Job's limit.
"""
_BUFFER_POLL_SECONDS = 0.1

_chunk_buffers = threading.Semaphore(_CHUNK_BUFFERS)


class FetchMonitor(ABC):
    """The state that one fetcher's span readers share, and the events that they report to it."""

    pace: Pace
    closed: threading.Event

    @abstractmethod
    def received(self, count: int, now: float) -> None:
        """Reports that `count` bytes have arrived, which are not verified yet."""

    @abstractmethod
    def verified(self, count: int) -> None:
        """Reports that a chunk of `count` bytes is complete, and matches any checksum it has."""

    @abstractmethod
    def answered(self, latency: float, size: int, seconds: float) -> None:
        """Reports a finished request, whose body of `size` bytes took `seconds` to arrive."""

    @abstractmethod
    def failed(self, error: Interrupted) -> None:
        """Reports a failed request, which the reader is about to retry."""


class SpanReader:
    """Reads one span of a file into a sink.

    It requests the rest of the span again after a broken connection, a stall, a checksum mismatch
    or an unusually slow response.
    """

    def __init__(self, monitor: FetchMonitor, file: OpenFile, span: ChunkSpan, sink: Sink) -> None:
        self._monitor, self._file, self._span, self._sink = monitor, file, span, sink
        self._bad_reads = self._restarts = 0

    @property
    def scratch_bytes(self) -> int:
        """The size of the memory that `run` needs. A compressed chunk is restored in one piece."""
        return self._span.chunk_size if self._span.stored_bounds else PIECE_BYTES

    def run(self, scratch: memoryview) -> None:
        if self._sink.has_memory or not self._span.stored_bounds:
            self._read(scratch)
            return
        while not _chunk_buffers.acquire(timeout=_BUFFER_POLL_SECONDS):
            if self._monitor.closed.is_set():
                raise CancelledError
        try:
            # Pages of `scratch` would stay with this thread, whereas these are freed.
            self._read(memoryview(allocate(self._span.chunk_size)))
        finally:
            _chunk_buffers.release()

    def _read(self, scratch: memoryview) -> None:
        self._chunks = deque(self._span.chunks)
        if not self._chunks:
            return
        # Both are offsets in the file as the store has it.
        self._position, self._end = self._chunks[0].stored_start, self._chunks[-1].stored_end
        self._sink.prepare(self._span.start, self._span.end)
        self._hash = xxhash.xxh3_64()
        failures, timeout, advanced_at = 0, STALL_SECONDS, time.monotonic()
        paused = 0.0
        while self._chunks:
            before, asked_at = self._position, time.monotonic()
            try:
                self._request(scratch, timeout)
            except Interrupted as error:
                now = time.monotonic()
                pause = error.pause if isinstance(error, Throttled) else 0
                is_outage = not pause and now - advanced_at - paused > retry.OUTAGE_SECONDS
                if self._position > before:
                    failures, advanced_at, paused = 0, now, 0
                elif is_outage or paused + pause > retry.RATE_LIMIT_SECONDS:
                    raise error.final_error or unreachable(self._file.uri, error) from None
                elif now - asked_at >= timeout:  # perhaps the store is only slow
                    timeout = min(2 * timeout, _MAX_TIMEOUT_SECONDS)
                self._monitor.failed(error)
                if self._monitor.closed.wait(pause or retry.backoff(failures)):
                    raise CancelledError from None
                failures, paused = failures + 1, paused + pause

    def _request(self, scratch: memoryview, timeout: float) -> None:
        """Makes one request for the rest of the span. Returns early if a new request is needed."""
        monitor, start, end = self._monitor, self._position, self._end
        asked_at = time.monotonic()
        with contextlib.closing(self._file.stream(start, end, timeout)) as stream:
            answered_at = heard_at = time.monotonic()
            while self._position < end:
                if monitor.closed.is_set():
                    raise CancelledError
                chunk = self._chunks[0]
                take = self._take_compressed_piece if chunk.is_compressed else self._take_piece
                count = take(stream, chunk, scratch)
                self._position += count
                now = time.monotonic()
                if count:
                    heard_at = now
                    monitor.received(count, now)
                elif now - heard_at > timeout:
                    raise Interrupted("the connection stalled")
                if self._position == chunk.stored_end and not self._accept_chunk(chunk, scratch):
                    return
                if self._straggles(start, now - answered_at):
                    return
        monitor.answered(answered_at - asked_at, end - start, heard_at - answered_at)

    def _take_piece(self, stream: RangeStream, chunk: FileChunk, scratch: memoryview) -> int:
        """Receives, hashes and stores the next piece of a plain chunk, and returns its size."""
        offset = chunk.start + self._position - chunk.stored_start
        wanted = min(chunk.stored_end - self._position, PIECE_BYTES)
        window = self._sink.window(offset, scratch[:wanted])
        piece = window[: stream.read_into(window)]
        if chunk.checksum:
            self._hash.update(piece)
        elif stream.version not in (None, self._file.version):
            raise changed(self._file.uri)
        self._sink.commit(offset, piece)
        return len(piece)

    def _take_compressed_piece(
        self, stream: RangeStream, chunk: FileChunk, scratch: memoryview
    ) -> int:
        """Receives the next piece of a compressed chunk into the memory of the plain chunk."""
        memory = self._sink.window(chunk.start, scratch[: chunk.size])
        left = memory[self._position - chunk.stored_start : chunk.stored_size]
        return stream.read_into(left[:PIECE_BYTES])

    def _accept_chunk(self, chunk: FileChunk, scratch: memoryview) -> bool:
        """Returns whether the chunk that has arrived is intact. If not, it is to be read again."""
        self._sink.arrived(chunk)
        if chunk.is_compressed:
            memory = self._sink.window(chunk.start, scratch[: chunk.size])
            if is_intact := restore(chunk, memory):
                self._sink.commit(chunk.start, memory)
        else:
            is_intact = chunk.checksum in (None, self._hash.hexdigest())
            self._hash.reset()
        if is_intact:
            self._monitor.verified(self._chunks.popleft().size)
            self._bad_reads = 0
            return True
        self._bad_reads += 1
        if self._bad_reads == _READS_OF_A_BAD_CHUNK:
            place = f"bytes {chunk.stored_start} to {chunk.stored_end - 1}"
            raise damaged(self._file.uri, f"{place} do not match the manifest's checksum")
        self._position = chunk.stored_start
        return False

    def _straggles(self, start: int, seconds: float) -> bool:
        received, left = self._position - start, self._end - self._position
        slow = (
            self._file.remote
            and self._restarts < _RESTARTS_OF_A_STRAGGLER
            and self._monitor.pace.is_straggling(received, left, seconds)
        )
        self._restarts += slow
        return slow


def restore(chunk: FileChunk, memory: memoryview) -> bool:
    """Turns the stored chunk at the start of `memory` into the plain one, and verifies that."""
    if chunk.is_compressed:
        from shardlift.artifact.compression import decompress_in_place  # NumPy is slow to import

        if not decompress_in_place(memory, chunk.stored_size):
            return False
    return xxhash.xxh3_64_hexdigest(memory) == chunk.checksum


def damaged(uri: str, cause: str) -> ShardliftError:
    """Returns the error for an artifact's file that does not match its manifest."""
    return ShardliftError(
        f"{uri} is damaged or was replaced: {cause}. Delete the manifest.json in its folder and "
        "preprocess the model again.",
        "DamagedArtifact",
    )
