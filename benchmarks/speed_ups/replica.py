"""Times one start of a replica, whose two containers run as processes."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping
from pathlib import Path

from sandbox import paths
from sandbox.servers import free_port
from sandbox.waiting import wait_for
from shardlift.container.workspace import Workspace
from shardlift.contract.pod_state import EngineState
from shardlift.contract.tasks import TASK_VARIABLE, ServeTask

_PROMPT = {"prompt": "The capital of France is", "max_tokens": 1, "temperature": 0}


def time_start(task: ServeTask, folder: Path, variables: Mapping[str, str]) -> tuple[float, str]:
    """Returns the seconds to a new replica's first token, and that token.

    The replica's files are in `folder`. vLLM keys its compile cache by the model's path, so starts
    that are to share caches need the same folder, as pods have.
    """
    shutil.rmtree(folder, ignore_errors=True)
    volumes = {name: folder / name for name in ("run", "buffer", "scratch")}
    for volume in volumes.values():
        volume.mkdir(parents=True)
    ports = {name: free_port() for name in ("http_port", "report_port", "probe_port")}
    workspace = Workspace.model_validate(volumes | ports)
    environment = {**os.environ, **variables, "HOME": str(folder)}
    environment[TASK_VARIABLE] = task.model_dump_json()

    started = time.perf_counter()
    with (
        _running(sys.executable, "shardlift.loader", workspace, environment),
        _running(str(paths.ENGINE_PYTHON), "shardlift.launcher", workspace, environment) as engine,
    ):

        def is_ready() -> bool:
            if engine.poll() is not None:
                raise RuntimeError(f"the replica failed: {workspace.read(EngineState).failure}")
            return workspace.read(EngineState).ready_at is not None

        wait_for(is_ready, "the replica", timeout=900, interval=0.02)
        token = _first_token(workspace.http_port, task.served_name)
        seconds = time.perf_counter() - started
        if caches := task.caches:
            wait_for(lambda: any(Path(caches).glob("*.tar.gz")), "the caches to be published")
    return seconds, token


@contextlib.contextmanager
def _running(
    python: str, module: str, workspace: Workspace, environment: Mapping[str, str]
) -> Iterator["subprocess.Popen[bytes]"]:
    # As in a container, the program is process 1, and whatever it has started ends with it.
    container = ["unshare", "--map-current-user", "--pid", "--kill-child", "--mount-proc"]
    with subprocess.Popen(
        [*container, python, "-m", module, workspace.model_dump_json()],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGKILL)


def _first_token(port: int, model: str) -> str:
    body = json.dumps({"model": model, **_PROMPT}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/completions", body, {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=600) as answer:
        return str(json.load(answer)["choices"][0]["text"])
