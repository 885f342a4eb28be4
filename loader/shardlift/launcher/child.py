"""A child process and all that it starts."""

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

_LAST_WORDS_SECONDS = 0.2
_OWN_PROBE = re.compile(rb'(?:127\.0\.0\.1|::1):\d+ - "(?:\x1b\[1m)?GET /health HTTP')


class Process(Protocol):
    """The leader of a process group."""

    pid: int
    stdin: IO[bytes] | None
    stdout: IO[bytes] | None

    def poll(self) -> int | None: ...
    def wait(self) -> int | None: ...


def start_module(module: Sequence[str], env: Mapping[str, str]) -> Process:
    return subprocess.Popen(
        [sys.executable, "-m", *module],
        env={**os.environ, "PYTHONUNBUFFERED": "1", **env},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # Ctrl-C is for us: vLLM would cut its streams
    )


class Child:
    """Its output goes on to ours, and each line to `on_line` as well."""

    def __init__(self, process: Process, on_line: Callable[[str], None]) -> None:
        self._process = process
        self._dismissed = self._heard_out = False
        self._relay = threading.Thread(target=self._relay_output, args=(on_line,), daemon=True)
        self._relay.start()

    def tell(self, line: str) -> None:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):  # ending() will say why
            os.write(self._process.stdin.fileno(), line.encode() + b"\n")

    def ending(self) -> str | None:
        """How the process ended, or None while it runs."""
        status = self._process.poll()
        if status is None:
            return None
        if not self._heard_out:  # its last words may still be in the pipe
            self._relay.join(timeout=_LAST_WORDS_SECONDS)
            self._heard_out = True
        if status == -signal.SIGKILL:
            return "was killed, most often for want of memory (engine.resources)"
        if status < 0:
            return f"died of {signal.Signals(-status).name}"
        return f"exited with status {status}"

    def kill(self) -> None:
        kill_group(self._process.pid)

    def stop(self, grace_seconds: float = 0) -> None:
        if grace_seconds and self._process.poll() is None:
            self._dismissed = True  # vLLM logs its own orderly end as an error, with a traceback
            os.kill(self._process.pid, signal.SIGTERM)
            wait_until(lambda: self._process.poll() is not None, grace_seconds)
        self.kill()
        self._process.wait()
        reap_group(self._process.pid)
        self._relay.join(timeout=1)

    def _relay_output(self, on_line: Callable[[str], None]) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            if not self._dismissed and not _OWN_PROBE.search(line):
                on_line(line.decode(errors="replace"))
                with contextlib.suppress(OSError):
                    sys.stdout.buffer.write(line)
                    sys.stdout.buffer.flush()
