"""Validation rules for the entries of a list or map, whose errors name the invalid entry."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from shardlift_operator.api.base import Rule

_LONGEST_NAME = 318


class EntriesRule(Rule):
    """A rule that every entry of a list or map is valid. Its error names the first invalid one.

    `entries` is a CEL expression for the list or map, and `is_valid` is a CEL condition on the
    variable that `entry` names. `name` is the field that identifies an entry in the error. `unless`
    is a CEL condition under which there are no entries to check. `faulty` is the same check in
    Python, and returns the names of the invalid entries.
    """

    def __init__(
        self,
        is_valid: str,
        faulty: Callable[[Any], Sequence[str]],
        message: str,
        *,
        entries: str = "self",
        entry: str = "entry",
        name: str = "",
        unless: str = "",
    ) -> None:
        self._faulty = faulty
        self._first = f"{entries}.filter({entry}, !({is_valid}))[0]" + (f".{name}" if name else "")
        cel = " || ".join(filter(None, (unless, f"{entries}.all({entry}, {is_valid})")))
        super().__init__(cel, lambda value: not faulty(value), message)

    def refusal(self, value: Any) -> str:
        return f"'{self._faulty(value)[0][:_LONGEST_NAME]}': {self.message}"

    def validation(self) -> dict[str, str]:
        template = json.dumps(f"'%s': {self.message}")
        # `replace` is used because Kubernetes 1.29 has no `format`, and rejects `+` on a string of
        # unknown length as too costly.
        message = f"{template}.replace('%s', {self._first}, 1)"
        return super().validation() | {"messageExpression": message}


def distinct(field: str) -> Rule:
    """Returns the rule that no two entries of a list have the same `field`."""
    name = to_camel(field)

    def repeated(entries: Sequence[object]) -> list[str]:
        counts = Counter(getattr(entry, field) for entry in entries)
        return [value for value, count in counts.items() if count > 1]

    return EntriesRule(
        f"self.exists_one(other, other.{name} == entry.{name})",
        repeated,
        f"two entries have this {name}: change or remove one",
        name=name,
    )


def reserved(field: str, pattern: str, message: str) -> Rule:
    """Returns the rule that no entry of a list has a `field` that matches `pattern`."""
    name, expression = to_camel(field), re.compile(pattern)
    return EntriesRule(
        f"!entry.{name}.matches(r'^({pattern})$')",
        lambda entries: [
            value for entry in entries if expression.fullmatch(value := getattr(entry, field))
        ],
        message,
        name=name,
    )
