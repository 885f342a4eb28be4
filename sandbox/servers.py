"""Runs servers on loopback, for tests and benchmarks that need no cluster."""

import contextlib
import itertools
import os
import random
import signal
import socket
import subprocess
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from http.client import HTTPException
from pathlib import Path

from sandbox.store import MINIO_ENVIRONMENT, Store, minio_command
from sandbox.waiting import wait_for

# These are below the ephemeral ports, which the kernel could give away before a server binds one.
_PORTS = itertools.cycle(random.sample(range(20_000, 32_000), 12_000))


def free_port() -> int:
    """Returns a port that is free on every address, and that was not returned recently."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("", port := next(_PORTS)))
            return port


def answers(url: str) -> bool:
    """Returns whether a GET of `url` succeeds."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except (OSError, HTTPException):
        return False


@contextlib.contextmanager
def running(
    command: Sequence[str | Path],
    log: Path,
    *,
    ready_url: str | None = None,
    environment: Mapping[str, str] | None = None,
    timeout: float = 600,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server until the block ends, then kill it with all of its process group."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def is_ready() -> bool:
        if process.poll() is not None:
            tail = log.read_text(errors="replace")[-6000:]
            raise RuntimeError(f"{command[0]} exited with {process.returncode}:\n{tail}")
        return ready_url is None or answers(ready_url)

    try:
        wait_for(is_ready, f"{ready_url} (see {log})", timeout=timeout)
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def running_minio(folder: Path) -> Iterator[Store]:
    address = f"127.0.0.1:{free_port()}"
    with running(
        minio_command(address, folder / "minio"),
        folder / "minio.log",
        ready_url=f"http://{address}/minio/health/cluster",
        environment=MINIO_ENVIRONMENT,
    ):
        yield Store(f"http://{address}")
