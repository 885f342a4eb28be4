"""Heartbeats: the datagrams in which vLLM's processes report their health to the launcher."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from shardlift.contract.record import Record

SOCKET_VARIABLE = "SHARDLIFT_HEARTBEATS"
SOCKET_NAME = "beats"
BEAT_SECONDS = 1

Work = Literal["Stepping", "Computing", "UsingGpu", "Compiling", "Loading"]
"""The ways in which an engine core that does not answer can still be making progress."""


class Heartbeat(Record):
    role: Literal["Server", "Engine"]
    """The sender: Server is an API process, and Engine is the engine core or a worker."""
    pid: int = Field(default_factory=os.getpid)
    stalled_seconds: int = 0
    """From an API process, how long the core has not answered it. From the core, how long its
    scheduler has had requests and run none.
    """
    work: Work | None = None
    location: str = ""
    """The function that the process's main thread is in."""


def socket_path() -> Path:
    return Path(os.environ[SOCKET_VARIABLE])


def sampling_marker(socket_file: Path) -> Path:
    """Returns the path of the file whose presence makes the core and workers report their work."""
    return socket_file.with_name("sample")
