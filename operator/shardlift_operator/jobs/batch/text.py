"""Reads text files in the encodings that people save them in, and refuses other files."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path

from shardlift.errors import ShardliftError

_NOT_TEXT = {
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"PK\x03\x04": "is a zip archive or an office document. Save it as UTF-8 text",
    b"\xd0\xcf\x11\xe0": "is an office document. Save it as UTF-8 text",
    b"%PDF-": "is a PDF. Extract its text first",
}
_UNDECODABLE = "shardlift.undecodable"
# Bad bytes become NULs, which no text has, so that the line that holds them can be named.
codecs.register_error(_UNDECODABLE, lambda error: ("\0", getattr(error, "end", 0)))


def invalid_input(name: str, problem: str, line: int | None = None) -> ShardliftError:
    return ShardliftError(f"{name}{f', line {line}:' if line else ''} {problem}", "InvalidInput")


def read_lines(file: Path, name: str) -> Iterator[str]:
    """Yields the file's lines with Unix line ends, whatever its Unicode encoding and line ends."""
    with file.open("rb") as raw:
        head = raw.read(8)
    for signature, problem in _NOT_TEXT.items():
        if head.startswith(signature):
            raise invalid_input(name, problem)
    # Despite its module, this suits any text. It tells UTF-8 from UTF-16 and never guesses more.
    with file.open(encoding=json.detect_encoding(head), errors=_UNDECODABLE) as text:
        for number, line in enumerate(text, 1):
            if "\0" in line:
                raise invalid_input(
                    name,
                    f"character {line.index(chr(0)) + 1} is a NUL, or is not UTF-8 or UTF-16. "
                    "Save the file as UTF-8 text",
                    number,
                )
            # Concatenated files have a byte order mark mid-way, and DOS tools end with Ctrl-Z.
            yield line.lstrip("\ufeff").removesuffix("\x1a")
