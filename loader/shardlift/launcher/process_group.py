"""Ends a process group so that it leaves nothing behind."""

import contextlib
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

_TIDY_SECONDS = 2


def wait_until(holds: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.005)


def kill_group(group: int) -> None:
    """Kills all of a group's processes, and lets none of them see another die.

    Only Python's resource tracker goes later: once alone, it removes the others' shared memory.
    """
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGSTOP)
    members = _members(group)
    trackers = set(filter(_is_tracker, members))
    if trackers:
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT if pid in trackers else signal.SIGKILL)
        wait_until(lambda: not any(map(_is_tracker, trackers)), _TIDY_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def reap_group(group: int) -> None:
    """Where orphans become our children, this returns when all have let go of their GPUs."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-group, 0)


def _members(group: int) -> set[int]:
    found = set()
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getpgid(pid) == group:
                found.add(pid)
    return found


def _is_tracker(pid: int) -> bool:
    try:
        return b"multiprocessing.resource_tracker" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False
