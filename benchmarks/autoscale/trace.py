"""Reads requests from a trace, and thins or multiplies them to a wanted load."""

import csv
import math
import random
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from shardlift.errors import ShardliftError

PREFILL_TOKENS_PER_SECOND = 8000
SECONDS_PER_OUTPUT_TOKEN = 0.03
WARM_UP_SECONDS = 600
_COPY_JITTER_SECONDS = 10


class Request(NamedTuple):
    arrival: float
    seconds: float
    """How long it runs once it has a slot."""


def read_trace(path: Path) -> list[Request]:
    """Reads a CSV file in the format of the Azure LLM inference traces."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = sorted(
                (
                    _seconds(row["TIMESTAMP"]),
                    int(row["ContextTokens"]) / PREFILL_TOKENS_PER_SECOND
                    + int(row["GeneratedTokens"]) * SECONDS_PER_OUTPUT_TOKEN,
                )
                for row in csv.DictReader(file)
            )
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ShardliftError(
            f"cannot read {path} ({error!r}). A trace is a CSV file with the columns TIMESTAMP, "
            "ContextTokens and GeneratedTokens."
        ) from error
    if not rows or rows[-1][0] - rows[0][0] < 60:
        raise ShardliftError(f"{path} spans less than a minute. Give a longer trace.")
    return [Request(arrival - rows[0][0], seconds) for arrival, seconds in rows]


def _seconds(stamp: str) -> float:
    try:
        return float(stamp)
    except ValueError:
        return datetime.fromisoformat(stamp).timestamp()


def concurrency_by_minute(requests: list[Request]) -> list[float]:
    """How many requests would run at once, on average, if none had to wait."""
    work: Counter[int] = Counter()
    for arrival, seconds in requests:
        work[int(arrival // 60)] += round(seconds * 1000)
    return [work[minute] / 60_000 for minute in range(max(work) + 1)]


def resize(requests: list[Request], ends: float, middle: float) -> list[Request]:
    """Scale the trace so that its busiest minute would hold that many requests at once.

    The scale moves smoothly from `ends` to `middle` and back. If they are equal, the shape stays.
    """
    chance = random.Random(0)
    busiest = max(concurrency_by_minute(requests))
    resized = []
    for arrival, seconds in requests:
        height = math.sin(math.pi * arrival / requests[-1].arrival) ** 2
        factor = (ends + (middle - ends) * height) / busiest
        for copy in range(math.floor(factor + chance.random())):
            shift = chance.uniform(-_COPY_JITTER_SECONDS, _COPY_JITTER_SECONDS) if copy else 0
            resized.append(Request(abs(arrival + shift), seconds))
    return sorted(resized)


def with_warm_up(requests: list[Request]) -> list[Request]:
    """Put the first minutes, mirrored, before time 0, so that every policy starts with a past."""
    mirrored = [Request(-arrival, s) for arrival, s in requests if 0 < arrival < WARM_UP_SECONDS]
    return mirrored[::-1] + requests
