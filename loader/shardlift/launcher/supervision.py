"""Waiting, for as long as nothing has ended the attempt.

The launcher has one thread of control. Each thing that can end an attempt adds a check here, and
every wait runs all the checks, so that no step needs to know what else may fail meanwhile.
"""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from shardlift.launcher.status import Status

Result = TypeVar("Result")


class Terminated(Exception):
    """Told to stop."""


class Supervisor(contextlib.ExitStack):
    """Also ends, in reverse order, whatever the attempt has started."""

    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status
        self._checks: list[Callable[[], None]] = []

    def watch(self, check: Callable[[], None]) -> None:
        """`check` raises to end the attempt."""
        self._checks.append(check)

    def wait(self, result: Callable[[], Result | None], interval: float = 0.01) -> Result:
        while True:
            seen = self._status.changes.count
            self._status.stay_awake()
            for check in self._checks:
                check()
            if found := result():
                return found
            self._status.changes.wait_since(seen, interval)
