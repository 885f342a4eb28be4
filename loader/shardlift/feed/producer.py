"""The loader's side of the feed, which fetches a pod's streams and serves them to their readers."""

import contextlib
import itertools
import socket
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import xxhash

from shardlift.artifact.header import parse_header
from shardlift.artifact.manifest import FileList
from shardlift.errors import ShardliftError
from shardlift.feed.channel import Channel, Piece
from shardlift.feed.slots import SLOT_PREFIX
from shardlift.feed.wire import FEED_SOCKET, Message, Peer, listen
from shardlift.transfer.artifacts import FROM_STORE, ArtifactReader, fetch_header
from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.files import explained
from shardlift.transfer.location import Location
from shardlift.transfer.spans import SPAN_BYTES, cut_file
from shardlift.transfer.streams import OpenFile, unreachable

_SLOTS_WANTED = 64
"""The number of slots to aim for. Each request in flight needs a slot, so a small buffer is cut
into smaller slots.
"""
_RETRY_SECONDS = 0.5
_FULL_POLL_SECONDS = 0.1
_REPORT_AFTER_SECONDS = 3.0
"""How long the store's errors must last before they are reported as a problem."""


@dataclass(frozen=True)
class Stream:
    """Files of an artifact that are sent to workers as one sequence of bytes."""

    name: str
    location: Location
    manifest: FileList
    paths: tuple[str, ...]
    readers: int = 1
    """How many of the pod's workers read the stream at the same time."""
    in_order: bool = False


def shard_stream(location: Location, manifest: FileList, path: str, readers: int = 1) -> Stream:
    """Returns a shard's stream. Blocks come in any order, so a slow request delays no other."""
    return Stream(path, location, manifest, (path,), readers)


def copy_stream(name: str, location: Location, manifest: FileList, readers: int) -> Stream:
    """Returns the stream of a checkpoint's copy.

    Blocks come in order, so that vLLM gets the tensors in the same order at every start.
    """
    return Stream(name, location, manifest, manifest.weight_files, readers, in_order=True)


@dataclass(frozen=True)
class FeedProgress:
    bytes_done: int
    bytes_total: int
    seconds: float
    """The time from the start of the latest transfer to its last byte, or to the present."""
    problem: ShardliftError | None


def divide_buffer(buffer_bytes: int, streams: int, chunk_size: int) -> tuple[int, int]:
    """Returns the size of a slot, and the number of slots that each stream gets."""
    share = buffer_bytes // streams
    if share < chunk_size:
        raise ShardliftError(
            f"a buffer of {buffer_bytes} bytes cannot hold one chunk for each of {streams} "
            f"streams. Set loader.bufferSize to at least {-(-chunk_size * streams >> 20)}Mi.",
            "BufferTooSmall",
        )
    slot_bytes = max(min(buffer_bytes // _SLOTS_WANTED, share, SPAN_BYTES) // chunk_size, 1)
    return slot_bytes * chunk_size, share // (slot_bytes * chunk_size)


class _OpenStream:
    def __init__(
        self, stream: Stream, slot_bytes: int, slots: int, folder: Path, fetcher: Fetcher
    ) -> None:
        self.stream, self._closed = stream, fetcher.closed
        self._entries = [stream.manifest.file(path) for path in stream.paths]
        starts = itertools.accumulate((entry.size for entry in self._entries), initial=0)
        pieces = [
            Piece(number, span, start + span.start)
            for number, (entry, start) in enumerate(zip(self._entries, starts, strict=False))
            for span in cut_file(entry, stream.manifest.chunk_size, slot_bytes)
        ]
        self.channel = Channel(pieces, slots, folder, fetcher, in_order=stream.in_order)
        checksums = "".join("".join(entry.checksums) for entry in self._entries)
        self.digest = xxhash.xxh3_128_hexdigest(checksums.encode())
        self.problem: ShardliftError | None = None
        self.files: Sequence[OpenFile] = ()
        self._opening = threading.Lock()
        self._header: bytes | None = None

    def open(self, retrieval: ArtifactReader) -> bytes:
        """Starts the channel and returns the first file's header. Transient errors are retried."""
        stream, chunk_size = self.stream, self.stream.manifest.chunk_size
        with self._opening:
            while self._header is None:
                try:
                    files = retrieval.open_files(stream.location, stream.manifest, stream.paths)
                    self.channel.start(files)
                    header = fetch_header(files[0], self._entries[0], chunk_size, retrieval)
                    parse_header(header, files[0].uri, self._entries[0].size)
                    self.files, self._header, self.problem = files, header, None
                except ShardliftError as error:
                    self.problem = error
                    if not error.transient or self._closed.wait(_RETRY_SECONDS):
                        raise
            return self._header


class Feed:
    """Serves streams on the feed's socket. It prefetches from the moment that it is entered."""

    def __init__(
        self,
        streams: Sequence[Stream],
        *,
        run_dir: Path,
        buffer_dir: Path,
        buffer_bytes: int,
        retrieval: ArtifactReader = FROM_STORE,
    ) -> None:
        self._uri = streams[0].location.uri
        self._run_dir, self._buffer_dir = run_dir, buffer_dir.absolute()
        self._retrieval, self._fetcher = retrieval, retrieval.fetcher()
        self._peers: set[Peer] = set()
        chunk_size = max(stream.manifest.chunk_size for stream in streams)
        slot_bytes, slots = divide_buffer(buffer_bytes, len(streams), chunk_size)
        self._streams = {
            stream.name: _OpenStream(stream, slot_bytes, slots, self._buffer_dir, self._fetcher)
            for stream in streams
        }

    def __enter__(self) -> Self:
        with explained(self._buffer_dir):
            self._buffer_dir.mkdir(parents=True, exist_ok=True)
            self._empty_buffer()
        with explained(self._run_dir):
            self._run_dir.mkdir(parents=True, exist_ok=True)
            self._listener = listen(self._run_dir / FEED_SOCKET)
        for stream in self._streams.values():
            _in_background(self._fill_buffer, stream)
        _in_background(self._fill_cache)
        self._acceptor = _in_background(self._accept)
        return self

    def __exit__(self, *_: object) -> None:
        self._fetcher.close()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        for peer in self._peers.copy():
            peer.hang_up()
        self._empty_buffer()

    def progress(self) -> FeedProgress:
        streams, now = self._streams.values(), time.monotonic()
        done, began, ended = zip(*(stream.channel.progress() for stream in streams), strict=True)
        problems = (stream.problem or stream.channel.failure for stream in streams)
        problem = next(filter(None, problems), None)
        failing = self._fetcher.problem
        if not problem and failing and now - failing[0] > _REPORT_AFTER_SECONDS:
            problem = failing[1].final_error or unreachable(self._uri, failing[1])
        return FeedProgress(
            bytes_done=sum(done),
            bytes_total=sum(stream.channel.size for stream in streams),
            seconds=max(end or now for end in ended) - min(began),
            problem=problem,
        )

    def _empty_buffer(self) -> None:
        for slot in self._buffer_dir.glob(f"{SLOT_PREFIX}*"):
            slot.unlink(missing_ok=True)

    def _fill_buffer(self, stream: _OpenStream) -> None:
        with contextlib.suppress(ShardliftError):  # `progress` reports the error
            stream.open(self._retrieval)

    def _fill_cache(self) -> None:
        """While the buffer is full, downloads the remaining weights into any node cache.

        The buffer stays full for as long as the kubelet is pulling the engine's image.
        """
        streams = self._streams.values()

        def wait_until_full() -> bool:
            while any(stream.channel.is_fetching for stream in streams):
                if self._fetcher.closed.wait(_FULL_POLL_SECONDS):
                    return False
            has_ended = all(stream.channel.progress()[2] for stream in streams)
            return not (has_ended or self._fetcher.closed.is_set())

        while True:
            try:
                for stream in streams:
                    stream.open(self._retrieval)
                files = [file for stream in streams for file in stream.files]
                self._retrieval.prefetch(files, wait_until_full)
                return
            except ShardliftError as error:
                # The streams meet a lasting error too once they get that far, and report it.
                if not error.transient or self._fetcher.closed.wait(_RETRY_SECONDS):
                    return

    def _accept(self) -> None:
        while not self._fetcher.closed.is_set():
            with contextlib.suppress(OSError):
                peer = Peer(self._listener.accept()[0])
                self._peers.add(peer)
                _in_background(self._answer, peer)

    def _answer(self, peer: Peer) -> None:
        with contextlib.suppress(OSError), contextlib.closing(peer):
            try:
                self._serve(peer, peer.receive())
            except ShardliftError as error:
                peer.send_error(error)
        self._peers.discard(peer)

    def _serve(self, peer: Peer, request: Message) -> None:
        if request["want"] == "streams":
            streams = self._streams.items()
            peer.send(streams={n: (s.digest, s.channel.size, s.stream.readers) for n, s in streams})
            return
        if not (opened := self._streams.get(request["stream"])):
            raise ShardliftError(
                f"this pod's loader streams {', '.join(self._streams)}, not {request['stream']}. "
                "Give the engine the same degrees as the loader.",
                "NoSuchRank",
            )
        header = opened.open(self._retrieval)
        if request["want"] == "header":
            peer.send(header, size=len(header), digest=opened.digest)
            return
        peer.send(digest=opened.digest)
        together = 1 if request["alone"] else opened.stream.readers
        with opened.channel.reader(request["have"], together) as reader:
            for piece, slot in opened.channel.blocks(reader, peer.require_present):
                peer.send(offset=piece.offset, size=piece.span.size, file=str(slot.file))
                peer.receive()
        peer.send()


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, name="feed", daemon=True)
    thread.start()
    return thread
