"""Times one start of a replica, whose containers run as processes."""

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
from dataclasses import dataclass
from pathlib import Path

import psutil

from sandbox import paths
from sandbox.servers import free_port
from sandbox.waiting import wait_for
from shardlift.container.workspace import Workspace
from shardlift.contract.layout import NODE_INDEX_VARIABLE, POD_IP_VARIABLE, REPORT_PATH
from shardlift.contract.pod_state import EngineState
from shardlift.contract.reports import ReplicaReport
from shardlift.contract.tasks import TASK_VARIABLE, ServeTask

_PROMPT = {"prompt": "The capital of France is", "max_tokens": 1, "temperature": 0}


@dataclass(frozen=True)
class Start:
    """What a replica's start took, in all its pods, up to its first token."""

    seconds: float
    token: str
    loader_cpu_seconds: float
    engine_cpu_seconds: float
    bytes_streamed: int


def time_start(task: ServeTask, folder: Path, variables: Mapping[str, str]) -> Start:
    """Starts a replica, asks it for one token, and ends it.

    The replica's files are in `folder`. vLLM keys its compile cache by the model's path, so starts
    that are to share caches need the same folder, as pods have.
    """
    shutil.rmtree(folder, ignore_errors=True)
    pods = [_workspace(folder / str(n)) for n in range(task.group.nodes if task.group else 1)]
    loaders, engines, started = [], [], time.perf_counter()
    with contextlib.ExitStack() as stack:
        for number, pod in enumerate(pods):
            own = {NODE_INDEX_VARIABLE: str(number), POD_IP_VARIABLE: "127.0.0.1"}
            own |= {"HOME": str(pod.run.parent), TASK_VARIABLE: task.model_dump_json()}
            environment = {**os.environ, **variables, **own}
            loader = _running(sys.executable, "shardlift.loader", pod, environment)
            engine = _running(str(paths.ENGINE_PYTHON), "shardlift.launcher", pod, environment)
            loaders.append(stack.enter_context(loader))
            engines.append(stack.enter_context(engine))

        def is_ready() -> bool:
            states = [pod.read(EngineState) for pod in pods]
            if any(engine.poll() is not None for engine in engines):
                raise RuntimeError(f"the replica failed: {[state.failure for state in states]}")
            return states[0].ready_at is not None

        wait_for(is_ready, "the replica", timeout=900, interval=0.02)
        token = _first_token(pods[0].http_port, task.served_name)
        start = Start(
            time.perf_counter() - started,
            token,
            sum(map(_cpu_seconds, loaders)),
            sum(map(_cpu_seconds, engines)),
            sum(map(_bytes_streamed, pods)),
        )
        if caches := task.caches:
            wait_for(lambda: any(Path(caches).glob("*.tar.gz")), "the caches to be published")
    return start


def _workspace(folder: Path) -> Workspace:
    volumes = {name: folder / name for name in ("run", "buffer", "scratch")}
    for volume in volumes.values():
        volume.mkdir(parents=True)
    ports = {name: free_port() for name in ("http_port", "report_port", "probe_port")}
    return Workspace.model_validate(volumes | ports)


def _cpu_seconds(container: "subprocess.Popen[bytes]") -> float:
    """Returns the CPU time of a container's processes, with that of the children they reaped."""
    processes = psutil.Process(container.pid).children(recursive=True)
    return float(sum(sum(process.cpu_times()[:4]) for process in processes))


def _bytes_streamed(pod: Workspace) -> int:
    url = f"http://127.0.0.1:{pod.report_port}{REPORT_PATH}"
    with urllib.request.urlopen(url, timeout=60) as answer:
        report = ReplicaReport.model_validate_json(answer.read())
    if report.fallback:
        raise RuntimeError(f"the replica could not use its shards: {report.fallback}")
    return report.bytes_total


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
