"""JSON to and from the API server.

Tenants write what we read. An object may hold megabytes, or be nested 10,000 deep, and it arrives
on a stream that all tenants share. So decoding never fails on valid JSON, and what we keep of an
object is bounded.
"""

import json
import re
from typing import Any

from pydantic_core import from_json, to_json

from shardlift_operator.api.base import API_VERSION
from shardlift_operator.api.limits import SPEC_BYTES
from shardlift_operator.controller.render.objects import MANAGED_BY_LABEL, Object

RESOURCE_PART_BYTES = SPEC_BYTES + (16 << 10)
"""For the spec and for the status of our own kinds, with room for the CRD's defaults."""
CHILD_PART_BYTES = SPEC_BYTES + (256 << 10)
OMITTED = "omitted"
"""In `metadata`: for each part that was too large, its size and the largest field left out."""

_DEPTH = 100
_MARKS_BYTES = 16 << 10
_UP_TO_A_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+([\[\]{}])')
# Server-side apply reads YAML, which refuses these characters or takes them for line breaks.
_SPECIAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def encode(body: Object) -> bytes:
    """As UTF-8, since YAML has no escaped surrogate pairs, which is how JSON would spell emoji."""
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return _SPECIAL_IN_YAML.sub(lambda m: f"\\u{ord(m[0]):04x}", text).encode(errors="replace")


def decode(content: bytes) -> Any:
    """Raises ValueError for what is not JSON."""
    try:
        return from_json(content)
    except ValueError:
        # Too deep, or with a broken character or an endless number, all of which the server keeps.
        text = _flattened(content.decode(errors="replace"))
        return from_json(encode(json.loads(text, parse_int=lambda digits: int(digits[:100]))))


def _flattened(text: str) -> str:
    """With null for whatever lies too deep."""
    pieces, depth, kept_from, position = [], 0, 0, 0
    while match := _UP_TO_A_BRACKET.match(text, position):
        position = match.end()
        if match[1] in "[{":
            depth += 1
            if depth == _DEPTH:
                pieces += [text[kept_from : position - 1], "null"]
                kept_from = len(text)
        else:
            if depth == _DEPTH:
                kept_from = position
            depth -= 1
    return "".join([*pieces, text[kept_from:]])


def bounded(item: Object) -> bytes:
    """What we keep of an object, encoded. A part that is too large loses its largest fields."""
    metadata = {name: value for name, value in item["metadata"].items() if name != "managedFields"}
    item = item | {"metadata": metadata}
    if len(encoded := to_json(item)) <= _MARKS_BYTES:
        return encoded
    for name in metadata.keys() & {"labels", "annotations"}:
        metadata[name] = _smallest(metadata[name], _MARKS_BYTES)
    item["metadata"] = metadata = _smallest(metadata, 3 * _MARKS_BYTES)
    limit = RESOURCE_PART_BYTES if item.get("apiVersion") == API_VERSION else CHILD_PART_BYTES
    for name, part in item.items():
        if (size := len(to_json(part))) > limit:
            fields = part if isinstance(part, dict) else {}
            item[name] = _smallest(fields, 2 * _MARKS_BYTES)
            largest = max(fields, key=lambda field: len(to_json(fields[field])), default="")
            metadata[OMITTED] = metadata.get(OMITTED, {}) | {name: [size, largest[:64]]}
    return to_json(item)


def _smallest(fields: Object, budget: int) -> Object:
    """As many of the fields as fit, our own labels and annotations first."""
    if len(to_json(fields)) <= budget:
        return fields
    sizes = {name: len(name) + len(to_json(value)) + 4 for name, value in fields.items()}
    kept = {}
    for name in sorted(sizes, key=lambda name: (not _is_ours(name), sizes[name])):
        if sizes[name] <= budget:
            kept[name] = fields[name]
            budget -= sizes[name]
    return kept


def _is_ours(name: str) -> bool:
    return name.startswith("shardlift.dev/") or name == MANAGED_BY_LABEL
