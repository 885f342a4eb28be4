"""The base classes, validation rules, metadata and status that all custom resources share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from shardlift_operator.api.limits import SPEC_BYTES, SPEC_TOO_LARGE, clipped

GROUP = "shardlift.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}(\.{DNS_LABEL})*"

ObjectName = Annotated[str, Field(max_length=253, pattern=f"^{DNS_NAME}$")]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


@dataclass(frozen=True)
class Rule:
    """A validation rule, written twice: in CEL for the API server and in Python for the CLI.

    A rule about an object goes in the class's `rules`. A rule about a single value goes in the
    field's `Annotated` type.
    """

    cel: str
    holds: Callable[[Any], object]
    message: str

    def refusal(self, value: Any) -> str:
        """Returns the error message for a value that breaks the rule."""
        return self.message

    def validation(self) -> dict[str, str]:
        """Returns the rule as an entry of a CRD's `x-kubernetes-validations`."""
        return {"rule": self.cel, "message": self.message}

    def check(self, value: Any) -> Any:
        if not self.holds(value):
            raise ValueError(self.refusal(value))
        return value

    def add_to(self, schema: dict[str, Any]) -> dict[str, Any]:
        schema.setdefault("x-kubernetes-validations", []).append(self.validation())
        return schema

    def __get_pydantic_core_schema__(self, source: Any, build: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self.check, build(source))

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, build: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return self.add_to(build(schema))


def _add_rules(schema: dict[str, Any], model: type["Schema"]) -> None:
    for rule in model.rules:
        rule.add_to(schema)


class Schema(BaseModel):
    """The base class of every part of a custom resource.

    A field's docstring becomes its description in the CRD, which `kubectl explain` shows.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        json_schema_extra=_add_rules,
    )
    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="after")
    def _check_rules(self) -> Self:
        for rule in self.rules:
            rule.check(self)
        return self

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def without_defaults(self) -> dict[str, Any]:
        """Returns as JSON only the fields that differ from their defaults.

        Digests are computed from this form, so adding a field to the API changes none of them.
        """
        return self.model_dump(mode="json", exclude_defaults=True)


class Spec(Schema):
    """The base class of each kind's whole spec, which checks the spec's total size.

    `crd.py` adds the same limit to the CRD as a CEL rule.
    """

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if len(self.model_dump_json(exclude_defaults=True).encode()) > SPEC_BYTES:
            raise ValueError(SPEC_TOO_LARGE)
        return self


class Metadata(Schema):
    """The fields of an object's `metadata` that Shardlift reads. Others are ignored."""

    model_config = ConfigDict(extra="ignore")

    name: ObjectName
    namespace: str = "default"
    uid: str = ""
    generation: int = 1
    annotations: dict[str, str] = Field(default_factory=dict)


class Condition(Schema):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str = ""
    observed_generation: int | None = None
    last_transition_time: Timestamp


class Status(Schema):
    """The status fields that all kinds share."""

    observed_generation: int = -1
    """The `metadata.generation` of the spec that this status describes."""
    phase: str | None = None
    """A one-word summary of the resource's state. The conditions have the details."""
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    """The conditions Ready, Reconciling and Stalled, which follow the kstatus conventions, and
    further ones that are specific to the kind.
    """

    def to_json(self) -> dict[str, Any]:
        """Returns the status as JSON, truncated to the CRD's limits.

        Otherwise one long message would make the API server refuse the whole status.
        """
        return {name: clipped(value) for name, value in super().to_json().items()}

    def condition(self, name: str) -> Condition | None:
        return next((found for found in self.conditions if found.type == name), None)

    def is_true(self, name: str) -> bool:
        found = self.condition(name)
        return found is not None and found.status == "True"


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


def condition_path(condition: str, field: str) -> str:
    """Returns the JSONPath of one field of a condition, for a `Column`."""
    return f'.status.conditions[?(@.type=="{condition}")].{field}'


class Resource(Schema):
    """The base class of the custom resources.

    A subclass has the name of its kind, adds `spec`, and narrows the type of `status`.
    """

    plural: ClassVar[str]
    short_name: ClassVar[str]
    columns: ClassVar[tuple[Column, ...]]

    api_version: Literal["shardlift.dev/v1alpha1"] = "shardlift.dev/v1alpha1"
    kind: str = ""
    metadata: Metadata
    status: Status = Status()
