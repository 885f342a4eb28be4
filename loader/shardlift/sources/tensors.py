"""Lists and creates safetensors files, with only the standard library."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from shardlift.artifact.header import TensorEntry, header_size, parse_header, write_header
from shardlift.errors import ShardliftError

BROKEN_CHECKPOINT = "BrokenCheckpoint"
UNSAFE_CHECKPOINT = "UnsafeCheckpoint"
_FIRST_READ = 1 << 16
_NAMES_SHOWN = 3


def list_safetensors(
    file: str, size: int, read: Callable[[int, int], bytes]
) -> Mapping[str, TensorEntry]:
    """Returns a file's tensors. `read(start, length)` is asked for little more than the header."""
    start = read(0, min(size, _FIRST_READ)) if size else b""
    refuse_pointer(file, start)
    try:
        if (rest := min(size, header_size(start, file)) - len(start)) > 0:
            start += read(len(start), rest)
        return parse_header(start, file, size).tensors
    except ShardliftError as error:
        if error.reason != "InvalidSafetensors":
            raise
        raise ShardliftError(str(error), BROKEN_CHECKPOINT) from None


def refuse_pointer(file: str, start: bytes) -> None:
    """Raises an error if a file that begins with these bytes is a Git LFS pointer.

    A clone made without Git LFS has a few lines of text in place of each large file.
    """
    if start.startswith(b"version https://git-lfs"):
        raise ShardliftError(
            f"{file} is a Git LFS pointer and not the file itself. Run: git lfs pull",
            BROKEN_CHECKPOINT,
        )


def create_safetensors(
    path: Path, tensors: Iterable[tuple[str, str, Sequence[int]]]
) -> Mapping[str, TensorEntry]:
    """Creates a file of zeros for each (name, dtype, shape), to be filled in place."""
    start = write_header(tensors, {"format": "pt"})
    header = parse_header(start, path.name)
    with path.open("wb") as file:
        file.write(start)
        file.truncate(header.file_size)
        # Allocate first: writing through mmap to a full disk kills the process with SIGBUS.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, header.file_size)
    return header.tensors


def name_some(names: Iterable[str]) -> str:
    """Returns the first few names, sorted, and a count of the rest, for a message."""
    ordered = sorted(names)
    more = f" and {len(ordered) - _NAMES_SHOWN} more" if ordered[_NAMES_SHOWN:] else ""
    return ", ".join(name[:200] for name in ordered[:_NAMES_SHOWN]) + more
