"""Retries with backoff, and the limits on how long a failing store is retried."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from shardlift.errors import ShardliftError

OUTAGE_SECONDS = 60.0
"""A running transfer fails after this long without progress."""
RATE_LIMIT_SECONDS = 1200.0
"""The most time that a read spends, without progress, in pauses that the server asks for.

These pauses do not count towards `OUTAGE_SECONDS`.
"""

Result = TypeVar("Result")


def backoff(failures: int) -> float:
    """Returns the seconds to wait, with jitter so that connections do not all retry at once."""
    return random.uniform(0.5, 1.0) * min(0.02 * 2.0 ** min(failures, 10), 1.0)


def retry_through_outage(attempt: Callable[[], Result]) -> Result:
    """Calls `attempt` until it succeeds, retrying transient errors for up to `OUTAGE_SECONDS`."""
    deadline, failures = time.monotonic() + OUTAGE_SECONDS, 0
    while True:
        try:
            return attempt()
        except ShardliftError as error:
            if not error.transient or time.monotonic() > deadline:
                raise
        failures += 1
        time.sleep(backoff(failures))
