"""The entry point of a serving pod's loader, the only container with the store's credentials.

Usage: python -m shardlift.loader [WORKSPACE_JSON], with the pod's task in the environment.
WORKSPACE_JSON replaces a pod's default folders and ports.
"""

import os
import signal
import sys
import time

from shardlift.container.assignment import PodTask, pod_task_class
from shardlift.container.task import install_code, run_task
from shardlift.container.workspace import Workspace
from shardlift.contract.layout import CODE_NAME, REPORT_PATH

_DENIED_SECONDS = 660
"""How long access may be denied before the loader exits, to be restarted.

Only a new container sees a source's corrected Secret, and after this long the kubelet restarts a
container without back-off.
"""


def load(task: PodTask, workspace: Workspace, started_at: float) -> None:
    """Serves the replica's report and runs the loader, until access is denied for too long."""
    # These imports are slow, so they wait until the engine's container has been given its code.
    from shardlift.container.endpoints import serve_in_background
    from shardlift.loader.pod_loader import PodLoader

    loader = PodLoader(task, workspace, started_at)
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


def main() -> None:
    started_at = time.time()
    # The kubelet sends SIGTERM only after the engine has ended, so nothing is left to finish.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    workspace = Workspace.model_validate_json(sys.argv[1]) if sys.argv[1:] else Workspace()
    install_code(workspace.run / CODE_NAME)
    run_task(pod_task_class(), lambda task: load(task, workspace, started_at))


if __name__ == "__main__":
    main()
