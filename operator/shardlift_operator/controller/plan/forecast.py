"""What the load will be by the time a replica that is ordered now can serve it.

Steady, noisy traffic is best foretold by a long average, and shifting traffic by a short one. So
several are kept, and each counts for as much as its recent forecasts have earned.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

_SPANS = (15.0, 60.0, 240.0, 900.0)
_SCORING_SECONDS = 400.0
_FAVOUR = 12  # how strongly the average with the least error is preferred


class _Guess(NamedTuple):
    made_at: float
    averages: tuple[float, ...]
    expected: float


@dataclass(frozen=True)
class Forecast:
    expected: float = 0.0
    surprise: float = 0.0
    """By how much the load has tended to exceed what was expected: a standard deviation."""
    averages: tuple[float, ...] = (0.0,) * len(_SPANS)
    squared_errors: tuple[float, ...] = (0.0,) * len(_SPANS)
    pending: tuple[_Guess, ...] = ()
    seen_seconds: float = 0.0
    mean_square: float = 0.0
    """Of the load, over the longest span."""

    @property
    def burst_height(self) -> float:
        """By how much the load that the average request met exceeds the average load.

        That is the variance over the mean. It is small for steady traffic. For traffic that comes
        in bursts it is near their height, and a lull does not lower it.
        """
        mean = self.averages[-1]
        return max(0.0, self.mean_square / mean - mean) if mean else 0.0

    def after(self, load: float, seconds: float, horizon: float) -> "Forecast":
        """Take in `seconds` more of `load`, and score the guess that was made `horizon` ago."""
        seen = self.seen_seconds + seconds

        def blend(average: float, value: float, span: float) -> float:
            return average + (value - average) * min(1.0, seconds / min(span, seen))

        errors, variance = self.squared_errors, self.surprise**2
        due = sum(seen - guess.made_at >= horizon for guess in self.pending)
        if due:
            guess = self.pending[due - 1]
            errors = tuple(
                blend(error, (load - average) ** 2, _SCORING_SECONDS)
                for error, average in zip(errors, guess.averages, strict=True)
            )
            # Only too low a guess hurts. Doubled, it is the variance of symmetric noise.
            variance = blend(variance, 2 * max(0, load - guess.expected) ** 2, _SCORING_SECONDS)
        averages = tuple(
            blend(a, load, span) for a, span in zip(self.averages, _SPANS, strict=True)
        )
        weights = [((min(errors) + 1e-9) / (error + 1e-9)) ** _FAVOUR for error in errors]
        expected = sum(w * a for w, a in zip(weights, averages, strict=True)) / sum(weights)
        pending = self.pending[max(0, due - 1) :]
        if not pending or seen - pending[-1].made_at >= horizon / 16:
            pending = (*pending, _Guess(seen, averages, expected))
        mean_square = blend(self.mean_square, load**2, _SPANS[-1])
        return Forecast(expected, math.sqrt(variance), averages, errors, pending, seen, mean_square)


@dataclass(frozen=True)
class Peak:
    """The highest value of a sliding window."""

    candidates: tuple[tuple[float, float], ...] = ()
    """Times and values, each later and lower than the one before."""

    @property
    def value(self) -> float:
        return self.candidates[0][1] if self.candidates else 0.0

    def after(self, value: float, now: float, window: float) -> "Peak":
        kept = [(at, old) for at, old in self.candidates if old > value and now - at < window]
        return Peak((*kept, (now, value)))
