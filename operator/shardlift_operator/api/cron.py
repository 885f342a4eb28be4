"""The field types for cron expressions and time zones, and the time at which a cron next fires."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError
from pydantic import Field

from shardlift_operator.api.base import Rule

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FIELD_VALUES = (
    "[0-5]?[0-9]",
    "[01]?[0-9]|2[0-3]",
    "0?[1-9]|[12][0-9]|3[01]|LW?",
    "0?[1-9]|1[0-2]|[A-Z]{3}",
    "[0-7]L|(0?[0-7]|[A-Z]{3})(#[1-5])?",
)
_TERMS = (f"([*]|({value})(-({value}))?)(/[0-9]+)?" for value in _FIELD_VALUES)
_FIELDS = r"\s+".join(f"{term}(,{term})*" for term in _TERMS)
_CRON = rf"^\s*({'|'.join(_SHORTHANDS)}|(?i:{_FIELDS}))\s*$"


def next_firing(cron: str, after: float, zone: tzinfo = UTC) -> float:
    """Returns the first Unix time after `after` at which the cron expression fires in `zone`.

    Raises ValueError, with the cause, if the expression is invalid or never fires.
    """
    expression = _SHORTHANDS.get(cron.strip(), cron)
    if len(expression.split()) != 5:
        raise ValueError("it needs five fields")
    try:
        times = map(datetime.timestamp, CronSim(expression, datetime.fromtimestamp(after, zone)))
        # In the hour that repeats when clocks go back, the first result may lie before `after`.
        return next(time for time in times if time > after)
    except (CronSimError, StopIteration) as error:
        raise ValueError(str(error) or "no such day") from None


def _fires(cron: str) -> bool:
    try:
        next_firing(cron, 0)
    except ValueError:
        return False
    return True


def _is_zone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


Cron = Annotated[
    str,
    Field(max_length=128),
    # The API server can check only the syntax. The operator reports dates such as 30 February.
    Rule(
        f"self.matches(r'{_CRON}')",
        lambda cron: re.match(_CRON, cron, re.ASCII) and _fires(cron),
        "must be a minute, hour, day, month and weekday that occur, with ranges that run "
        "upwards, such as '0 8 * * MON-FRI'",
    ),
]
TimeZone = Annotated[
    str,
    Field(max_length=64),
    # `getHours` fails on an unknown zone. It also accepts an offset and "Local" (the API server's
    # own zone), so the first two terms refuse those.
    Rule(
        "self.matches('^[A-Z]') && self != 'Local' && timestamp(0).getHours(self) >= 0",
        lambda name: name[:1].isupper() and _is_zone(name),
        "must be a name from the IANA time zone database, such as Europe/Berlin",
    ),
]
