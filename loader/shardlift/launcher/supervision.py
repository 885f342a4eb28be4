"""The launcher's wait loop, which checks for every kind of failure during every wait.

An attempt to run vLLM has one thread of control. Each component that can end the attempt registers
a check here, and every wait runs all the checks. So no step needs to know what else may fail
meanwhile.
"""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from shardlift.launcher.status import LauncherStatus

Result = TypeVar("Result")


class Terminated(Exception):
    """Ends an attempt that was told to stop. It is not a failure."""


class Supervisor(contextlib.ExitStack):
    """Runs an attempt's checks while it waits. On exit, stops what it started, in reverse order."""

    def __init__(self, status: LauncherStatus) -> None:
        super().__init__()
        self._status = status
        self._checks: list[Callable[[], None]] = []

    def watch(self, check: Callable[[], None]) -> None:
        """Registers a check to run during every wait. The check raises to end the attempt."""
        self._checks.append(check)

    def wait(self, result: Callable[[], Result | None], interval: float = 0.01) -> Result:
        """Returns the first true value of `result()`, running all checks before each try.

        It tries every `interval` seconds, and at once when the status announces a change.
        """
        while True:
            seen = self._status.changes.count
            self._status.note_loop_ran()
            for check in self._checks:
                check()
            if found := result():
                return found
            self._status.changes.wait_since(seen, interval)
