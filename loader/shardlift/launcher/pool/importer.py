"""Keeps a spare process that has imported vLLM (the importer), and has it fork new engines."""

import contextlib
import ctypes
import json
import logging
import os
import socket
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Self

from shardlift.contract.engine_channel import IMPORTER_SOCKET, PLATFORM_FILE, Platform
from shardlift.launcher import environment
from shardlift.launcher.child import Child, start_module
from shardlift.launcher.engine_log import EngineLog

_MODULE = "shardlift.plugin.fast_start.importer"
_PR_SET_CHILD_SUBREAPER = 36
_FORK_SECONDS = 10
_PAUSE_SECONDS = 1

log = logging.getLogger(__name__)


class Forked:
    """A handle on an engine that the importer forked, with the parts of Popen that `Child` uses."""

    def __init__(self, pid: int, stdin: int, stdout: int) -> None:
        self.pid = pid
        self.stdin: IO[bytes] | None = os.fdopen(stdin, "wb")
        self.stdout: IO[bytes] | None = os.fdopen(stdout, "rb")
        self._status: int | None = None

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int | None:
        return self._reap(0)

    def _reap(self, options: int) -> int | None:
        if self._status is None:
            with contextlib.suppress(ChildProcessError):  # not our child until its parent exits
                pid, status = os.waitpid(self.pid, options)
                self._status = os.waitstatus_to_exitcode(status) if pid else None
        return self._status


class Importer:
    """Starts the importer process, restarts it if it exits, and asks it for forks.

    It makes the launcher a subreaper, so that forked engines become the launcher's children.
    """

    def __init__(self) -> None:
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._scratch = tempfile.TemporaryDirectory(prefix="sl-")
        self._folder = folder = Path(self._scratch.name)
        self._environment = environment.pool_environment() | environment.install_plugin(folder)
        self.platform: Platform | None = None
        """Whether this platform can fork and sleep. None until vLLM has been imported once."""
        self.is_ready = False
        self._child: Child | None = None
        self._log, self._due = EngineLog(), 0.0

    def __enter__(self) -> Self:
        self.keep_running()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._scratch.cleanup()

    def keep_running(self) -> None:
        """Starts or restarts the importer process as needed, and updates `is_ready`.

        Raises ShardliftError if the process exits before vLLM has ever been imported in this pod.
        """
        if self._child is None:
            if time.monotonic() >= self._due:
                self._start()
        elif how := self._child.exit_description():
            if self.platform is None:
                raise self._log.failure(how)
            log.warning("importing vLLM again, since the process that held it %s", how)
            self._stop()
        elif not self.is_ready and (file := self._folder / PLATFORM_FILE).exists():
            self.platform, self.is_ready = Platform.model_validate_json(file.read_bytes()), True
            log.info("vLLM is imported")

    def _stop(self) -> None:
        if self._child:
            self._child.stop()
        self._child, self.is_ready = None, False

    def fork(self, env: Mapping[str, str]) -> Forked | None:
        """Forks an engine with these variables. Returns None while the importer is not ready."""
        their_input, our_input = os.pipe()
        our_output, their_output = os.pipe()
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link:
                link.settimeout(_FORK_SECONDS)
                link.connect(str(self._folder / IMPORTER_SOCKET))
                socket.send_fds(link, [json.dumps(env).encode()], [their_input, their_output])
                pid = int(link.recv(32))
                with contextlib.suppress(OSError):
                    link.recv(1)  # the socket closes once the engine has become our child
                return Forked(pid, our_input, our_output)
        except (OSError, ValueError):
            os.close(our_input)
            os.close(our_output)
            return None
        finally:
            os.close(their_input)
            os.close(their_output)

    def _start(self) -> None:
        for name in (IMPORTER_SOCKET, PLATFORM_FILE):
            (self._folder / name).unlink(missing_ok=True)
        self._log, self._due = EngineLog(), time.monotonic() + _PAUSE_SECONDS
        process = start_module([_MODULE, str(self._folder)], self._environment)
        self._child = Child(process, self._log.add)
