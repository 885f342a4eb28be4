"""How long a failing store is waited for."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from shardlift.errors import ShardliftError

OUTAGE_SECONDS = 60.0
"""Work that is under way is given up after this long without progress."""
RATE_LIMIT_SECONDS = 1200.0
"""Pauses that the server asks for are no outage. This much of them in a row is waited out."""

Result = TypeVar("Result")


def backoff(failures: int) -> float:
    """Seconds to wait, with jitter so that connections do not all come back at once."""
    return random.uniform(0.5, 1.0) * min(0.02 * 2.0 ** min(failures, 10), 1.0)


def outlast_outage(attempt: Callable[[], Result]) -> Result:
    deadline, failures = time.monotonic() + OUTAGE_SECONDS, 0
    while True:
        try:
            return attempt()
        except ShardliftError as error:
            if not error.transient or time.monotonic() > deadline:
                raise
        failures += 1
        time.sleep(backoff(failures))
