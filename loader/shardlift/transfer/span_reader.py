"""Reads one span, verifying each chunk as it arrives and resuming after a failure."""

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from concurrent.futures import CancelledError

import xxhash

from shardlift.errors import ShardliftError
from shardlift.transfer import retry
from shardlift.transfer.sinks import Sink
from shardlift.transfer.spans import ChunkSpan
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
        self._position = self._chunk_start = span.start
        self._bad_reads = self._restarts = 0

    def run(self, scratch: memoryview) -> None:
        self._sink.prepare(self._span.start, self._span.end)
        self._hash = xxhash.xxh3_64()
        failures, timeout, advanced_at = 0, STALL_SECONDS, time.monotonic()
        paused = 0.0
        while self._position < self._span.end:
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
        monitor, start, end = self._monitor, self._position, self._span.end
        asked_at = time.monotonic()
        with contextlib.closing(self._file.stream(start, end, timeout)) as stream:
            answered_at = heard_at = time.monotonic()
            while self._position < end:
                if monitor.closed.is_set():
                    raise CancelledError
                chunk_end = min(self._chunk_start + self._span.chunk_size, end)
                count = self._take_piece(stream, scratch[: chunk_end - self._position])
                now = time.monotonic()
                if count:
                    heard_at = now
                    monitor.received(count, now)
                elif now - heard_at > timeout:
                    raise Interrupted("the connection stalled")
                if self._position == chunk_end and not self._accept_chunk():
                    return
                if self._straggles(start, now - answered_at):
                    return
        monitor.answered(answered_at - asked_at, end - start, heard_at - answered_at)

    def _take_piece(self, stream: RangeStream, scratch: memoryview) -> int:
        window = self._sink.window(self._position, scratch)
        piece = window[: stream.read_into(window)]
        if self._span.checksums is not None:
            self._hash.update(piece)
        elif stream.version not in (None, self._file.version):
            raise changed(self._file.uri)
        self._sink.commit(self._position, piece)
        self._position += len(piece)
        return len(piece)

    def _accept_chunk(self) -> bool:
        span, digest = self._span, self._hash.hexdigest()
        self._hash.reset()
        index = (self._chunk_start - span.start) // span.chunk_size
        if span.checksums is None or span.checksums[index] == digest:
            self._monitor.verified(self._position - self._chunk_start)
            self._chunk_start, self._bad_reads = self._position, 0
            return True
        self._bad_reads += 1
        if self._bad_reads == _READS_OF_A_BAD_CHUNK:
            place = f"bytes {self._chunk_start} to {self._position - 1}"
            raise damaged(self._file.uri, f"{place} do not match the manifest's checksum")
        self._position = self._chunk_start
        return False

    def _straggles(self, start: int, seconds: float) -> bool:
        received, left = self._position - start, self._span.end - self._position
        slow = (
            self._file.remote
            and self._restarts < _RESTARTS_OF_A_STRAGGLER
            and self._monitor.pace.is_straggling(received, left, seconds)
        )
        self._restarts += slow
        return slow


def damaged(uri: str, cause: str) -> ShardliftError:
    """Returns the error for an artifact's file that does not match its manifest."""
    return ShardliftError(
        f"{uri} is damaged or was replaced: {cause}. Delete the manifest.json of its degree and "
        "preprocess the model again.",
        "DamagedArtifact",
    )
