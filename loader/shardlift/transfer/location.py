"""`Location`, the blocking, thread-safe interface to a folder or to a prefix in a bucket."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from shardlift.errors import ShardliftError
from shardlift.transfer.streams import OpenFile
from shardlift.transfer.uploads import Upload, upload_file


@dataclass(frozen=True)
class FileInfo:
    """The metadata of one file in a location."""

    path: str
    """The file's path, relative to the location."""
    size: int
    version: str
    """An opaque string, such as an ETag, that changes when the file's content does."""
    modified: datetime


@dataclass(frozen=True)
class UnfinishedUpload:
    """An upload that was begun, and has been neither completed nor aborted."""

    path: str
    id: str
    started: datetime


class Location(ABC):
    """A folder, or a prefix in a bucket, whose files can be listed, read and written.

    Paths are relative and cannot leave the location. Every write is atomic.

    Errors are `ShardliftError`s. Their reasons: NotFound, AlreadyExists, ObjectChanged,
    NoSuchBucket, AccessDenied, UnsafePath, VolumeFull, StoreUnreachable (transient), StoreError.
    """

    uri: str
    """The location's URI or absolute path, without a trailing slash."""

    @abstractmethod
    def child(self, path: str) -> Location: ...

    @abstractmethod
    def folders(self) -> list[str]:
        """Returns the sorted names of the folders directly inside this location."""

    @abstractmethod
    def unfinished_uploads(self) -> list[UnfinishedUpload]:
        """Returns the uploads, at any depth, that are under way or whose writer died."""

    def abort_upload(self, upload: UnfinishedUpload) -> None:
        self._upload(upload.path, upload.id).abort()

    @abstractmethod
    def list(self, prefix: str = "") -> list[FileInfo]:
        """Returns the files, at any depth, whose path starts with `prefix`, sorted by path."""

    @abstractmethod
    def stat(self, path: str) -> FileInfo | None: ...

    @abstractmethod
    def read(
        self, path: str, start: int = 0, length: int | None = None, *, version: str | None = None
    ) -> bytes:
        """Returns `length` bytes from `start`, or fewer if the file ends first.

        Raises ObjectChanged if `version` is given and the file has another.
        """

    @abstractmethod
    def open(self, path: str) -> OpenFile:
        """Opens a file for parallel ranged reads."""

    @abstractmethod
    def write(self, path: str, data: bytes, *, only_if_absent: bool = False) -> None: ...

    @abstractmethod
    def begin_upload(self, path: str) -> Upload: ...

    @abstractmethod
    def _upload(self, path: str, id: str) -> Upload:
        """Returns a handle on an upload that was begun earlier, without contacting the store."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Removes a file, if it exists."""

    def resume_upload(self, path: str, id: str) -> Upload | None:
        """Returns the upload with this `id`, so that the caller can continue it.

        If the upload was completed or has expired, the result is None or an upload with no parts.
        """
        try:
            upload = self._upload(path, id)
            upload.parts()
            return upload
        except ShardliftError as error:
            # A policy may allow uploads and not the listing of their parts.
            if error.reason not in ("NoSuchUpload", "AccessDenied"):
                raise
            return None

    def upload(
        self, file: Path, path: str, *, on_bytes: Callable[[int], None] | None = None
    ) -> None:
        """Copies the local `file` to `path`, in parts if it is large."""
        write, begin = partial(self.write, path), partial(self.begin_upload, path)
        upload_file(file, write, begin, on_bytes or (lambda count: None))

    def download(
        self,
        path: str,
        file: Path,
        *,
        version: str | None = None,
        on_bytes: Callable[[int], None] | None = None,
    ) -> None:
        """Downloads one version of a file with parallel reads. `file` is written atomically."""
        from shardlift.transfer.download import download_version

        download_version(self.open(path), file, version, on_bytes)
