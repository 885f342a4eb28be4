"""The datagram sockets over which vLLM's processes send events and heartbeats to the launcher."""

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from shardlift.artifact.compatibility import LayoutDiffers
from shardlift.contract.engine_channel import CHANNEL_VARIABLE, EngineEvent
from shardlift.contract.heartbeats import Heartbeat, socket_path
from shardlift.errors import ShardliftError

Message = TypeVar("Message", EngineEvent, Heartbeat)


def send(event: EngineEvent) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.sendto(event.model_dump_json().encode(), os.environ[CHANNEL_VARIABLE])


@contextlib.contextmanager
def failures_reported() -> Iterator[None]:
    """Reports a vLLM worker's failure to the launcher, and waits a minute before raising it.

    The launcher ends the worker in that time. Raising at once would bury the cause in tracebacks.
    """
    try:
        yield
    except (LayoutDiffers, ShardliftError) as error:
        if isinstance(error, ShardliftError):
            send(EngineEvent(kind="Failed", reason=error.reason, message=str(error)))
        else:
            send(EngineEvent(kind="Mismatch", message=str(error)))
        time.sleep(60)
        raise


class Inbox(Generic[Message]):
    """The launcher's end of a socket that receives one kind of message."""

    def __init__(self, path: Path, kind: type[Message]) -> None:
        self._kind: type[Message] = kind
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(path))
        self._socket.setblocking(False)

    def messages(self) -> Iterator[Message]:
        """Yields the messages that have arrived, without blocking."""
        with contextlib.suppress(BlockingIOError):
            while True:
                yield self._kind.model_validate_json(self._socket.recv(1 << 16))

    def close(self) -> None:
        self._socket.close()


def send_heartbeat(beat: Heartbeat) -> None:
    """Sends a heartbeat without ever blocking or failing: serving must not need the launcher."""
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.setblocking(False)
        link.sendto(beat.model_dump_json().encode(), str(socket_path()))
