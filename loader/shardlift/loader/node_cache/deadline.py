"""Timeouts for calls to a volume that may hang.

A system call cannot be interrupted, so each call runs on a thread that can be abandoned. An
abandoned call may resume at any time, so a call must never write to its caller's memory.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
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
        self._extended_to = 0.0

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
            threading.Thread(target=run, name="node cache", daemon=True).start()
            seconds = CALL_SECONDS
            while not wait([outcome], seconds).done:
                if (seconds := self._extended_to - time.monotonic()) <= 0:
                    self.missed = True
                    raise TooSlow
        return outcome.result()

    def extend(self) -> None:
        """Gives the running calls another `CALL_SECONDS`. A long call does this at each step."""
        if self.missed:
            raise TooSlow
        self._extended_to = time.monotonic() + CALL_SECONDS
