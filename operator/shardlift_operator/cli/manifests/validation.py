"""Validates a manifest as the API server would, and suggests corrections for misspelled fields."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from shardlift_operator.api.base import API_VERSION, GROUP, Resource
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.cli.manifests.yaml_documents import FieldPath

_KINDS = {kind.__name__: kind for kind in KINDS}


@dataclass(frozen=True)
class Mistake:
    """One validation error, with the path of the field that caused it."""

    path: FieldPath
    message: str

    def __str__(self) -> str:
        return f"{_dotted(self.path)}: {self.message}" if self.path else self.message


def validate(body: Any) -> Resource | list[Mistake] | None:
    """Returns the parsed resource or its errors, or None if the object is not Shardlift's."""
    if not isinstance(body, dict):
        return [Mistake((), "this is not a Kubernetes object: it needs apiVersion and kind")]
    for field in ("apiVersion", "kind"):
        if field not in body:
            typo = _closest(field, body)
            hint = f"; {typo!r} may be a misspelling of it" if typo else ""
            return [Mistake((typo or field,), f"{field} is missing{hint}")]
    name, group = str(body["kind"]), str(body["apiVersion"]).partition("/")[0]
    if not _closest(group, [GROUP], 0.8) and (name not in _KINDS or "." in group):
        return None
    if body["apiVersion"] != API_VERSION:
        return [Mistake(("apiVersion",), f"must be {API_VERSION}")]
    if name not in _KINDS:
        return [Mistake(("kind",), f"must be {_closest(name, _KINDS) or ' or '.join(_KINDS)}")]
    text = json.dumps({key: value for key, value in body.items() if key != "status"})
    try:
        return _KINDS[name].model_validate_json(text, strict=True, by_name=False)
    except ValidationError as error:
        return list(_mistakes(_KINDS[name], error.errors()))


def _dotted(path: FieldPath) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in path).removeprefix(".")


def _closest(word: str, names: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_lower = {name.lower(): name for name in names}
    found = get_close_matches(word.lower(), by_lower, 1, cutoff)
    return by_lower[found[0]] if found else None


def _field_paths(annotation: Any, parent: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if parent or name != "status":
                path = (*parent, field.alias or name)
                yield path
                yield from _field_paths(field.annotation, path)
    for argument in get_args(annotation):
        yield from _field_paths(argument, parent)


def _intended_field(kind: type[Resource], path: FieldPath) -> tuple[str, ...] | None:
    """Returns the path of the field that an unknown field was probably meant to be.

    A very similar name at the same level is preferred, then the exact name elsewhere in the spec,
    and then less similar names.
    """
    *parent, word = (part for part in path if isinstance(part, str))
    paths = sorted(_field_paths(kind), key=len, reverse=True)
    siblings = {found[-1]: found for found in paths if list(found[:-1]) == parent}
    anywhere = {found[-1]: found for found in paths if found[0] == "spec"}
    for names, cutoff in ((siblings, 0.85), (anywhere, 1.0), (siblings, 0.65), (anywhere, 0.75)):
        if name := _closest(word, names, cutoff):
            return names[name]
    return None


def _mistakes(kind: type[Resource], errors: list[ErrorDetails]) -> Iterator[Mistake]:
    meant = {
        e["loc"]: _intended_field(kind, e["loc"]) for e in errors if e["type"] == "extra_forbidden"
    }
    for error in errors:
        path = error["loc"]
        if path in meant:
            guess = meant[path]
            hint = f"Did you mean {_dotted(guess)}?" if guess else "Remove it."
            yield Mistake(path, f"there is no such field. {hint}")
        elif error["type"] != "missing":
            yield Mistake(path, _wrong_value(error))
        elif tuple(part for part in path if isinstance(part, str)) not in meant.values():
            yield Mistake(path, "is required")


def _wrong_value(error: ErrorDetails) -> str:
    """Rewords pydantic's error about a value for someone who writes YAML."""
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    value = error["input"]
    if error["type"] == "string_pattern_mismatch" and error["loc"] == ("metadata", "name"):
        return "may hold only a-z, 0-9, - and ., and must begin and end with a letter or digit"
    if error["type"] in ("too_short", "string_too_short") and not value:
        if error["loc"][:2] == ("spec", "keys") and error["loc"][-1] == "models":
            return "name at least one model, or leave `models` out to allow all"
        return "must not be empty"
    if error["type"] == "too_long":
        return f"has {len(value)} entries, and may have at most {error['ctx']['max_length']}"
    if error["type"] == "string_type" and isinstance(value, int | float):
        return f"{message}. Put it in quotes"
    if error["type"] in ("int_type", "float_type", "bool_type") and isinstance(value, str):
        return f"{message}, written plainly and without quotes"
    return message
