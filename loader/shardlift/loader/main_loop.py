"""The set-up and the main loop that the loaders of an ordinary pod and of a pool's pod share."""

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
"""How long access may be denied before the loader exits, to be restarted.

Only a new container sees a source's corrected Secret, and after this long the kubelet restarts a
container without back-off.
"""


class Loader(Protocol):
    """What the main loop needs of a `ReplicaLoader` or a `PoolLoader`."""

    def reconcile(self) -> float: ...
    def current_error(self) -> ShardliftError | None: ...
    def report(self) -> ReplicaReport: ...


def run_loader(loader: Loader, workspace: Workspace) -> None:
    """Serves the replica's report and runs the loader, until access is denied for too long."""
    from shardlift.container.endpoints import serve_in_background

    serve_in_background(
        workspace.report_port,
        {REPORT_PATH: lambda: (200, loader.report().model_dump_json(exclude_none=True))},
    )
    allowed_at = time.monotonic()
    while True:
        time.sleep(loader.reconcile())
        error = loader.current_error()
        if error is None or error.reason != "AccessDenied":
            allowed_at = time.monotonic()
        elif time.monotonic() - allowed_at > _DENIED_SECONDS:
            raise error


def prepare_container() -> None:
    """Makes SIGTERM end the process at once, and installs our code for the engine's container."""
    # The kubelet sends SIGTERM only after the engine has ended, so nothing is left to finish.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    install_code(Path(CODE_DIR))  # before the slow imports: the engine is waiting for it
