"""The flags of `vllm serve`: which one a spelling means, and how its value is read."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any

from shardlift.contract.flag_table import RELEASES, TABLE

DEEPEST_JSON = 100
_SIZE = r"(\d+(?:\.\d+)?)([kKmMgGtT])"


@dataclass(frozen=True)
class Flag:
    name: str
    kind: str = "text"
    takes_many: bool = False
    value_optional: bool = False
    nullable: bool = False
    choices: tuple[str, ...] = ()
    """The values that the flag accepts, or the keys if it takes a JSON object. Empty means any."""
    negatives: tuple[str, ...] = ()
    """The spellings that turn a switch off."""

    def is_unset_by(self, text: str) -> bool:
        return self.nullable and text in ("", "None")

    def parse(self, text: str) -> Any:
        """Returns the value as vLLM reads it. Raises ValueError where vLLM cannot read it."""
        return None if self.is_unset_by(text) else _PARSERS[self.kind](text)


@cache
def flags_of(release: str) -> Mapping[str, Flag]:
    """Maps every full spelling that one of `RELEASES` accepts to its flag."""
    flags: dict[str, Flag] = {}
    for row in TABLE.splitlines():
        releases, names, negatives, [kind], choices = (each.split() for each in row.split("|"))
        if release in releases:
            marks = ("+" in kind, "?" in kind, "~" in kind)
            flag = Flag(names[0], kind.rstrip("+?~"), *marks, tuple(choices), tuple(negatives))
            flags |= dict.fromkeys([*names, *negatives], flag)
    return flags


def candidates(spelling: str, release: str) -> list[str]:
    """Returns `spelling` if it is a flag's full spelling, or else those that it is a prefix of."""
    flags = flags_of(release)
    return [spelling] if spelling in flags else [n for n in flags if n.startswith(spelling)]


def known_release(version: str | None) -> str | None:
    """Returns the one of `RELEASES` that a version such as 0.33.1 belongs to, or None."""
    release = ".".join((version or "").split(".")[:2])
    return release if release in RELEASES else None


def parse_size(text: str) -> int:
    """Parses a whole number, or a number with a suffix, where k is 1000 and K is 1024."""
    if not (match := re.fullmatch(_SIZE, text.strip())):
        return int(text)
    number, suffix = match.groups()
    power = "kmgt".index(suffix.lower()) + 1
    return int(float(number) * 1000**power if suffix.islower() else int(number) * 1024**power)


def parse_json(text: str) -> Any:
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", text))
    if max(accumulate(steps), default=0) > DEEPEST_JSON:
        raise ValueError(f"it is nested more than {DEEPEST_JSON} deep")
    return json.loads(text)


def _parse_config(text: str) -> Any:
    """Parses JSON in which a bare number may have a size suffix."""

    def expand(match: re.Match[str]) -> str:
        return str(parse_size(match[0])) if match[1] else match[0]

    return parse_json(re.sub(rf'"(?:[^"\\]|\\.)*"|\b{_SIZE}\b', expand, text))


def _parse_json_or_text(text: str) -> Any:
    return parse_json(text) if re.fullmatch(r"(?s)\{.*\}", text.strip()) else text


_PARSERS: Mapping[str, Callable[[str], Any]] = {
    "text": str,
    "name": lambda text: text.lower().replace("-", "_"),
    "int": int,
    "float": float,
    "size": parse_size,
    "length": lambda text: -1 if text.strip().lower() == "auto" else parse_size(text),
    "json": parse_json,
    "config": _parse_config,
    "json-or-text": _parse_json_or_text,
}
