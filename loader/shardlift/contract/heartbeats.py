"""The datagrams in which vLLM's processes tell the launcher of their pod how they are doing."""

import os
from pathlib import Path
from typing import Literal

from pydantic import Field

from shardlift.contract.record import Record

SOCKET_VARIABLE = "SHARDLIFT_HEARTBEATS"
SOCKET_NAME = "beats"
BEAT_SECONDS = 1

Work = Literal["Stepping", "Computing", "UsingGpu", "Compiling", "Loading"]
"""Why a core that does not answer is still making progress."""


class Heartbeat(Record):
    role: Literal["Server", "Engine"]
    """An API process, or else the core or a worker."""
    pid: int = Field(default_factory=os.getpid)
    stalled_seconds: int = 0
    """From a server: for how long the core has not answered it. From the core: for how long its
    scheduler has had requests and run none."""
    work: Work | None = None
    location: str = ""
    """The function that the process's main thread is in."""


def socket_path() -> Path:
    return Path(os.environ[SOCKET_VARIABLE])


def sampling_marker(socket_file: Path) -> Path:
    """While this file exists, the core and the workers report what they are doing."""
    return socket_file.with_name("sample")
