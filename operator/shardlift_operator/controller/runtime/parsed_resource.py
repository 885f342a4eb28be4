"""Parses a stored custom resource, which may be from an older CRD, or invalid, or too large."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Resource, Status
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.limits import SPEC_BYTES
from shardlift_operator.controller.clients.decoding import OMITTED
from shardlift_operator.controller.render.objects import Object

_NO_MODEL = {"source": "hf://unreadable/spec"}
_SALVAGE_ROUNDS = 4


@dataclass(frozen=True)
class ParsedResource:
    """As much of a stored resource as could be parsed, and what is wrong with its spec."""

    resource: Resource
    """The resource. If no planner can use it, a bare `Resource` with metadata and status alone."""
    problem: Problem | None = None


def read_resource(kind: type[Resource], item: Object) -> ParsedResource:
    status_kind: Any = kind.model_fields["status"].annotation
    status = _read_status(status_kind, item.get("status") or {})
    item, problem = item | {"status": status}, _size_problem(item)
    if problem is None:
        try:
            return ParsedResource(kind.model_validate(item, extra="ignore"))
        except ValidationError as error:
            problem = _invalid_problem(error)
    salvaged = _salvage(item) if kind is ModelDeployment else None
    bare = Resource(kind=item["kind"], metadata=item["metadata"], status=status)
    return ParsedResource(salvaged or bare, problem)


def _read_status(kind: type[Status], stored: Object) -> Status:
    """Parses a status without its invalid fields, which the next plan works out again."""
    try:
        return kind.model_validate(stored, extra="ignore")
    except ValidationError as error:
        invalid = {path[0] for path in _paths(error) if path}
        valid = {name: value for name, value in stored.items() if name not in invalid}
        return _read_status(kind, valid) if len(valid) < len(stored) else kind()


def _paths(error: ValidationError) -> list[tuple[int | str, ...]]:
    return [each["loc"] for each in error.errors(include_input=False, include_url=False)]


def _size_problem(item: Object) -> Problem | None:
    if not (omitted := item["metadata"].get(OMITTED, {}).get("spec")):
        return None
    size, largest = omitted
    return Problem(
        reason="SpecTooLarge",
        message=f"the spec takes {size >> 10:,} KiB as JSON, and the limit is "
        f"{SPEC_BYTES >> 10} KiB. Shorten spec.{largest}, its largest field.",
    )


def _invalid_problem(error: ValidationError) -> Problem:
    first = error.errors(include_input=False, include_url=False)[0]
    field = ".".join(map(str, first["loc"]))[:200]
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    return Problem(reason="InvalidSpec", message=f"{field}: {cause}. Correct it.")


def _salvage(item: Object) -> ModelDeployment | None:
    """Parses a deployment without the invalid fields of its spec. Returns None if that fails.

    The remaining fields still say how the last good revision is scaled.
    """
    spec = dict(item.get("spec") or {})
    for _ in range(_SALVAGE_ROUNDS):
        spec.setdefault("model", _NO_MODEL)
        try:
            return ModelDeployment.model_validate(item | {"spec": spec}, extra="ignore")
        except ValidationError as error:
            for path in {path[1:3] for path in _paths(error)}:
                spec = _without(spec, path)
    return None


def _without(spec: Object, path: tuple[int | str, ...]) -> Object:
    """Returns `spec` without the field at `path`, or without its section if that field is unset."""
    if not path:  # the error is from a rule that spans several sections
        kept = ("scaling", "routing", "service", "suspend")
        return {name: spec[name] for name in kept if name in spec}
    section = spec.get(str(path[0]))
    if len(path) > 1 and isinstance(section, dict) and path[1] in section:
        return spec | {str(path[0]): {k: v for k, v in section.items() if k != path[1]}}
    return {name: value for name, value in spec.items() if name != path[0]}
