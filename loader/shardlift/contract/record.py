"""The base class of the messages that pods and the operator exchange."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Record(BaseModel):
    """An immutable value that travels as camelCase JSON.

    Unknown fields are ignored, since a pod may be older or newer than its operator.
    """

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )
