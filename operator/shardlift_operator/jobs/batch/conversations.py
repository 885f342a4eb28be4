"""Parses and checks input rows that hold a conversation, as chat data sets do. No I/O."""

import json
from typing import Any

from shardlift_operator.jobs.endpoint import Json

MESSAGES = "messages"
"""The field that is used when a row has no prompt."""


def as_objects(value: Any) -> list[Json] | None:
    """Returns `value` as a list of JSON objects, such as turns or tools, or None if it is not one.

    A table's cell holds the list as JSON text. Parquet gives every object the keys of all the
    others, with null values, and those keys are dropped.
    """
    try:
        items = json.loads(value if isinstance(value, str) else json.dumps(value, default=str))
    except (ValueError, RecursionError):
        return None
    if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
        return None
    return [{key: each for key, each in item.items() if each is not None} for item in items]


def turn_problem(turns: list[Json]) -> str | None:
    """Returns an error message if a turn has no role, or else None. The server checks the rest."""
    for number, turn in enumerate(turns, 1):
        if not isinstance(turn.get("role"), str):
            return f'turn {number} has no role. Write each as {{"role": "user", "content": "..."}}'
    return None
