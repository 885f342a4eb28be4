"""Runs a replica without a cluster: this process is the loader, and its child is the launcher."""

import contextlib
import ctypes
import logging
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from shardlift.container.engine_python import engine_python, start_engine_module
from shardlift.container.workspace import Workspace
from shardlift.contract.arguments import read_arguments, refuse_reserved
from shardlift.contract.pod_state import EngineState
from shardlift.contract.tasks import TASK_VARIABLE, ServeTask
from shardlift.errors import ShardliftError
from shardlift.loader.pod_loader import PodLoader
from shardlift.transfer.artifacts import has_copy, list_degrees, read_manifest
from shardlift.transfer.factory import open_location

_SHARED_MEMORY = Path("/dev/shm")
_PR_SET_PDEATHSIG = 1
_RESERVED = {
    "--tensor-parallel-size": "use --tp-degree, before the --",
    "--pipeline-parallel-size": "use --pp-degree, before the --",
    **dict.fromkeys(("--model", "--load-format"), "the weights come from the artifact"),
    **dict.fromkeys(("--uds", "--headless", "--grpc"), "the server must answer HTTP on a port"),
}

log = logging.getLogger(__name__)


def serve(task: ServeTask) -> None:
    """Serves the model until SIGTERM or Ctrl-C, and returns once running requests have finished."""
    started_at = time.time()
    refuse_reserved(task.engine_args, _RESERVED)
    task = task.model_copy(update={"sliced": _has_shards(task)})
    engine_python()
    with _workspace(task.buffer_bytes) as workspace:
        user = read_arguments(task.engine_args)
        _require_free_port(
            user.value("--host") or "", user.integer("--port") or workspace.http_port
        )
        with (
            contextlib.closing(PodLoader(task, workspace, started_at)) as loader,
            _engine(task, workspace) as engine,
        ):
            while engine.poll() is None:
                time.sleep(loader.reconcile())
                if (error := loader.current_error()) and not error.transient:
                    raise error
        if problem := workspace.read(EngineState).failure:
            raise ShardliftError(problem.message, problem.reason)
        if engine.returncode > 0 or engine.returncode == -signal.SIGKILL:
            raise ShardliftError(
                f"the engine ended with status {engine.returncode}. Its log is above.",
                "EngineCrashed",
            )


def _has_shards(task: ServeTask) -> bool:
    """Returns True if the artifact has shards for the task's degree.

    Returns False if it has only a copy of the checkpoint, which serves any degree. Raises if it has
    neither.
    """
    location = open_location(str(task.artifact))
    if task.degree not in list_degrees(location) and has_copy(location):
        return False
    read_manifest(location, task.degree)
    return True


@contextlib.contextmanager
def _workspace(buffer_bytes: int) -> Iterator[Workspace]:
    """Makes temporary folders in place of a pod's volumes. The buffer is in /dev/shm if it fits."""
    in_memory = False
    with contextlib.suppress(OSError):
        space = os.statvfs(_SHARED_MEMORY)
        in_memory = space.f_bavail * space.f_frsize > 2 * buffer_bytes
    with (
        tempfile.TemporaryDirectory(prefix="shardlift-") as run,
        tempfile.TemporaryDirectory(dir=_SHARED_MEMORY if in_memory else run) as buffer,
    ):
        yield Workspace(
            run=Path(run),
            scratch=Path(run),
            buffer=Path(buffer),
            probe_port=None,
            unroute_seconds=0,
        )


@contextlib.contextmanager
def _engine(task: ServeTask, workspace: Workspace) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs the launcher in the Python that has vLLM, and forwards SIGINT and SIGTERM to it."""
    prctl = ctypes.CDLL(None).prctl
    engine = start_engine_module(
        "shardlift.launcher",
        [workspace.model_dump_json()],
        {TASK_VARIABLE: task.model_dump_json()},
        # In its own session, the launcher gets a Ctrl-C only once, from this process.
        start_new_session=True,
        # If this process is killed with SIGKILL, the launcher must still release the GPUs.
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
    )
    before = {
        number: signal.signal(number, lambda received, _: engine.send_signal(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield engine
    finally:
        engine.terminate()
        engine.wait()
        for number, handler in before.items():
            signal.signal(number, handler)


def _require_free_port(host: str, port: int) -> None:
    """Raises if the port is taken, since another server's answer could be mistaken for vLLM's."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise ShardliftError(
            f"cannot listen on {host or '0.0.0.0'}:{port}: {error}. Choose another address by "
            "ending the command with: -- --host HOST --port PORT",
            "PortUnavailable",
        ) from None
