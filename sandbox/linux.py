"""Linux namespace calls that Python 3.11 lacks, and helpers that run commands."""

import ctypes
import os
import subprocess
from pathlib import Path

from sandbox.paths import SandboxError

MOUNTS, CGROUPS, HOSTNAME, IPC, PIDS, NETWORK = (1 << bit for bit in (17, 25, 26, 27, 29, 30))

_libc = ctypes.CDLL(None, use_errno=True)


def unshare(namespaces: int) -> None:
    """Leave these namespaces. With PIDS, the next child is the new namespace's first process."""
    if _libc.unshare(namespaces):
        cause = os.strerror(ctypes.get_errno())
        raise SandboxError(
            f"cannot make Linux namespaces: {cause}. In a container, run it with --privileged."
        )


def join_network(namespace: Path) -> None:
    """Move this thread, and the threads and processes that it starts, to another network."""
    with namespace.open() as file:
        if _libc.setns(file.fileno(), NETWORK):
            raise SandboxError(f"cannot join {namespace}: {os.strerror(ctypes.get_errno())}")


def call(*command: str | Path, label: str = "") -> str:
    """Runs a command and returns its output. Raises SandboxError if the command fails."""
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        label = label or " ".join(map(str, command))
        raise SandboxError(f"`{label}` failed: {done.stderr.strip()}")
    return done.stdout


def ip(*lines: str) -> None:
    for line in lines:
        call("ip", *line.split())


def set_network_option(name: str, value: int) -> None:
    """Sets an option under /proc/sys/net. That affects only this network namespace."""
    option = Path("/proc/sys/net", name)
    if not option.exists():
        raise SandboxError(f"the kernel lacks {option}. Run: modprobe br_netfilter")
    option.write_text(str(value))
