"""The field types for labels and annotations, which enforce Kubernetes' syntax for them."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from shardlift_operator.api.base import DNS_NAME, Rule
from shardlift_operator.api.limits import cel_sum
from shardlift_operator.api.rules import EntriesRule

LABEL_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = f"({DNS_NAME}/)?{LABEL_NAME}"
_LONGEST_PREFIX = 253
_LONGEST_KEY = _LONGEST_PREFIX + 1 + 63
_NAME_SYNTAX = "be up to 63 letters, digits, -, _ and ., and begin and end with a letter or digit"
_KEY_SYNTAX = f"key must {_NAME_SYNTAX}. It may have a prefix such as example.com/"


class KeysRule(EntriesRule):
    """A rule that every key of a map matches a pattern.

    A CRD's schema can constrain a map's values, but only a CEL rule can constrain its keys.
    """

    def __init__(self, pattern: str, message: str) -> None:
        expression = re.compile(pattern, re.ASCII)

        def invalid(keys: Iterable[str]) -> list[str]:
            return [
                key
                for key in keys
                if key.find("/") > _LONGEST_PREFIX
                or len(key) > _LONGEST_KEY
                or not expression.fullmatch(key)
            ]

        is_valid = (
            f"key.indexOf('/') <= {_LONGEST_PREFIX} && size(key) <= {_LONGEST_KEY}"
            f" && key.matches(r'^({pattern})$')"
        )
        super().__init__(is_valid, invalid, message, entry="key")


LabelKey = Annotated[str, Field(max_length=_LONGEST_KEY, pattern=f"^{LABEL_KEY}$")]
LabelValue = Annotated[str, Field(max_length=63, pattern=f"^({LABEL_NAME})?$")]
# A CEL rule gives a clearer error than a pattern does. It costs too much for an affinity's long
# lists of values, so those use `LabelValue`.
_ExplainedLabelValue = Annotated[
    str,
    Field(max_length=63),
    Rule(
        f"self.matches(r'^({LABEL_NAME})?$')",
        re.compile(f"({LABEL_NAME})?").fullmatch,
        f"a label's value must {_NAME_SYNTAX}",
    ),
]
Labels = Annotated[
    dict[str, _ExplainedLabelValue],
    Field(max_length=64),
    KeysRule(LABEL_KEY, f"a label's {_KEY_SYNTAX}"),
]


def _annotations(most_bytes: int, message: str) -> tuple[object, ...]:
    """Returns the constraints for a map of annotations whose total size is at most `most_bytes`."""
    return (
        Field(max_length=64),
        # Unlike a label's, an annotation's prefix may hold capitals.
        KeysRule(f"(?i:{LABEL_KEY})", f"an annotation's {_KEY_SYNTAX}"),
        Rule(
            f"{cel_sum('self', 'key', 'size(key) + size(bytes(self[key]))')} <= {most_bytes}",
            lambda entries: (
                sum(len(key) + len(text.encode()) for key, text in entries.items()) <= most_bytes
            ),
            f"{message} {most_bytes >> 10} KiB of annotations: shorten these",
        ),
    )


_Texts = dict[str, Annotated[str, Field(max_length=8192)]]
Annotations = Annotated[_Texts, *_annotations(256 << 10, "Kubernetes gives a pod")]
ServiceAnnotations = Annotated[
    _Texts,
    # The operator reads only 16 KiB of an object's annotations. The limit is half of that, because
    # a cloud's controller adds annotations of its own.
    *_annotations(8 << 10, "a Service may be given"),
    EntriesRule(
        "!entry.startsWith('shardlift.dev/')",
        lambda keys: [key for key in keys if key.startswith("shardlift.dev/")],
        "the operator sets the shardlift.dev/ annotations: remove this one",
    ),
]
