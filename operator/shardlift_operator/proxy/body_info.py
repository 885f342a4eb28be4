"""What the proxy reads from a request's body: above all, which model it is for."""

import json
import mmap
from dataclasses import dataclass, field
from typing import NamedTuple

from shardlift_operator.proxy.refusal import Refusal

Buffer = bytes | mmap.mmap

NAME_BYTES = 4096
"""The longest name of a model or a field."""
MOST_FIELDS = 1000
"""The most top-level fields of a JSON body, and the most parts of a form."""


class BodySpan(NamedTuple):
    """A range of bytes in a request's body."""

    start: int
    end: int


@dataclass(frozen=True)
class BodyInfo:
    """The fields of a request's body that routing needs."""

    model: str = ""
    span: BodySpan = BodySpan(0, 0)  # noqa: RUF009
    """Where the model's name is in the body."""
    is_form: bool = False
    is_stream: bool = False
    previous_response: str = ""
    fields: dict[str, BodySpan] = field(default_factory=dict)
    """Where the values of a JSON object's fields are."""

    def encode_model(self, model: str) -> bytes:
        """Returns the bytes that replace `span`, so that the body names `model`."""
        return (model if self.is_form else json.dumps(model)).encode()


def model_missing(cause: str) -> Refusal:
    return Refusal(
        400,
        "model_missing",
        f"{cause} Send a JSON object that names a `model`, or for audio a multipart form.",
    )


def model_repeated() -> Refusal:
    return Refusal(400, "model_repeated", "The request names `model` more than once.")
