"""A multipart upload into a folder.

Parts are written at their offsets in a hidden file, which is renamed at the end. If they have gaps
between them, they are copied to a new file instead. A second file lists each part with its
checksum, and a part counts as uploaded only if its bytes match. So no part has to be synced, and
neither a kill nor a power cut can make a partial one look complete.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import xxhash

from shardlift.errors import ShardliftError
from shardlift.transfer.files import PARTIAL_NAME, atomic_file, explained
from shardlift.transfer.progress import format_size
from shardlift.transfer.uploads import Upload, UploadBody, no_such_upload

PART_LIST_SUFFIX = ".parts"
_PART = re.compile(rb"^v1 (\d+) (\d+) (\d+) ([0-9a-f]{16})$", re.MULTILINE)
_COPY_BYTES = 1 << 20
_TAG_DIGITS = 8


class FolderUpload(Upload):
    parallel_parts = 1  # some mounted file systems accept only sequential writes

    def __init__(self, file: Path, id: str | None) -> None:
        super().__init__(
            str(file), f".shardlift-{os.urandom(8).hex()}.partial" if id is None else id
        )
        if not PARTIAL_NAME.fullmatch(self.id):
            raise no_such_upload(self.uri)
        self._file, self._partial = file, file.with_name(self.id)
        self._part_list = file.with_name(self.id + PART_LIST_SUFFIX)
        self._tag = self.id.removeprefix(".shardlift-")[:_TAG_DIGITS]
        if id is None:
            with explained(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                self._partial.touch(exist_ok=False)

    def abort(self) -> None:
        self._delete_unfinished_joins()
        with explained(self._file):
            self._part_list.unlink(missing_ok=True)
            self._partial.unlink(missing_ok=True)

    def _put(self, number: int, start: int, body: UploadBody) -> None:
        checksum = xxhash.xxh3_64()
        with self._opened() as target:
            target.seek(start)
            while data := body.read(_COPY_BYTES):
                target.write(data)
                checksum.update(data)
            with self._part_list.open("a") as part_list:  # a torn line spoils no other
                part_list.write(f"\nv1 {number} {start} {len(body)} {checksum.hexdigest()}\n")

    def _listed(self) -> dict[int, tuple[int, int, str]]:
        """Returns the offset, size and checksum of each part in the list, by its number."""
        lines = self._part_list.read_bytes() if self._part_list.exists() else b""
        return {
            int(number): (int(start), int(size), checksum.decode())
            for number, start, size, checksum in _PART.findall(lines)
        }

    def _parts(self) -> dict[int, int]:
        with self._opened() as partial:
            return {
                number: size
                for number, (start, size, checksum) in self._listed().items()
                if _checksum(partial, start, size) == checksum
            }

    def _complete(self, sizes: list[int]) -> None:
        with self._opened() as partial:
            listed, numbers = self._listed(), range(1, len(sizes) + 1)
            if not listed.keys() >= set(numbers):  # another run is completing the upload
                raise no_such_upload(self.uri)
            starts = [listed[number][0] for number in numbers]
            if starts != list(itertools.accumulate(sizes[:-1], initial=0)):
                self._join(partial, list(zip(starts, sizes, strict=True)))
                return
            partial.truncate(sum(sizes))
            # Sync, so that a power cut cannot keep a later manifest and lose the bytes it lists.
            os.fsync(partial.fileno())
        with explained(self._file):
            self._part_list.unlink(missing_ok=True)
            self._partial.replace(self._file)

    def _join(self, partial: BinaryIO, parts: Sequence[tuple[int, int]]) -> None:
        """Completes the upload by copying the parts, given as (offset, size), without gaps."""
        try:
            with atomic_file(self._file, tag=self._tag) as joined, joined.open("wb") as target:
                for start, size in parts:
                    target.writelines(_pieces(partial, start, size))
                target.flush()
                os.fsync(target.fileno())
        except ShardliftError as error:
            if error.reason != "VolumeFull":
                raise
            raise ShardliftError(
                f"cannot write {self.uri}: its volume is full. Joining its compressed parts takes "
                f"another {format_size(sum(size for _, size in parts))} for a moment. Free that "
                "much space, and run again.",
                error.reason,
            ) from None
        finally:
            self._delete_unfinished_joins()  # they may be what has filled the volume
        self.abort()

    def _delete_unfinished_joins(self) -> None:
        """Deletes the files that killed runs of `_join` left, each as large as the whole file."""
        with explained(self._file):
            for joined in self._file.parent.glob(f".shardlift-{self._tag}*.partial"):
                if joined != self._partial:
                    joined.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with explained(self._file):
            if not self._partial.exists():
                raise no_such_upload(self.uri)
            with self._partial.open("r+b") as partial:
                yield partial


def _pieces(file: BinaryIO, start: int, size: int) -> Iterator[bytes]:
    file.seek(start)
    while data := file.read(min(size, _COPY_BYTES)):
        yield data
        size -= len(data)


def _checksum(file: BinaryIO, start: int, size: int) -> str:
    checksum = xxhash.xxh3_64()
    for data in _pieces(file, start, size):
        checksum.update(data)
    return checksum.hexdigest()
