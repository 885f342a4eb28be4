"""The reader's side of the feed's protocol, in bytes. It needs only the standard library."""

import contextlib
import os
import time
from collections.abc import Callable, Collection, Generator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from shardlift.errors import ShardliftError
from shardlift.feed.wire import FEED_SOCKET, Peer

_RECONNECT_SECONDS = 0.02
_RETRY_SECONDS = 3

Result = TypeVar("Result")
ReadInto = Callable[[memoryview], None]
"""Fills the view with a block's next bytes, or raises OSError."""


class Block(NamedTuple):
    """A range of a stream, with the function that reads its bytes."""

    offset: int
    size: int
    read_into: ReadInto


class StreamInfo(NamedTuple):
    """A stream's content digest, size and number of readers, as the loader lists them."""

    digest: str
    size: int
    readers: int


class ReceivedBlocks:
    """The blocks of one stream that a reader already has, and the digest of its content."""

    def __init__(self, stream: str, digest: str) -> None:
        self.stream, self.digest = stream, digest
        self.sizes: dict[int, int] = {}
        """Each block's size, by its offset. A reader also adds the ranges that it does not need."""

    def require(self, digest: str) -> None:
        if digest != self.digest:
            raise ShardliftError(
                f"{self.stream} was replaced while it was being loaded. Start the engine again.",
                "ObjectChanged",
                transient=True,
            )


def pause_or_raise(error: OSError | ShardliftError, retry_reasons: Collection[str]) -> None:
    """Sleeps if the loader is absent or the error's reason is in `retry_reasons`. Else raises."""
    if isinstance(error, ConnectionError | FileNotFoundError | BlockingIOError):
        time.sleep(_RECONNECT_SECONDS)
    elif isinstance(error, ShardliftError) and error.reason in retry_reasons:
        time.sleep(_RETRY_SECONDS)
    else:
        raise error


def connect(run_dir: Path) -> contextlib.AbstractContextManager[Peer]:
    return contextlib.closing(Peer.connect(run_dir / FEED_SOCKET))


def with_loader(
    run_dir: Path, talk: Callable[[Peer], Result], retry_reasons: Collection[str] = ()
) -> Result:
    """Calls `talk` with a connection to the loader, again if the loader is absent or goes away."""
    while True:
        try:
            with connect(run_dir) as peer:
                return talk(peer)
        except (OSError, ShardliftError) as error:
            pause_or_raise(error, retry_reasons)


def ask_streams(peer: Peer) -> dict[str, StreamInfo]:
    peer.send(want="streams")
    return {name: StreamInfo(*fields) for name, fields in peer.receive()["streams"].items()}


def ask_header(peer: Peer, stream: str) -> tuple[bytes, str]:
    """Returns the header of the stream's first file, and the digest of the stream's content."""
    peer.send(want="header", stream=stream)
    answer = peer.receive()
    header = bytearray(answer["size"])
    peer.read_into(memoryview(header))
    return bytes(header), answer["digest"]


def ask_blocks(
    peer: Peer, received: ReceivedBlocks, *, alone: bool = False
) -> Generator[Block, None, None]:
    """Yields the blocks that `received` lacks. A block counts as taken when the next is asked for.

    With `alone`, the loader does not wait for the stream's other readers.
    """
    peer.send(want="blocks", stream=received.stream, have=list(received.sizes.items()), alone=alone)
    received.require(peer.receive()["digest"])
    while offer := peer.receive():
        descriptor = os.open(offer["file"], os.O_RDONLY)
        try:
            yield Block(offer["offset"], offer["size"], partial(_read_file, descriptor))
        finally:
            os.close(descriptor)
        received.sizes[offer["offset"]] = offer["size"]
        peer.send()


def _read_file(descriptor: int, view: memoryview) -> None:
    while view:
        if not (count := os.readv(descriptor, [view])):
            raise ConnectionResetError
        view = view[count:]
