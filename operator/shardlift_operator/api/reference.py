"""Renders the API reference from the CRDs' schemas."""

import json
from collections.abc import Iterable, Iterator

from shardlift_operator.api.affinity import MOST_REQUIREMENTS, MOST_TERMS, MOST_VALUES
from shardlift_operator.api.base import API_VERSION, Resource
from shardlift_operator.api.crd import resource_schema
from shardlift_operator.api.limits import SPEC_BYTES, STATUS_CHARACTERS, STATUS_ENTRIES, JsonSchema

# These fields have Kubernetes' own types, so their subfields are left to its reference.
_NOT_EXPANDED = ("conditions", "affinity", "topologySpreadConstraints")
_COLUMNS = {
    "spec": ("Field", "Type", "Default", "Limit", "Meaning"),
    "status": ("Field", "Type", "Default", "Meaning"),
}

_LIMITS = f"""\
## Limits

The API server refuses a manifest that is past a limit, and `kubectl apply` one with an unknown \
field. The tables give each field's own limit.

| What | Limit |
|---|---|
| a whole spec | about {SPEC_BYTES >> 10} KiB. Each of an affinity's values and namespaces counts \
as 64 bytes |
| `pod.affinity` | Kubernetes' fields and rules. {MOST_TERMS} terms in a list, \
{MOST_REQUIREMENTS} requirements or label keys in a list, {MOST_VALUES:,} values or namespaces in \
a list, 64 `matchLabels` |
| labels, annotations, node selectors, tolerations | Kubernetes' syntax for keys and values, and \
its 256 KiB for a pod's annotations |
| resources | `cpu`, `memory`, `ephemeral-storage`, `hugepages-SIZE` or a name with a domain |
| a quantity | a whole number that is not negative, or text such as `500m` or `1.5Gi` |
| a status | {STATUS_CHARACTERS:,} characters in a string and {STATUS_ENTRIES:,} entries in a \
list or map. The operator cuts off what is longer |"""


def _type(node: JsonSchema) -> str:
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if node.get("type") == "array":
        return f"list of {_type(node['items'])}"
    if "additionalProperties" in node:
        return f"map of {_type(node['additionalProperties'])}"
    return str(node.get("type", "quantity"))


def _limit(node: JsonSchema) -> str:
    if entries := node.get("maxItems", node.get("maxProperties")):
        each = _limit(node.get("items") or node["additionalProperties"])
        return f"{entries:,} entries" + (f", each {each}" if each else "")
    if node.get("type") == "string" and "maxLength" in node:
        return f"{node['maxLength']:,} characters"
    if "type" not in node or "minimum" not in node:
        return ""
    lowest = f"{'above' if node.get('exclusiveMinimum') else 'from'} {node['minimum']:,}"
    return lowest + (f" to {node['maximum']:,}" if "maximum" in node else "")


def _has_plain_default(node: JsonSchema) -> bool:
    return "default" in node and "properties" not in node


def _fields(parent: JsonSchema, prefix: str = "") -> Iterator[dict[str, str]]:
    """Yields one table row for each field, nested ones included, as cells by column name."""
    for name, node in parent.get("properties", {}).items():
        default = f"`{json.dumps(node['default'])}`" if _has_plain_default(node) else ""
        yield {
            "Field": f"`{prefix}{name}`",
            "Type": _type(node),
            "Default": "required" if name in parent.get("required", ()) else default,
            "Limit": _limit(node),
            "Meaning": node.get("description", ""),
        }
        if name not in _NOT_EXPANDED:
            yield from _fields(node, f"{prefix}{name}.")
            yield from _fields(node.get("items", {}), f"{prefix}{name}[].")


def _table(part: JsonSchema, columns: tuple[str, ...]) -> Iterator[str]:
    yield f"| {' | '.join(columns)} |"
    yield "|---" * len(columns) + "|"
    for cells in _fields(part):
        yield f"| {' | '.join(cells[column] for column in columns)} |"


def api_reference(kinds: Iterable[type[Resource]]) -> str:
    """Returns the text of docs/api.md."""
    lines = [
        "# API reference",
        "",
        f"This page lists every field of the resources in `{API_VERSION}`. "
        "`make generate` writes it from the source.",
        "",
        _LIMITS,
    ]
    for kind in kinds:
        schema = resource_schema(kind)
        lines += ["", f"## {kind.__name__} (`{kind.short_name}`)", "", schema["description"]]
        for part, columns in _COLUMNS.items():
            lines += ["", f"### {part}", "", *_table(schema["properties"][part], columns)]
    return "\n".join(lines) + "\n"
