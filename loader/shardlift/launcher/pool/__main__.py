"""The launcher's entry point for a pool's pod.

Usage: python -m shardlift.launcher.pool [WORKSPACE_JSON], with the PoolTask in the environment.
"""

import contextlib
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from shardlift.container.endpoints import serve_in_background
from shardlift.container.task import run_task
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import POOL_PATH, PoolTask
from shardlift.contract.layout import LIVE_PATH, READY_PATH
from shardlift.launcher.cache_key import describe_host
from shardlift.launcher.pool.importer import Importer
from shardlift.launcher.pool.pod import Pod

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def launch(pool: PoolTask, workspace: Workspace) -> None:
    with tempfile.TemporaryDirectory(prefix="sl-") as folder:
        importer = Importer(Path(folder))
        pod = Pod(pool, workspace, importer)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: pod.terminate())
        _open_ports(pod, workspace)
        try:
            importer.keep_running()
            describe_host()  # slow, so fill its cache before an engine needs it
            pod.run()
        finally:
            importer.stop()


def _open_ports(pod: Pod, workspace: Workspace) -> None:
    """Serves the probes and the pod's state, and relays the awake engine's /metrics and /health."""

    def readiness() -> tuple[int, str]:
        now = pod.published
        return (200 if now.ready else 503), now.presence.model_dump_json(exclude_none=True)

    def ask_engine(path: str) -> tuple[int, str]:
        if endpoint := pod.published.endpoint:
            with contextlib.suppress(OSError):
                return endpoint.request(path)
            return 503, ""
        return 200, ""

    if workspace.probe_port is not None:
        routes = {
            READY_PATH: readiness,
            LIVE_PATH: lambda: (200 if pod.is_alive() else 503, "{}"),
            POOL_PATH: lambda: (200, pod.published.state.model_dump_json(exclude_none=True)),
        }
        serve_in_background(workspace.probe_port, routes, pod.published_changes)
    relayed = {path: partial(ask_engine, path) for path in ("/metrics", "/health")}
    serve_in_background(workspace.http_port, relayed, content_type=_METRICS_TYPE)


if __name__ == "__main__":
    where = Workspace.model_validate_json(sys.argv[1]) if sys.argv[1:] else Workspace()
    run_task(PoolTask, lambda pool: launch(pool, where))
