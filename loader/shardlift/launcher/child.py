"""Starts a child process in its own process group, relays its output, and stops the group."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Protocol

from shardlift.launcher.process_group import kill_group, reap_group, wait_until

_FINAL_OUTPUT_SECONDS = 0.2
_OWN_PROBE = re.compile(rb'(?:127\.0\.0\.1|::1):\d+ - "(?:\x1b\[1m)?GET /health HTTP')
"""Matches vLLM's access log lines for the launcher's own health checks, which are dropped."""


class ProcessHandle(Protocol):
    """The part of `subprocess.Popen` that `Child` uses. The process must lead its process group."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None

    def poll(self) -> int | None: ...
    def wait(self) -> int | None: ...


def start_module(module: Sequence[str], env: Mapping[str, str]) -> ProcessHandle:
    """Runs `python -m MODULE ARGS...` in a new session, with `env` added to our environment."""
    return subprocess.Popen(
        [sys.executable, "-m", *module],
        env={**os.environ, "PYTHONUNBUFFERED": "1", **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # only the launcher gets Ctrl-C: vLLM would cut its streams
    )


class Child:
    """A running child process. Each line of its output goes to our stdout and to `on_line`."""

    def __init__(self, process: ProcessHandle, on_line: Callable[[str], None]) -> None:
        self._process = process
        self._muted = self._waited_for_output = False
        self._relay = threading.Thread(target=self._relay_output, args=(on_line,), daemon=True)
        self._relay.start()

    def write_line(self, line: str) -> None:
        """Writes one line to the process's standard input."""
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # exit_description() reports the exit
            os.write(self._process.stdin.fileno(), line.encode() + b"\n")

    def exit_description(self) -> str | None:
        """Returns how the process ended, such as "exited with status 1", or None while it runs."""
        status = self._process.poll()
        if status is None:
            return None
        if not self._waited_for_output:  # its last lines may still be in the pipe
            self._relay.join(timeout=_FINAL_OUTPUT_SECONDS)
            self._waited_for_output = True
        if status == -signal.SIGKILL:
            return "was killed, most often for want of memory (engine.resources)"
        if status < 0:
            return f"died of {signal.Signals(-status).name}"
        return f"exited with status {status}"

    def kill(self) -> None:
        kill_group(self._process.pid)

    def stop(self, grace_seconds: float = 0) -> None:
        """Kills the process group and waits for it. With `grace_seconds`, tries SIGTERM first."""
        if grace_seconds and self._process.poll() is None:
            # vLLM logs a normal shutdown as an error with a traceback, so its output is dropped.
            self._muted = True
            os.kill(self._process.pid, signal.SIGTERM)
            wait_until(lambda: self._process.poll() is not None, grace_seconds)
        self.kill()
        self._process.wait()
        reap_group(self._process.pid)
        self._relay.join(timeout=1)

    def _relay_output(self, on_line: Callable[[str], None]) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            if not self._muted and not _OWN_PROBE.search(line):
                on_line(line.decode(errors="replace"))
                with contextlib.suppress(OSError):
                    sys.stdout.buffer.write(line)
                    sys.stdout.buffer.flush()
