"""Forecasts the load at the time when a replica that is added now could serve it.

The forecast is a weighted ensemble of exponentially weighted moving averages (EWMAs). A long
average best predicts steady, noisy traffic, and a short one best predicts shifting traffic. So
averages over several time spans are kept. Each is scored by the squared error of its recent
forecasts, and the lower its error, the higher its weight.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

_SPANS = (15.0, 60.0, 240.0, 900.0)
_SCORING_SECONDS = 400.0
_WEIGHT_EXPONENT = 12  # how strongly the average with the least error is preferred


class _Prediction(NamedTuple):
    """A past forecast, kept until the load that it predicted is known."""

    made_at: float
    averages: tuple[float, ...]
    expected: float


@dataclass(frozen=True)
class Forecast:
    """The forecaster's state. `expected` is the forecast load."""

    expected: float = 0.0
    upside_deviation: float = 0.0
    """By how much the load has tended to exceed the forecast, as a standard deviation."""
    averages: tuple[float, ...] = (0.0,) * len(_SPANS)
    squared_errors: tuple[float, ...] = (0.0,) * len(_SPANS)
    pending: tuple[_Prediction, ...] = ()
    seen_seconds: float = 0.0
    mean_square: float = 0.0
    """The moving average of the squared load, over the longest span."""

    @property
    def burst_height(self) -> float:
        """By how much the load that the average request met exceeds the average load.

        That is the variance-to-mean ratio. It is small for steady traffic. For bursty traffic it is
        near the height of the bursts, and a gap between them does not lower it.
        """
        mean = self.averages[-1]
        return max(0.0, self.mean_square / mean - mean) if mean else 0.0

    def after(self, load: float, seconds: float, horizon: float) -> "Forecast":
        """Returns the state after `seconds` more of `load`.

        The forecast that was made `horizon` seconds ago is scored against this load.
        """
        seen = self.seen_seconds + seconds

        def blend(average: float, value: float, span: float) -> float:
            return average + (value - average) * min(1.0, seconds / min(span, seen))

        errors, variance = self.squared_errors, self.upside_deviation**2
        due = sum(seen - past.made_at >= horizon for past in self.pending)
        if due:
            past = self.pending[due - 1]
            errors = tuple(
                blend(error, (load - average) ** 2, _SCORING_SECONDS)
                for error, average in zip(errors, past.averages, strict=True)
            )
            # Only a forecast that was too low does harm, so this is the upper semivariance.
            # Doubled, it equals the variance if the noise is symmetric.
            variance = blend(variance, 2 * max(0, load - past.expected) ** 2, _SCORING_SECONDS)
        averages = tuple(
            blend(a, load, span) for a, span in zip(self.averages, _SPANS, strict=True)
        )
        weights = [((min(errors) + 1e-9) / (error + 1e-9)) ** _WEIGHT_EXPONENT for error in errors]
        expected = sum(w * a for w, a in zip(weights, averages, strict=True)) / sum(weights)
        pending = self.pending[max(0, due - 1) :]
        if not pending or seen - pending[-1].made_at >= horizon / 16:
            pending = (*pending, _Prediction(seen, averages, expected))
        mean_square = blend(self.mean_square, load**2, _SPANS[-1])
        return Forecast(expected, math.sqrt(variance), averages, errors, pending, seen, mean_square)


@dataclass(frozen=True)
class Peak:
    """The maximum of a value over a sliding time window, kept as a monotonic queue."""

    candidates: tuple[tuple[float, float], ...] = ()
    """Times and values, each later and lower than the one before."""

    @property
    def value(self) -> float:
        return self.candidates[0][1] if self.candidates else 0.0

    def after(self, value: float, now: float, window: float) -> "Peak":
        kept = [(at, old) for at, old in self.candidates if old > value and now - at < window]
        return Peak((*kept, (now, value)))
