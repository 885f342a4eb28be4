"""Timeouts for calls to a volume that may hang.

A system call cannot be interrupted, so each call runs on a thread that can be abandoned.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

CALL_SECONDS = 10.0
_CALLS_AT_ONCE = 8

Result = TypeVar("Result")


class TooSlow(Exception):
    """This call or an earlier one missed its deadline."""


class Deadline:
    """Runs calls with a timeout. Once one call has timed out, all later calls fail at once."""

    def __init__(self) -> None:
        self.missed = False
        self._turns = threading.Semaphore(_CALLS_AT_ONCE)
        self._copying = threading.Lock()

    def call(self, work: Callable[[], Result]) -> Result:
        """Returns the result of `work`, or raises `TooSlow` if it takes over `CALL_SECONDS`."""
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        with self._turns:
            if self.missed:
                raise TooSlow
            leave_running(run)
            try:
                outcome.exception(CALL_SECONDS)
            except TimeoutError:
                with self._copying:
                    self.missed = True
                raise TooSlow from None
        return outcome.result()

    def copy(self, data: memoryview, target: memoryview) -> None:
        """Copies `data` to `target`, unless a call has timed out.

        A call must write to its caller's memory only through this method. By the time that an
        abandoned call resumes, that memory may hold other, verified bytes.
        """
        with self._copying:
            if self.missed:
                raise TooSlow
            target[:] = data


def leave_running(work: Callable[[], None]) -> None:
    """Runs `work` on a daemon thread that nothing waits for."""
    threading.Thread(target=work, name="node cache", daemon=True).start()
