"""Quantities, references, resources and environment variables, in the form of a Pod's spec."""

from typing import Annotated

from kubernetes.utils.quantity import parse_quantity
from pydantic import BeforeValidator, Field, WithJsonSchema

from shardlift_operator.api.base import DNS_NAME, ObjectName, Rule, Schema
from shardlift_operator.api.labels import LABEL_NAME, KeysRule

_QUANTITY = r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[mkMGTP])?$"

Quantity = Annotated[
    str,
    Field(pattern=_QUANTITY, max_length=32),
    BeforeValidator(lambda value: str(value) if type(value) is int else value),
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "pattern": _QUANTITY, "maxLength": 32, "minimum": 0}
    ),
]
ResourceAmounts = Annotated[
    dict[str, Quantity],
    Field(max_length=16),
    KeysRule(
        f"cpu|memory|ephemeral-storage|hugepages-[0-9]+[A-Za-z]*|{DNS_NAME}/{LABEL_NAME}",
        "a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or a name with a "
        "domain, such as rdma/hca",
    ),
]
Image = Annotated[str, Field(max_length=512, pattern=r"^\S+$")]
DataKey = Annotated[str, Field(max_length=253, pattern=r"^[-._a-zA-Z0-9]+$")]


def to_bytes(quantity: str) -> int:
    return int(parse_quantity(quantity))


class NameRef(Schema):
    name: ObjectName
    """The name of the object, which must be in the same namespace."""


class KeyRef(NameRef):
    key: DataKey
    """The key of the entry that holds the value."""


class Resources(Schema):
    requests: ResourceAmounts = Field(default_factory=dict)
    """The container's resource requests."""
    limits: ResourceAmounts = Field(default_factory=dict)
    """The container's resource limits."""


class EnvSource(Schema):
    secret_key_ref: KeyRef | None = None
    """The Secret entry that holds the value."""
    config_map_key_ref: KeyRef | None = None
    """The ConfigMap entry that holds the value."""

    rules = (
        Rule(
            "has(self.secretKeyRef) != has(self.configMapKeyRef)",
            lambda source: bool(source.secret_key_ref) != bool(source.config_map_key_ref),
            "set exactly one of secretKeyRef and configMapKeyRef",
        ),
    )


class EnvVar(Schema):
    name: Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
    """The variable's name."""
    value: Annotated[str, Field(max_length=8192)] | None = None
    """The variable's value. It is taken literally, so `$(NAME)` is not expanded."""
    value_from: EnvSource | None = None
    """A Secret or ConfigMap to read the value from, instead of `value`."""

    rules = (
        Rule(
            "!(has(self.value) && has(self.valueFrom))",
            lambda variable: variable.value is None or variable.value_from is None,
            "set value or valueFrom, not both",
        ),
        Rule(
            "!self.name.startsWith('SHARDLIFT_')",
            lambda variable: not variable.name.startswith("SHARDLIFT_"),
            "the operator sets the SHARDLIFT_ variables: remove this one",
        ),
    )
