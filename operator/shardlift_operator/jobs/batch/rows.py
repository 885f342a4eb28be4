"""Reads a batch's input file row by row, in constant memory."""

import csv
import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from shardlift_operator.contract.batch import DEFAULT_COLUMN
from shardlift_operator.jobs.batch.conversations import MESSAGES
from shardlift_operator.jobs.batch.text import invalid_input, read_lines

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_HEADER_SEARCH_LINES = 30
_LONGEST_CELL = 64 << 20
_FENCE = re.compile(r"```\w*")
"""A Markdown code fence, which surrounds data that was copied from a chat."""


@dataclass(frozen=True)
class InputRow:
    """One row of the input: its fields, or the problem that makes it unusable."""

    place: str
    """Where the row is in the file, for error messages: "line 7"."""
    fields: dict[str, Any] = field(default_factory=dict)
    """The row's values, keyed by the `field_key` of their names."""
    problem: str | None = None


def field_key(name: str) -> str:
    """Normalizes a field's name, so that case, spacing and Unicode form do not matter."""
    name = unicodedata.normalize("NFKC", name).replace("\u200b", "")
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def read_rows(file: Path, name: str, column: str) -> Iterator[InputRow]:
    """Yields the rows of `file`. `name` is the user's name for it; its suffix gives the format."""
    reader = _READERS.get(PurePosixPath(name).suffix.lower())
    if reader is None:
        raise invalid_input(name, f"has no known ending. Use one of {', '.join(_READERS)}")
    return reader(file, name, column)


def _read_text(file: Path, name: str, column: str) -> Iterator[InputRow]:
    key = field_key(column)
    for number, line in enumerate(read_lines(file, name), 1):
        if line.strip():
            yield InputRow(f"line {number}", {key: line.strip()})


def _read_json_lines(file: Path, name: str, column: str) -> Iterator[InputRow]:
    first = True
    for number, line in enumerate(read_lines(file, name), 1):
        if not (line := line.strip()) or _FENCE.fullmatch(line):
            continue
        if first and (line.startswith("[") or line == "{"):
            raise invalid_input(
                name, "this is JSON, not JSON Lines. Write one whole object on each line", number
            )
        first = False
        yield _parse_object(line, f"line {number}")


def _parse_object(line: str, place: str) -> InputRow:
    try:
        value = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        return InputRow(place, problem=f"not valid JSON at character {error.colno} ({error.msg})")
    except (ValueError, RecursionError):
        return InputRow(place, problem="JSON that is nested too deeply, or has too long a number")
    if not isinstance(value, dict):
        return InputRow(place, problem='not a JSON object. Write {"prompt": "..."}')
    return InputRow(place, {field_key(key): item for key, item in value.items()})


def _read_table(file: Path, name: str, column: str) -> Iterator[InputRow]:
    csv.field_size_limit(_LONGEST_CELL)
    lines = read_lines(file, name)
    head = list(itertools.islice(lines, _HEADER_SEARCH_LINES))
    header_line, delimiter, header = _find_header(head, name, column)
    body = itertools.chain(head[header_line:], lines)
    for number, cells in _read_records(body, name, delimiter, header_line):
        if not any(cells) or cells == ["```"] or _repeats(cells, header):
            continue
        fields = dict(itertools.zip_longest(header, cells[: len(header)], fillvalue=""))
        problem = None
        if any(cells[len(header) :]):
            problem = (
                f"{len(cells)} cells under a header of {len(header)}. "
                f"Put text that contains {delimiter!r} in double quotes"
            )
        yield InputRow(f"line {number}", fields, problem)


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Whether the cells repeat the header, as they do in files that were concatenated.

    With only one column they never count as a repeat, since a lone word may be a prompt.
    """
    return (
        len(header) > 1
        and len(cells[0]) < 100
        and field_key(cells[0]) == header[0]
        and [field_key(cell) for cell in cells] == header
    )


def _read_records(
    lines: Iterable[str], name: str, delimiter: str, offset: int
) -> Iterator[tuple[int, list[str]]]:
    # Spaces after a closing quote are harmless, but strict mode takes them for a broken quote.
    reader = csv.reader(
        _trim_closing_quotes(lines, delimiter),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    start = offset + 1
    try:
        for cells in reader:
            yield start, [cell.strip() for cell in cells]
            start = offset + reader.line_num + 1
    except csv.Error as error:
        raise invalid_input(
            name,
            f"a quoted cell does not close properly ({error}). "
            'Close it, and write a quote inside it as ""',
            start,
        ) from None


def _trim_closing_quotes(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    padded = re.compile(rf'(?<!")((?:"")*")[ \xa0]+(?={re.escape(delimiter)}|$)')
    return (padded.sub(r"\1", line) if '"' in line else line for line in lines)


def _prompt_keys(column: str) -> list[str]:
    """Returns the columns that can hold the prompts, the preferred one first."""
    return [DEFAULT_COLUMN, MESSAGES] if (key := field_key(column)) == DEFAULT_COLUMN else [key]


def _find_header(head: list[str], name: str, column: str) -> tuple[int, str, list[str]]:
    """Returns the header's line number, the delimiter and the columns' keys.

    The header is the first line that names the prompts' column, so a title may stand above it.
    """
    for key, (number, line) in itertools.product(_prompt_keys(column), enumerate(head, 1)):
        splits = {delimiter: _split(line, delimiter) for delimiter in _DELIMITERS}
        headers = {
            delimiter: header
            for delimiter, cells in splits.items()
            if key in (header := [field_key(cell) for cell in cells])
        }
        if not headers:
            continue
        delimiter = max(headers, key=lambda candidate: len(headers[candidate]))
        header = headers[delimiter]
        if header.count(key) > 1:
            raise invalid_input(name, f"two columns are named {key!r}. Rename one", number)
        return number, delimiter if len(header) > 1 else _NO_DELIMITER, header
    for number, line in enumerate(head, 1):
        if line.strip():
            cells = max((_split(line, delimiter) for delimiter in _DELIMITERS), key=len)
            raise invalid_input(name, _no_column(column, cells), number)
    raise invalid_input(name, "is empty")


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _no_column(column: str, names: list[str]) -> str:
    found = ", ".join(repr(name.strip()[:40]) for name in names[:20])
    return f"no column is named {column!r}; there are {found}. Set `column` to the prompts' one"


def _read_parquet(file: Path, name: str, column: str) -> Iterator[InputRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        keys = {original: field_key(original) for original in table.schema_arrow.names}
        if set(_prompt_keys(column)).isdisjoint(keys.values()):
            raise invalid_input(f"{name}:", _no_column(column, list(keys)))
        records = (record for batch in table.iter_batches(256) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            yield InputRow(f"row {number}", {keys[key]: value for key, value in record.items()})
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise invalid_input(name, f"cannot be read as Parquet ({error}). Write it again") from None


_READERS: dict[str, Callable[[Path, str, str], Iterator[InputRow]]] = {
    ".txt": _read_text,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".csv": _read_table,
    ".tsv": _read_table,
    ".parquet": _read_parquet,
}
