"""The URIs by which resources refer to models and data, and their validation rules."""

import re
from typing import Annotated

from pydantic import Field

from shardlift_operator.api.base import Rule

Uri = Annotated[str, Field(max_length=1024)]

_FORMS = {
    "hf": ("hf://owner/name", r"hf://[-\w.]+(/[-\w.]+)?/?"),
    "s3": ("s3://bucket/path", r"s3://[-\w.]+(/[^\x00-\x1f]*)?"),
    "gs": ("gs://bucket/path", r"gs://[-\w.]+(/[^\x00-\x1f]*)?"),
    "az": ("az://container/path", r"az://[-a-z0-9]+(/[^\x00-\x1f]*)?"),
    "pvc": ("pvc://claim/path", r"pvc://[a-z0-9]([-a-z0-9.]*[a-z0-9])?(/[^\x00-\x1f]*)?"),
    "store": ("store://path", r"store://[^/\x00-\x1f][^\x00-\x1f]*"),
}
_DOT_SEGMENT = r"/\.\.?(/|$)"


def uri_rules(field: str, schemes: tuple[str, ...] = tuple(_FORMS)) -> tuple[Rule, Rule]:
    """Returns the rules that a required field holds a URI with one of these schemes.

    The field's name must be one word, because it is used unchanged in both CEL and Python.
    """
    pattern = "^(" + "|".join(_FORMS[scheme][1] for scheme in schemes) + ")$"
    return (
        Rule(
            f"self.{field}.matches(r'{pattern}')",
            lambda parent: re.fullmatch(pattern, getattr(parent, field), re.ASCII),
            f"{field} must look like " + " or ".join(_FORMS[scheme][0] for scheme in schemes),
        ),
        Rule(
            f"!self.{field}.matches(r'{_DOT_SEGMENT}')",
            lambda parent: not re.search(_DOT_SEGMENT, getattr(parent, field)),
            f"{field} must not hold a . or .. segment: give the path in full",
        ),
    )


def optional_uri_rules(field: str, schemes: tuple[str, ...]) -> tuple[Rule, ...]:
    """Returns `uri_rules` for a field that may be absent."""

    def relax(rule: Rule) -> Rule:
        return Rule(
            f"!has(self.{field}) || {rule.cel}",
            lambda parent: getattr(parent, field) is None or rule.holds(parent),
            rule.message,
        )

    return tuple(relax(rule) for rule in uri_rules(field, schemes))
