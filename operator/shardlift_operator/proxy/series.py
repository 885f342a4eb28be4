"""Counters and histograms in Prometheus's text format.

A gateway can have a hundred thousand series. prometheus_client would take seconds to write them,
in one call that holds up every stream, and it cannot show a new series as zero.
"""

import bisect
import itertools
import time
from array import array
from collections.abc import Collection, Mapping, Sequence

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def label_text(names: Sequence[str], values: Sequence[str]) -> str:
    pairs = zip(names, values, strict=True)
    return ",".join([f'{name}="{value.translate(_ESCAPES)}"' for name, value in pairs])


def heading(name: str, kind: str, description: str) -> str:
    return f"# HELP {name} {description}\n# TYPE {name} {kind}\n"


class Series:
    """The values of one metric for one combination of labels."""

    __slots__ = ("changed_at", "created_at", "labels", "text", "values")

    def __init__(self, labels: tuple[str, ...], text: str, size: int) -> None:
        self.labels, self.text = labels, text
        self.values = array("d", [0] * size)
        self.created_at = self.changed_at = time.monotonic()


class Family:
    """A counter, with a series for each combination of labels. Histogram extends it."""

    kind, size = "counter", 1

    def __init__(self, name: str, description: str, *label_names: str) -> None:
        self.name = name
        self.heading = heading(name, self.kind, description)
        self.series: dict[tuple[str, ...], Series] = {}
        self._label_names = label_names

    def add(self, amount: float, *labels: str) -> None:
        self._changing(labels).values[0] += amount

    def is_gone(self, series: Series, current: Mapping[str, Collection[str]]) -> bool:
        """Whether one of the series' labels has a value that `current` does not list."""
        for name, value in zip(self._label_names, series.labels, strict=True):
            if value and name in current and value not in current[name]:
                return True
        return False

    def lines(self, text: str, values: Sequence[float]) -> str:
        return f"{self.name}{{{text}}} {values[0]}\n"

    def _changing(self, labels: tuple[str, ...]) -> Series:
        if (series := self.series.get(labels)) is None:
            text = label_text(self._label_names, labels)
            series = self.series[labels] = Series(labels, text, self.size)
        series.changed_at = time.monotonic()
        return series


class Histogram(Family):
    """A histogram of seconds. Each series holds the count of each bucket, and then the sum."""

    _BOUNDS = (0.01, 0.03, 0.1, 0.3, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0)
    _NAMES = (*map(str, _BOUNDS), "+Inf")
    kind, size = "histogram", len(_NAMES) + 1

    def add(self, amount: float, *labels: str) -> None:
        values = self._changing(labels).values
        values[bisect.bisect_left(self._BOUNDS, amount)] += 1
        values[-1] += amount

    def lines(self, text: str, values: Sequence[float]) -> str:
        counts = list(itertools.accumulate(map(int, values[:-1])))
        start = f'{self.name}_bucket{{{text},le="'
        buckets = [f'{start}{le}"}} {n}\n' for le, n in zip(self._NAMES, counts, strict=True)]
        totals = (
            f"{self.name}_count{{{text}}} {counts[-1]}\n{self.name}_sum{{{text}}} {values[-1]}\n"
        )
        return "".join(buckets) + totals
