"""Reads YAML manifests as kubectl does, with clear errors for common mistakes in saved files."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from shardlift.errors import ShardliftError

MAX_BYTES = 8 << 20
_MAX_VALUES = 500_000  # aliases can make a small file expand without bound
FieldPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    """One object of a YAML file: its value as JSON, and its YAML node, which has line numbers."""

    body: Any
    node: yaml.Node

    def line(self, path: FieldPath = ()) -> int:
        """Returns the line number of a field, or of its nearest parent that is in the file."""
        node, mark = self.node, self.node.start_mark
        for part in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                node = node.value[part]
                mark = node.start_mark
            elif isinstance(node, yaml.MappingNode):
                pair = next((pair for pair in node.value[::-1] if pair[0].value == part), None)
                if pair is None:
                    break
                mark, node = pair[0].start_mark, pair[1]
        return int(mark.line) + 1


class _UniqueKeyLoader(yaml.SafeLoader):
    """A YAML loader that refuses duplicate keys."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"{key.value} is given twice. Keep one, or put --- between objects"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node


for _tag in ("timestamp", "value", "binary"):  # JSON has no such types
    _UniqueKeyLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_file(file: str) -> list[Document]:
    """Returns the documents in a file, or those on standard input if `file` is `-`."""
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ShardliftError(f"cannot read {file}: {error.strerror}. Name a YAML file.") from None
    return read_documents(content, file)


def read_documents(content: bytes, name: str) -> list[Document]:
    if len(content) > MAX_BYTES:
        raise ShardliftError(f"{name} is over {MAX_BYTES >> 20} MiB. Check it in parts.")
    text = _decode(content, name)
    try:
        return list(_documents(text))
    except yaml.MarkedYAMLError as error:
        raise ShardliftError(f"{name}:{_explain(error, text)}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ShardliftError(f"{name}:{line}: there is a control character. Remove it.") from None
    except (RecursionError, OverflowError, ValueError):
        raise ShardliftError(f"{name} nests or expands too far to be a manifest.") from None


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    line, problem = error.problem_mark.line if error.problem_mark else 0, error.problem or ""
    if "'\\t'" in problem:
        problem = "YAML does not allow a tab here. Indent with spaces"
    elif "'`'" in problem:
        problem = "this looks like Markdown. Remove the ``` lines"
    elif "\N{NO-BREAK SPACE}" in "".join(text.splitlines()[max(0, line - 1) : line + 1]):
        problem = "this line or the one above has a no-break space. Type an ordinary space"
    return f"{line + 1}: {problem}"


def _decode(content: bytes, name: str) -> str:
    try:
        return content.decode(json.detect_encoding(content)).replace("\ufeff", "")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ShardliftError(f"{name}:{line}: this is not UTF-8. Save the file as UTF-8.") from None


def _documents(text: str) -> Iterator[Document]:
    loader, allowance = _UniqueKeyLoader(text), iter(range(_MAX_VALUES))
    while loader.check_node():
        node = loader.get_node()
        assert node
        body = _as_json(loader.construct_document(node), allowance)
        if isinstance(body, dict) and str(body.get("kind")).endswith("List") and "items" in body:
            items = next(value for key, value in node.value if key.value == "items")
            if isinstance(items, yaml.SequenceNode):
                yield from map(Document, body["items"], items.value)
                continue
        if body is not None:
            yield Document(body, node)


def _as_json(value: Any, allowance: Iterator[int]) -> Any:
    """Converts a YAML value as the API server would: drops nulls, and reads 2.0 as 2.

    Each value consumes one item of `allowance`. Raises OverflowError when none is left.
    """
    if next(allowance, None) is None:
        raise OverflowError
    if isinstance(value, dict):
        return {str(k): _as_json(v, allowance) for k, v in value.items() if v is not None}
    if isinstance(value, list | set | tuple):
        return [_as_json(item, allowance) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
