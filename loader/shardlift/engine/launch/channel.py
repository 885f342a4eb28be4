"""What passes between the launcher and vLLM's processes."""

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field

from shardlift.contract.record import Record
from shardlift.engine.fit import LayoutDiffers
from shardlift.errors import ShardliftError

CHANNEL_VARIABLE = "SHARDLIFT_CHANNEL"
RUN_VARIABLE = "SHARDLIFT_RUN_DIR"
ADDRESSES_VARIABLE = "SHARDLIFT_NODE_ADDRESSES"
WORKERS_VARIABLE = "SHARDLIFT_WORKERS_PER_NODE"
START_METHOD_VARIABLE = "VLLM_WORKER_MULTIPROC_METHOD"
IMPORTER_SOCKET, PLATFORM_FILE = "engines", "platform.json"

SHARDS_FORMAT = "sharded_state"
"""vLLM leaves tied embeddings as the config has them only under its own formats' names."""
CHECKPOINT_FORMAT = "shardlift"

MENDED_MEANWHILE = frozenset({
    "AccessDenied", "DamagedArtifact", "NoSuchBucket", "NoSuchRank", "StoreError",
    "StoreUnreachable", "VolumeFull",
})  # fmt: skip
"""The loader's failures that a worker waits out. The loader reports them."""


class Orders(Record):
    """What a vLLM that is already importing is told, once it is known."""

    arguments: tuple[str, ...]
    environment: dict[str, str]


class Platform(Record):
    """What a pool's importer leaves in its folder, once it listens there."""

    forks: bool
    sleeps: bool


class Event(Record):
    kind: Literal["Imported", "Spawned", "Loading", "Loaded", "Mismatch", "Failed"]
    at: float = Field(default_factory=time.time)
    device: str | None = None
    place: int | None = None
    """The pod's position among the replica's, by the ranks that vLLM gave its workers."""
    reason: str = ""
    message: str = ""
    left_out: tuple[str, ...] = ()
    """With Imported: the speed-ups that do not apply."""


def send(event: Event) -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        link.sendto(event.model_dump_json().encode(), os.environ[CHANNEL_VARIABLE])


@contextlib.contextmanager
def failures_reported() -> Iterator[None]:
    """In a worker. The launcher ends it, and raising first would bury the cause in tracebacks."""
    try:
        yield
    except (LayoutDiffers, ShardliftError) as error:
        if isinstance(error, ShardliftError):
            send(Event(kind="Failed", reason=error.reason, message=str(error)))
        else:
            send(Event(kind="Mismatch", message=str(error)))
        time.sleep(60)
        raise


class Inbox:
    def __init__(self, path: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(str(path))
        self._socket.setblocking(False)

    def events(self) -> Iterator[Event]:
        """Those that have arrived."""
        with contextlib.suppress(BlockingIOError):
            while True:
                yield Event.model_validate_json(self._socket.recv(1 << 16))

    def close(self) -> None:
        self._socket.close()
