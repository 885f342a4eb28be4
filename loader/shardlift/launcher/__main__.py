"""The launcher's entry point for an ordinary replica: starts vLLM, watches it and drains it.

Usage: python -m shardlift.launcher [WORKSPACE_JSON], with the ServeTask in the environment.
WORKSPACE_JSON replaces a pod's default folders and ports, for a replica outside a cluster.
"""

import logging
import os
import signal
import sys
import time

from shardlift.container.endpoints import serve_in_background
from shardlift.container.task import run_task
from shardlift.container.workspace import Workspace
from shardlift.contract.admission import Presence
from shardlift.contract.layout import LIVE_PATH, READY_PATH
from shardlift.contract.reports import Problem
from shardlift.contract.tasks import TASK_VARIABLE, ServeTask
from shardlift.errors import ShardliftError
from shardlift.launcher.attempt import serve
from shardlift.launcher.status import LauncherStatus


def launch(task: ServeTask, workspace: Workspace) -> None:
    """Opens the probe port, handles signals, and runs vLLM until it has drained or failed."""
    status = LauncherStatus(workspace, started_at=time.time())

    def readiness() -> tuple[int, str]:
        names = (task.served_name, *status.adapter_names)
        presence = Presence(deployment=task.deployment, port=workspace.http_port, names=names)
        return (200 if status.is_serving() else 503), presence.model_dump_json(exclude_none=True)

    if workspace.probe_port is not None:
        routes = {
            READY_PATH: readiness,
            LIVE_PATH: lambda: (503 if status.is_stuck() else 200, "{}"),
        }
        serve_in_background(workspace.probe_port, routes, status.changes)
    signal.signal(signal.SIGTERM, lambda *_: status.terminate())
    # A second Ctrl-C ends the drain without waiting for open streams.
    signal.signal(signal.SIGINT, lambda *_: status.terminate(hurried=status.terminating))
    try:
        serve(task, workspace, status)
    except ShardliftError as error:
        status.update(failure=Problem(reason=error.reason, message=str(error)))
        raise


def main() -> None:
    if not sys.argv[1:]:
        run_task(ServeTask, lambda task: launch(task, Workspace()))
    logging.basicConfig(format="%(message)s")
    logging.getLogger("shardlift").setLevel(logging.INFO)
    task = ServeTask.model_validate_json(os.environ[TASK_VARIABLE])
    try:
        launch(task, Workspace.model_validate_json(sys.argv[1]))
    except ShardliftError:
        sys.exit(1)  # the parent process reads the failure from the workspace, and reports it


if __name__ == "__main__":
    main()
