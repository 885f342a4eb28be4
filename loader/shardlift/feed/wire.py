"""Sends messages between the feed's processes, as lines of JSON on Unix sockets."""

import contextlib
import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shardlift.errors import ShardliftError

FEED_SOCKET = "feed.sock"
READ_AHEAD_SOCKET = "read-ahead.sock"
_MAX_ADDRESS = 100

Message = dict[str, Any]


class Peer:
    """One end of a connection. Any failure of the other end is an OSError."""

    def __init__(self, link: socket.socket) -> None:
        self._link = link
        self._reader = link.makefile("rb")

    @classmethod
    def connect(cls, path: Path) -> "Peer":
        with socket.socket(socket.AF_UNIX) as link, _address(path) as address:
            link.connect(address)
            return cls(link.dup())

    def send(self, data: bytes | memoryview = b"", **message: object) -> None:
        self._link.sendall(json.dumps(message).encode() + b"\n")
        if data:
            self._link.sendall(data)

    def send_error(self, error: ShardliftError) -> None:
        self.send(error=[str(error), error.reason, error.transient])

    def receive(self) -> Message:
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        message: Message = json.loads(line)
        if "error" in message:
            raise ShardliftError(*message["error"])
        return message

    def read_into(self, view: memoryview) -> None:
        """Fills `view` with the data that follows a message."""
        if self._reader.readinto(view) != len(view):
            raise ConnectionResetError

    def require_present(self) -> None:
        """Raises if the other end has disconnected. It never blocks."""
        with contextlib.suppress(BlockingIOError):
            if not self._link.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                raise ConnectionResetError

    def hang_up(self) -> None:
        """Shuts the connection down, which also wakes a thread that is waiting on it."""
        with contextlib.suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._reader.close()
        self._link.close()


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    with _address(path) as address:
        listener.bind(address)
    # The engine's image may run as another user. Access is limited by the folder.
    path.chmod(0o666)
    listener.listen(128)
    return listener


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    """Yields an address for the socket at `path`.

    An address must be short, so a long path is reached through its folder's file descriptor.
    """
    if len(bytes(path)) <= _MAX_ADDRESS:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
