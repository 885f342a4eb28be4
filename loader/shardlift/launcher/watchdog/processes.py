"""Reads from /proc which processes are using the CPU."""

import contextlib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

_LEAST_TICKS = 2
"""The CPU ticks that count as running. A process that only wakes for a timer may gain one."""


@dataclass(frozen=True)
class ProcessStat:
    """One reading of a process's /proc/PID/stat."""

    parent: int
    state: str
    """As `ps` shows it: R is runnable, D waits for a disk or a driver, and T is stopped."""
    ticks: int
    """The CPU time that the process has used, in clock ticks."""


Processes = Mapping[int, ProcessStat]


def read_processes() -> Processes:
    found = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            ticks = int(fields[11]) + int(fields[12])
            found[int(name)] = ProcessStat(int(fields[1]), fields[0].decode(), ticks)
    return found


def running(before: Processes, now: Processes) -> set[int]:
    """Returns the ids of processes that used the CPU between two readings, or are runnable."""
    return {
        pid
        for pid, process in now.items()
        if process.state == "R" or process.ticks - before.get(pid, process).ticks >= _LEAST_TICKS
    }


def descendants(processes: Processes, parents: Collection[int]) -> set[int]:
    found: set[int] = set()
    while parents := {pid for pid, each in processes.items() if each.parent in parents} - found:
        found.update(parents)
    return found
