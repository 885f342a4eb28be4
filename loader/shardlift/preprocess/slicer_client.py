"""The client of the slicer, the process that plans ranks with vLLM, over a Unix socket."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from shardlift.container.engine_python import start_engine_module
from shardlift.contract.slicer_protocol import (
    SLICER_CRASHED,
    Ask,
    ConversionJob,
    Job,
    RankJob,
    SlicedRank,
    SlicerReply,
)
from shardlift.contract.tasks import SOURCE_PREFIX
from shardlift.errors import ShardliftError

_LISTEN_SECONDS = 180
_LOG_SHOWN = 8000
_POLL_SECONDS = 0.05
_SECRETS = ("AWS_", "AZURE_", "GOOGLE_", SOURCE_PREFIX, "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")


class Slicer:
    """A client of a slicer that is started by something else: in a pod, by the kubelet."""

    def __init__(self, socket_path: Path) -> None:
        self.socket_path = socket_path

    def start(self) -> None:
        """Starts the slicer, in subclasses that run their own.

        Call it as soon as there is known to be work, since the slicer's imports take seconds.
        """

    def slice(self, job: RankJob, answer: Ask) -> SlicedRank:
        """Has the slicer plan one rank.

        `answer` answers the slicer's questions meanwhile. If it raises, the job is cancelled.
        """
        sliced = self._run(job, answer)
        assert sliced
        return sliced

    def convert(self, job: ConversionJob) -> None:
        """Has the slicer convert a PyTorch pickle file to safetensors."""
        self._run(job, lambda question: 0)

    def _run(self, job: Job, answer: Ask) -> SlicedRank | None:
        with self._connect() as connection, connection.makefile("rb") as lines:
            message = job.model_dump_json()
            while True:
                received = b""
                with contextlib.suppress(ConnectionError):
                    connection.sendall(message.encode() + b"\n")
                    received = lines.readline()
                if not received.endswith(b"\n"):
                    raise self._gone(f"ended while working on {job.name}")
                reply = SlicerReply.model_validate_json(received)
                if not reply.question:
                    break
                message = str(int(answer(reply.question)))
        if problem := reply.problem:
            raise ShardliftError(problem.message, problem.reason, reply.transient)
        return reply.sliced

    def _connect(self) -> socket.socket:
        deadline = time.monotonic() + _LISTEN_SECONDS
        while self._may_be_alive() and time.monotonic() < deadline:
            connection = socket.socket(socket.AF_UNIX)
            if connection.connect_ex(str(self.socket_path)) == 0:
                return connection
            connection.close()
            time.sleep(_POLL_SECONDS)
        raise self._gone("is not running")

    def _may_be_alive(self) -> bool:
        return True

    def _gone(self, how: str) -> ShardliftError:
        return ShardliftError(
            f"The slicer {how}, most likely for lack of memory. Give it more "
            "(preprocess.resources), or see the log of the container slicer.",
            SLICER_CRASHED,
            transient=True,
        )


class ChildSlicer(Slicer):
    """A slicer in a child process, for when there is no cluster."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="shardlift-slicer-")
        self.log = Path(self._folder.name, "log")
        self.process: subprocess.Popen[Any] | None = None
        super().__init__(Path(self._folder.name, "socket"))

    def start(self) -> None:
        if self.process is None:
            blanked = {name: "" for name in os.environ if name.startswith(_SECRETS)}
            with self.log.open("wb") as log:
                self.process = start_engine_module(
                    "shardlift.slicer",
                    [str(self.socket_path)],
                    blanked,
                    # The slicer exits when this pipe closes, however this process ends.
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, ShardliftError) and error.transient and self.log.exists():
            sys.stderr.write(self.log.read_text(errors="replace")[-_LOG_SHOWN:])
        if self.process:
            with self.process, contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self._folder.cleanup()

    def _may_be_alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def _gone(self, how: str) -> ShardliftError:
        last = self.log.read_text(errors="replace").strip().rpartition("\n")[2][:300]
        return ShardliftError(
            f"The slicer {how}{f' (its last output: {last})' if last else ''}. Check that vLLM "
            "imports in the engine's environment, and that 2 GiB of memory are free.",
            SLICER_CRASHED,
            transient=True,
        )
