"""A replica with no cluster: this process is the loader, and its child is the engine."""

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
from shardlift.loader.supplier import Supplier
from shardlift.transfer.artifacts import has_copy, list_degrees, read_manifest
from shardlift.transfer.opening import open_location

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
    """Returns after SIGTERM or Ctrl-C, once the running requests have finished."""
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
            contextlib.closing(Supplier(task, workspace, started_at)) as supplier,
            _engine(task, workspace) as engine,
        ):
            while engine.poll() is None:
                time.sleep(min(supplier.tend(), 0.2))
                if (trouble := supplier.trouble()) and not trouble.transient:
                    raise trouble
        if problem := workspace.read(EngineState).failure:
            raise ShardliftError(problem.message, problem.reason)
        if engine.returncode > 0 or engine.returncode == -signal.SIGKILL:
            raise ShardliftError(
                f"the engine ended with status {engine.returncode}. Its log is above.",
                "EngineCrashed",
            )


def _has_shards(task: ServeTask) -> bool:
    """A copy of the checkpoint serves any degree. Raises if there is neither."""
    location = open_location(str(task.artifact))
    if task.degree not in list_degrees(location) and has_copy(location):
        return False
    read_manifest(location, task.degree)
    return True


@contextlib.contextmanager
def _workspace(buffer_bytes: int) -> Iterator[Workspace]:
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
    prctl = ctypes.CDLL(None).prctl
    engine = start_engine_module(
        "shardlift.launcher",
        [workspace.model_dump_json()],
        {TASK_VARIABLE: task.model_dump_json()},
        start_new_session=True,  # so that one Ctrl-C arrives once, through us
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),  # no GPU outlives a kill -9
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
    """Or another server's answer could be taken for ours."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise ShardliftError(
            f"cannot listen on {host or '0.0.0.0'}:{port}: {error}. Choose another address by "
            "ending the command with: -- --host HOST --port PORT",
            "PortUnavailable",
        ) from None
