"""Multipart uploads: a file is sent in numbered parts, and appears whole when it is completed.

Parts are numbered from 1. They may be sent in any order, from several threads, and more than once.
An upload outlives its process, and any process that has its id can resume it. The limits here are
the strictest among the stores. Parts may differ in size, though, which some stores refuse with
`UNEQUAL_PARTS`.
"""

from __future__ import annotations

import contextlib
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shardlift.errors import ShardliftError
from shardlift.transfer.files import explained
from shardlift.transfer.retry import retry_through_outage
from shardlift.transfer.streams import changed

MAX_PARTS = 10_000
MIN_PART_BYTES = 5 << 20
"""The smallest size of every part but the last."""
MAX_PART_BYTES = 4000 << 20
_USUAL_PART_BYTES = 16 << 20
UNEQUAL_PARTS = "UnequalParts"
"""The reason with which some stores, such as Cloudflare R2, refuse parts of different sizes."""


class UploadBody(io.RawIOBase):
    """A seekable stream over bytes in memory or in a file, which a retry resends without a copy."""

    def __init__(self, size: int, read_at: Callable[[int, int], bytes]) -> None:
        self._size, self._read_at, self._position = size, read_at, 0

    @classmethod
    def in_memory(cls, data: bytes | bytearray | memoryview) -> UploadBody:
        view = memoryview(data).cast("B")
        return cls(len(view), lambda start, count: bytes(view[start : start + count]))

    def __len__(self) -> int:
        return self._size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._size - self._position, 0)
        data = self._read_at(self._position, left if size is None or size < 0 else min(size, left))
        self._position += len(data)
        return data


class Upload(ABC):
    """One multipart upload.

    Every method but `abort` retries through a short outage. An upload that no longer exists raises
    NoSuchUpload.
    """

    parallel_parts = 16
    """The number of parts that are worth sending at once."""

    def __init__(self, uri: str, id: str) -> None:
        self.uri, self.id = uri, id
        self._known: dict[int, int] = {}

    def put(
        self, number: int, start: int, data: bytes | bytearray | memoryview | UploadBody
    ) -> None:
        """Uploads a part. The caller may then reuse `data`.

        `start` is the part's offset in the file. If the sizes of earlier parts are not known yet,
        it is the offset that the part would have if they all had their largest size.
        """
        body = data if isinstance(data, UploadBody) else UploadBody.in_memory(data)
        if not (1 <= number <= MAX_PARTS and 0 < len(body) <= MAX_PART_BYTES):
            raise ValueError(f"no store takes a part {number} of {len(body)} bytes")

        def attempt() -> None:
            body.seek(0)
            self._put(number, start, body)

        retry_through_outage(attempt)
        self._known[number] = len(body)

    def parts(self) -> dict[int, int]:
        """Returns the size of each complete part in the store, by part number."""
        found = retry_through_outage(self._parts)
        self._known.update(found)
        return found

    def complete(self, count: int) -> None:
        """Joins parts 1 to `count` into the file, replacing any file of the same name."""
        numbers = range(1, count + 1)
        if any(number not in self._known for number in numbers):
            self.parts()
        if missing := [number for number in numbers if number not in self._known]:
            raise ShardliftError(
                f"part {missing[0]} of {self.uri} is not in the store. Run again.", "MissingPart"
            )
        sizes = [self._known[number] for number in numbers]
        if not sizes or any(size < MIN_PART_BYTES for size in sizes[:-1]):
            raise ValueError(f"an upload needs parts, all but the last of {MIN_PART_BYTES} bytes")
        retry_through_outage(lambda: self._complete(sizes))

    @abstractmethod
    def abort(self) -> None:
        """Deletes the uploaded parts, if there are any, without retrying through an outage."""

    @abstractmethod
    def _put(self, number: int, start: int, body: UploadBody) -> None: ...

    @abstractmethod
    def _parts(self) -> dict[int, int]: ...

    @abstractmethod
    def _complete(self, sizes: list[int]) -> None: ...


def no_such_upload(uri: str) -> ShardliftError:
    return ShardliftError(
        f"the upload of {uri} was completed or aborted by someone else. Run again.", "NoSuchUpload"
    )


def part_size(file_size: int) -> int:
    """Returns the part size for a file: 16 MiB, or the fewest whole MiB that fit `MAX_PARTS`."""
    size = max(_USUAL_PART_BYTES, -(-file_size // (MAX_PARTS << 20)) << 20)
    if size > MAX_PART_BYTES:
        raise ShardliftError(
            f"a file of {file_size} bytes is more than a store can hold. Use a higher degree.",
            "FileTooLarge",
        )
    return size


def upload_file(
    file: Path,
    write: Callable[[bytes], None],
    begin: Callable[[], Upload],
    on_bytes: Callable[[int], None],
) -> None:
    """Uploads a local file: with `write` if it fits in one part, and otherwise with `begin`.

    Parts are sent in parallel and streamed from the file, so memory use does not grow with its
    size.
    """
    with explained(file), file.open("rb") as source:
        size = os.fstat(source.fileno()).st_size
        step = part_size(size)
        if size <= step:
            data = source.read()
            retry_through_outage(lambda: write(data))
            on_bytes(size)
            return

        def read_at(start: int, count: int) -> bytes:
            with explained(file):
                data = os.pread(source.fileno(), count, start)
            if count and not data:
                raise changed(str(file))
            return data

        def send(start: int) -> None:
            body = UploadBody(min(step, size - start), lambda at, count: read_at(start + at, count))
            upload.put(start // step + 1, start, body)
            on_bytes(len(body))

        upload, starts = begin(), range(0, size, step)
        try:
            with ThreadPoolExecutor(upload.parallel_parts) as pool:
                list(pool.map(send, starts))
            upload.complete(len(starts))
        except BaseException:
            with contextlib.suppress(ShardliftError):
                upload.abort()
            raise
