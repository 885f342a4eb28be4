"""The launcher's entry point: opens the pod's ports, handles signals, and runs the pod's loop.

Usage: python -m shardlift.launcher [WORKSPACE_JSON], with the pod's task in the environment.
WORKSPACE_JSON replaces a pod's default folders and ports, for a replica outside a cluster.
"""

import contextlib
import logging
import os
import signal
import sys
from functools import partial

from shardlift.container.assignment import PodTask, pod_task_class
from shardlift.container.endpoints import serve_in_background
from shardlift.container.task import run_task
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import POOL_PATH, PoolTask
from shardlift.contract.layout import LIVE_PATH, READY_PATH
from shardlift.contract.tasks import TASK_VARIABLE
from shardlift.errors import ShardliftError
from shardlift.launcher.cache_key import describe_host
from shardlift.launcher.pod import PodLauncher
from shardlift.launcher.pool.importer import Importer

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def launch(task: PodTask, workspace: Workspace) -> None:
    """Runs the pod until it has drained. Raises ShardliftError if its container must fail."""
    with Importer() if isinstance(task, PoolTask) else contextlib.nullcontext() as importer:
        pod = PodLauncher(task, workspace, importer)
        signal.signal(signal.SIGTERM, lambda *_: pod.terminate())
        # A second Ctrl-C ends the drain without waiting for open streams.
        signal.signal(signal.SIGINT, lambda *_: pod.terminate(hurried=pod.terminating))
        if workspace.probe_port is not None:
            _serve_probes(pod, workspace.probe_port)
        if importer:
            _relay_to_awake_engine(pod, workspace.http_port)
            describe_host()  # slow, so fill its cache before an engine needs it
        pod.run()


def _serve_probes(pod: PodLauncher, port: int) -> None:
    def readiness() -> tuple[int, str]:
        now = pod.published
        return (200 if now.ready else 503), now.presence.model_dump_json(exclude_none=True)

    routes = {
        READY_PATH: readiness,
        LIVE_PATH: lambda: (200 if pod.is_alive() else 503, "{}"),
        POOL_PATH: lambda: (200, pod.published.state.model_dump_json(exclude_none=True)),
    }
    serve_in_background(port, routes, pod.published_changes)


def _relay_to_awake_engine(pod: PodLauncher, port: int) -> None:
    """Serves /metrics and /health at the pod's usual port, since a pool's engines have others."""

    def ask_engine(path: str) -> tuple[int, str]:
        if endpoint := pod.published.endpoint:
            with contextlib.suppress(OSError):
                return endpoint.request(path)
            return 503, ""
        return 200, ""

    routes = {path: partial(ask_engine, path) for path in ("/metrics", "/health")}
    serve_in_background(port, routes, content_type=_METRICS_TYPE)


def main() -> None:
    if not sys.argv[1:]:
        run_task(pod_task_class(), lambda task: launch(task, Workspace()))
    logging.basicConfig(format="%(message)s")
    logging.getLogger("shardlift").setLevel(logging.INFO)
    task = pod_task_class().model_validate_json(os.environ[TASK_VARIABLE])
    try:
        launch(task, Workspace.model_validate_json(sys.argv[1]))
    except ShardliftError:
        sys.exit(1)  # the parent process reads the failure from the workspace, and reports it


if __name__ == "__main__":
    main()
