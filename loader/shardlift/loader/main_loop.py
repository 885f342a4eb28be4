"""The start and the main loop of a loader container, in an ordinary pod and in a pool's."""

import os
import signal
import time
from pathlib import Path
from typing import Protocol

from shardlift.container.task import install_code
from shardlift.container.workspace import Workspace
from shardlift.contract.layout import CODE_DIR, REPORT_PATH
from shardlift.contract.reports import ReplicaReport
from shardlift.errors import ShardliftError

_DENIED_SECONDS = 660
"""Only a new container sees a source's corrected Secret. By then a restart has no back-off."""


class Supplying(Protocol):
    def tend(self) -> float: ...
    def trouble(self) -> ShardliftError | None: ...
    def report(self) -> ReplicaReport: ...


def supply(supplier: Supplying, workspace: Workspace) -> None:
    from shardlift.container.endpoints import serve_in_background

    serve_in_background(
        workspace.report_port,
        {REPORT_PATH: lambda: (200, supplier.report().model_dump_json(exclude_none=True))},
    )
    admitted_at = time.monotonic()
    while True:
        time.sleep(supplier.tend())
        trouble = supplier.trouble()
        if trouble is None or trouble.reason != "AccessDenied":
            admitted_at = time.monotonic()
        elif time.monotonic() - admitted_at > _DENIED_SECONDS:
            raise trouble


def begin() -> None:
    # The kubelet sends this only after the engine has ended, so nothing is left to finish.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    install_code(Path(CODE_DIR))  # before the slow imports: the engine is waiting for it
