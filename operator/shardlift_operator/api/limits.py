"""The size limits on a whole spec and a whole status. Each field also has its own limit."""

from typing import Any

JsonSchema = dict[str, Any]

SPEC_BYTES = 512 << 10
SPEC_TOO_LARGE = (
    f"the spec is larger than {SPEC_BYTES >> 10} KiB: move long values into a ConfigMap or a "
    "Secret, and select nodes by a label that they share"
)
STATUS_CHARACTERS = 32_768
STATUS_ENTRIES = 1024

# The approximate bytes of JSON that an entry's quotes, brackets and field names take.
_ENTRY_BYTES = 16
# A longer list of strings is counted at its entries' maximum length. Measuring each of an
# affinity's values would exceed the API server's cost limit for one rule.
_MOST_STRINGS_MEASURED = 64
_LONGEST_NAME = 317


def size_validation(spec: JsonSchema) -> dict[str, str]:
    """Returns the CEL rule that limits a spec to SPEC_BYTES.

    CEL cannot serialize an object, so the rule adds up the sizes of the spec's parts.
    """
    return {"rule": f"{_size(spec, 'self', 0)} <= {SPEC_BYTES}", "message": SPEC_TOO_LARGE}


def _size(node: JsonSchema, value: str, depth: int) -> str:
    """Returns a CEL expression for the bytes in `value`, or "" if they are too few to matter.

    `node` is the schema of `value`, and `depth` is the number of lists or maps that enclose it.
    """
    entry = f"e{depth}"
    if node.get("type") == "string":
        if not depth or "enum" in node:
            return ""
        # Names are ASCII, and the API server counts characters far more cheaply than bytes.
        is_name = "pattern" in node and node["maxLength"] <= _LONGEST_NAME
        return f"size({value})" if is_name else f"size(bytes({value}))"
    if items := node.get("items"):
        if items.get("type") == "string" and node["maxItems"] > _MOST_STRINGS_MEASURED:
            return f"size({value}) * {items['maxLength'] + 1}"
        return _total(value, entry, _size(items, entry, depth + 1))
    if values := node.get("additionalProperties"):
        each = _size(values, f"{value}[{entry}]", depth + 1)
        return _total(value, entry, f"size({entry})", each)
    return " + ".join(
        f"(has({value}.{name}) ? {size} : 0)"
        for name, child in node.get("properties", {}).items()
        if (size := _size(child, f"{value}.{name}", depth))
    )


def _total(entries: str, entry: str, *sizes: str) -> str:
    return cel_sum(entries, entry, " + ".join(filter(None, (str(_ENTRY_BYTES), *sizes))))


def cel_sum(entries: str, entry: str, term: str) -> str:
    """Returns a CEL expression that sums `term` over each `entry` of the list or map `entries`.

    Older API servers assume that the result of `map` has unlimited length, and so refuse
    `map(...).sum()` as too costly. They accept the same list once it is bound to a variable.
    """
    return f"[{entries}.map({entry}, {term})].map(terms, terms.sum())[0]"


def bound_status(node: JsonSchema) -> None:
    """Adds the limits of `clipped` to every string, list and map in a status schema, in place."""
    if node.get("type") == "string" and "enum" not in node:
        node["maxLength"] = STATUS_CHARACTERS
    for key, bound in (("items", "maxItems"), ("additionalProperties", "maxProperties")):
        if key in node:
            node[bound] = STATUS_ENTRIES
            bound_status(node[key])
    for child in node.get("properties", {}).values():
        bound_status(child)


def clipped(value: Any) -> Any:
    """Returns a JSON value with every string, list and map truncated to the limits of a status."""
    if isinstance(value, str):
        return value[:STATUS_CHARACTERS]
    if isinstance(value, list):
        return [clipped(item) for item in value[:STATUS_ENTRIES]]
    if isinstance(value, dict):
        return {key: clipped(value[key]) for key in list(value)[:STATUS_ENTRIES]}
    return value
