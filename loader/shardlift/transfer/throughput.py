"""Decides how many connections to use, and which slow requests to restart.

Nothing here reads a clock: callers pass the time in.
"""

import itertools
import statistics
from collections import deque

MIN_CONNECTIONS = 4
FIRST_CONNECTIONS = 8
MAX_CONNECTIONS = 128
STALL_SECONDS = 2.0

_WINDOW_SECONDS = 0.06
_WORTHWHILE_GAIN = 1.15
_BEARABLE_LOSS = 0.97
_SHRINKING = 0.75
_REST_WINDOWS = 12
_STRAGGLER_FACTOR = 3.0
_STRAGGLER_GRACE_SECONDS = 0.1


class Concurrency:
    """Searches for the fewest connections that reach the full throughput.

    It tries higher and lower values of `limit` by turns, and keeps a change only if the measured
    rate justifies it. A store that limits each connection ends up with many connections, and a
    transfer that is limited by a CPU with few.
    """

    def __init__(self, now: float) -> None:
        self.limit = FIRST_CONNECTIONS
        self._before: tuple[int, float] | None = None  # the limit and rate ahead of a trial
        self._rest = 0
        self._resting_rates: deque[float] = deque(maxlen=4)
        self._factors = itertools.chain([2.0], itertools.cycle([_SHRINKING, 1.5, 1.5]))
        self._factor = 1.0
        self._settled_at = now
        self._window: tuple[float, int] | None = None
        self._throttled_at = float("-inf")

    def observe(self, now: float, total_bytes: int, latency: float, saturated: bool) -> None:
        """Records the bytes received so far, and adjusts `limit` when a measuring window ends.

        `saturated` means that exactly `limit` connections are busy. A rate that is measured at any
        other time says nothing about the limit.
        """
        if not saturated:
            self._window = None
        elif self._window is None:
            if now >= self._settled_at + 2 * latency:  # new connections have begun to deliver
                self._window = (now, total_bytes)
        elif now - self._window[0] >= max(_WINDOW_SECONDS, 3 * latency):
            rate = (total_bytes - self._window[1]) / (now - self._window[0])
            self._window, self._settled_at = None, now
            self._judge(rate)

    def throttle(self, now: float) -> None:
        """Lowers `limit` because the store asked to slow down. It acts at most once a second."""
        if now - self._throttled_at > 1.0:
            self._throttled_at = now
            self.limit = max(MIN_CONNECTIONS, self.limit * 3 // 4)
            self._before, self._window, self._rest = None, None, _REST_WINDOWS

    def _judge(self, rate: float) -> None:
        if not self._before:
            self._resting_rates.append(rate)
            if self._rest:
                self._rest -= 1
            elif rate:
                self._factor = next(self._factors)
                # Too few connections cost more than too many, so noise must not favour fewer.
                to_meet = max if self._factor < 1 else statistics.median
                self._try(self._factor, to_meet(self._resting_rates))
            return
        limit, rate_before = self._before
        if self.limit < limit and rate >= rate_before * _BEARABLE_LOSS:
            self._try(self._factor, rate_before)  # keep the baseline, so small losses cannot add up
        elif self.limit > limit and rate > rate_before * _WORTHWHILE_GAIN:
            nearly_linear = rate / self.limit > 0.85 * rate_before / limit
            self._try(self._factor * (1.25 if nearly_linear else 1), rate)
        else:
            self.limit, self._before, self._rest = limit, None, _REST_WINDOWS

    def _try(self, factor: float, rate: float) -> None:
        self._before = (self.limit, rate)
        self.limit = min(max(int(self.limit * factor), MIN_CONNECTIONS), MAX_CONNECTIONS)


class Pace:
    """The median latency and rate of recent requests, against which running ones are judged."""

    def __init__(self) -> None:
        self.latency = 0.0
        self.rate: float | None = None
        self._recent: deque[tuple[float, float]] = deque(maxlen=16)

    def record(self, latency: float, size: int, seconds: float) -> None:
        self._recent.append((latency, size / max(seconds, 1e-6)))
        if len(self._recent) >= MIN_CONNECTIONS:
            self.latency, self.rate = map(statistics.median, zip(*self._recent, strict=True))

    def is_straggling(self, received: int, left: int, seconds: float) -> bool:
        """Returns whether a new request would clearly fetch the `left` bytes sooner.

        The running request has delivered `received` bytes in `seconds`.
        """
        if self.rate is None or seconds < _STRAGGLER_GRACE_SECONDS + self.latency:
            return False
        restart_seconds = 2 * self.latency + _STRAGGLER_GRACE_SECONDS / 4 + left / self.rate
        return left * seconds > _STRAGGLER_FACTOR * restart_seconds * received
