"""Encodes and decodes the API server's JSON, and limits the size of the objects that are kept.

Tenants write what the operator reads. An object may hold megabytes, or be nested 10,000 deep, and
it arrives on a stream that all tenants share. So decoding never fails on valid JSON, and only a
bounded part of each object is kept.
"""

import json
import re
from typing import Any

from pydantic_core import from_json, to_json

from shardlift_operator.api.base import API_VERSION
from shardlift_operator.api.limits import SPEC_BYTES
from shardlift_operator.controller.render.objects import MANAGED_BY_LABEL, Object

RESOURCE_PART_BYTES = SPEC_BYTES + (16 << 10)
"""The size limit of a custom resource's spec, and of its status. It allows for CRD defaults."""
CHILD_PART_BYTES = SPEC_BYTES + (256 << 10)
_CONFIG_PART_BYTES = 2 << 20
"""Room for the 1 MiB that a ConfigMap can hold, once the quotes of JSON in it are escaped."""
OMITTED = "omitted"
"""The key in `metadata` under which `bounded` lists the top-level fields that it has cut down.

Each entry holds the field's original size and the name of its largest subfield.
"""

_DEPTH = 100
_LABELS_BYTES = 16 << 10
_UP_TO_A_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+([\[\]{}])')
# Server-side apply reads YAML, which refuses these characters or takes them for line breaks.
_SPECIAL_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def encode(body: Object) -> bytes:
    """Returns `body` as JSON that is also valid YAML, which server-side apply requires.

    Non-ASCII text is written as UTF-8. JSON would escape an emoji as a surrogate pair, which YAML
    does not have.
    """
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return _SPECIAL_IN_YAML.sub(lambda m: f"\\u{ord(m[0]):04x}", text).encode(errors="replace")


def decode(content: bytes) -> Any:
    """Parses any valid JSON, however extreme. Raises ValueError if `content` is not JSON."""
    try:
        return from_json(content)
    except ValueError:
        # The API server also stores JSON that pydantic refuses: very deep nesting, invalid
        # characters and very long numbers.
        text = _flattened(content.decode(errors="replace"))
        return from_json(encode(json.loads(text, parse_int=lambda digits: int(digits[:100]))))


def _flattened(text: str) -> str:
    """Returns the JSON text with null for each array or object that is `_DEPTH` levels deep."""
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
    """Returns the object as JSON of a limited size, without its `managedFields`.

    A top-level field that is too large, such as `spec`, loses its largest subfields, and is listed
    under `OMITTED`.
    """
    metadata = {name: value for name, value in item["metadata"].items() if name != "managedFields"}
    item = item | {"metadata": metadata}
    if len(encoded := to_json(item)) <= _LABELS_BYTES:
        return encoded
    for name in metadata.keys() & {"labels", "annotations"}:
        metadata[name] = _smallest(metadata[name], _LABELS_BYTES)
    item["metadata"] = metadata = _smallest(metadata, 3 * _LABELS_BYTES)
    limit = RESOURCE_PART_BYTES if item.get("apiVersion") == API_VERSION else CHILD_PART_BYTES
    if item.get("kind") == "ConfigMap":
        limit = _CONFIG_PART_BYTES
    for name, part in item.items():
        if (size := len(to_json(part))) > limit:
            fields = part if isinstance(part, dict) else {}
            item[name] = _smallest(fields, 2 * _LABELS_BYTES)
            largest = max(fields, key=lambda field: len(to_json(fields[field])), default="")
            metadata[OMITTED] = metadata.get(OMITTED, {}) | {name: [size, largest[:64]]}
    return to_json(item)


def _smallest(fields: Object, budget: int) -> Object:
    """Returns as many fields as fit in `budget` bytes: Shardlift's own first, then the smallest."""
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
