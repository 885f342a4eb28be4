"""`wait_for`, which polls for a condition so that no test sleeps for a guessed time."""

import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def wait_for(
    probe: Callable[[], Result | None],
    what: str = "",
    *,
    timeout: float = 120,
    interval: float | None = None,
    ignore: type[Exception] | tuple[type[Exception], ...] = (),
) -> Result:
    """Return the probe's first true result. Exceptions of the kinds in `ignore` mean "not yet".

    With no `interval`, a costly probe is repeated less often, so that it starves nothing.
    """
    deadline = time.monotonic() + timeout
    while True:
        last: object
        began = time.monotonic()
        try:
            if result := probe():
                return result
            last = result
        except ignore as error:
            last = error
        if time.monotonic() > deadline:
            what = what or getattr(probe, "__qualname__", "a condition")
            raise TimeoutError(f"waited {timeout:g} s for {what}; the last result was {last!r}")
        time.sleep(interval or min(0.1 + 5 * (time.monotonic() - began), 1.5))
