"""Kills a process group without leaving processes or shared memory behind."""

import contextlib
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

_TRACKER_SECONDS = 2


def wait_until(holds: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.005)


def kill_group(group: int) -> None:
    """Kills all processes of a group. They are stopped first, so that none sees another die.

    Python's resource tracker is killed last, because it removes the other processes' shared memory
    once they have gone.
    """
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGSTOP)
    members = _members(group)
    trackers = set(filter(_is_tracker, members))
    if trackers:
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT if pid in trackers else signal.SIGKILL)
        wait_until(lambda: not any(map(_is_tracker, trackers)), _TRACKER_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def reap_group(group: int) -> None:
    """Waits for each of our child processes in the group to exit.

    If this process adopts orphans (as PID 1 or a subreaper), that covers the whole group, so all of
    its GPU memory has been released on return.
    """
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
