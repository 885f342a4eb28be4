"""Made-up traces of different shapes, so that the policy is not fitted to one real trace."""

import math
import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

from benchmarks.autoscale.trace import Request

SECONDS = 3600
Rates = list[float]
"""Requests a second, for each second."""


def _wave(chance: random.Random) -> Rates:
    return [5 - 4 * math.cos(2 * math.pi * second / 2400) for second in range(SECONDS)]


def _steps(chance: random.Random) -> Rates:
    rates: Rates = []
    while len(rates) < SECONDS:
        rates += [chance.uniform(1, 9)] * chance.randint(180, 600)
    return rates


def drifting(rate: float, chance: random.Random) -> Rates:
    shocks = (chance.gauss(0, 0.02) for _ in range(SECONDS))
    return [rate * math.exp(x) for x in accumulate(shocks, lambda x, shock: x * 0.997 + shock)]


def _bursts(chance: random.Random) -> Rates:
    rates: Rates = []
    while len(rates) < SECONDS:
        rates += [chance.lognormvariate(2, 0.5)] * chance.randint(10, 70)
        rates += [0.2] * round(chance.expovariate(1 / 60))
    return rates


SHAPES: dict[str, tuple[Callable[[random.Random], Rates], float]] = {
    "wave": (_wave, 6),
    "steps": (_steps, 6),
    "drift": (partial(drifting, 5), 6),
    "bursts": (_bursts, 1.5),
}
"""For each name, the rates and a request's mean seconds."""


def make_trace(shape: str, seed: int = 0) -> list[Request]:
    chance = random.Random(seed)
    rates, mean_seconds = SHAPES[shape]
    arrivals = moments(rates(chance), chance)
    return [Request(arrival, request_seconds(mean_seconds, chance)) for arrival in arrivals]


def moments(rates: Rates, chance: random.Random) -> Iterator[float]:
    """Yields the arrival times of a Poisson process that has these rates, one for each second."""
    for second, rate in enumerate(rates[:SECONDS]):
        offset = chance.expovariate(rate)
        while offset < 1:
            yield second + offset
            offset += chance.expovariate(rate)


def request_seconds(mean: float, chance: random.Random) -> float:
    return chance.gammavariate(1.5, mean / 1.5)
