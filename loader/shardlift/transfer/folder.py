"""A location on a local or mounted file system.

Symbolic links are followed, because a Hugging Face cache is made of them.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from shardlift.artifact.paths import contained
from shardlift.transfer.files import PARTIAL_NAME, atomic_file, explained
from shardlift.transfer.folder_upload import PART_LIST_SUFFIX, FolderUpload
from shardlift.transfer.location import FileInfo, Location, UnfinishedUpload
from shardlift.transfer.streams import OpenFile, RangeStream, changed, not_found
from shardlift.transfer.uploads import Upload


class FolderLocation(Location):
    def __init__(self, root: Path) -> None:
        self.root = root
        self.uri = str(root)

    def child(self, path: str) -> Location:
        return FolderLocation(self._file(path.rstrip("/")))

    def folders(self) -> list[str]:
        with explained(self.root):
            if not self.root.is_dir():
                return []
            return sorted(child.name for child in self.root.iterdir() if child.is_dir())

    def unfinished_uploads(self) -> list[UnfinishedUpload]:
        return [
            UnfinishedUpload(entry.path, entry.version, entry.modified)
            for entry in self._walk("", "", frozenset())
            if _is_partial(entry.path)
        ]

    def abort_upload(self, upload: UnfinishedUpload) -> None:
        self.delete(upload.path + PART_LIST_SUFFIX)
        self.delete(upload.path)

    def list(self, prefix: str = "") -> list[FileInfo]:
        found = self._walk("", prefix, frozenset())
        entries = (e for e in found if not _is_partial(e.path.removesuffix(PART_LIST_SUFFIX)))
        return sorted(entries, key=lambda entry: entry.path)

    def stat(self, path: str) -> FileInfo | None:
        return _entry(self._file(path), path)

    def read(
        self, path: str, start: int = 0, length: int | None = None, *, version: str | None = None
    ) -> bytes:
        source = self.open(path)
        with explained(source.uri), open(source.uri, "rb") as file:
            left = max(source.size - start, 0)
            file.seek(min(start, source.size))
            data = file.read(left if length is None else min(length, left))
            if version not in (None, _version(os.fstat(file.fileno()))):
                raise changed(source.uri)
        return data

    def open(self, path: str) -> OpenFile:
        entry = self.stat(path)
        if entry is None:
            raise not_found(str(self._file(path)))
        return _LocalFile(str(self._file(path)), entry)

    def write(self, path: str, data: bytes, *, only_if_absent: bool = False) -> None:
        with (
            atomic_file(self._file(path), only_if_absent=only_if_absent) as partial,
            partial.open("wb") as target,
        ):
            target.write(data)
            target.flush()
            # Sync, so that a power cut cannot keep a later manifest and lose the bytes it lists.
            os.fsync(target.fileno())

    def begin_upload(self, path: str) -> Upload:
        return FolderUpload(self._file(path), None)

    def _upload(self, path: str, id: str) -> Upload:
        return FolderUpload(self._file(path), id)

    def delete(self, path: str) -> None:
        file = self._file(path)
        with explained(file):
            file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # as in S3, a folder vanishes with its last file
            for folder in Path(path).parents[:-1]:
                (self.root / folder).rmdir()

    def _file(self, path: str) -> Path:
        return self.root / contained(path, self.uri)

    def _walk(self, inside: str, prefix: str, above: frozenset[str]) -> Iterator[FileInfo]:
        folder = self.root / inside
        real = os.path.realpath(folder)
        with explained(folder):
            if real in above or not folder.is_dir():
                return
            for child in folder.iterdir():
                path = inside + child.name
                if path.startswith(prefix) and (entry := _entry(child, path)):
                    yield entry
                elif path.startswith(prefix) or prefix.startswith(f"{path}/"):
                    yield from self._walk(f"{path}/", prefix, above | {real})


class _LocalFile(OpenFile):
    remote = False

    def __init__(self, uri: str, entry: FileInfo) -> None:
        self.uri, self.size, self.version = uri, entry.size, entry.version

    def stream(self, start: int, end: int, timeout: float) -> RangeStream:
        return _LocalStream(self.uri, start)


class _LocalStream(RangeStream):
    def __init__(self, file: str, start: int) -> None:
        self._file, self._offset = file, start
        with explained(file):
            self._descriptor = os.open(file, os.O_RDONLY)

    def read_into(self, view: memoryview) -> int:
        with explained(self._file):
            count = os.preadv(self._descriptor, [view], self._offset)
            self.version = _version(os.fstat(self._descriptor))
        if not count:
            raise changed(self._file)
        self._offset += count
        return count

    def close(self) -> None:
        os.close(self._descriptor)


def _is_partial(path: str) -> bool:
    return bool(PARTIAL_NAME.fullmatch(path.rpartition("/")[2]))


def _version(status: os.stat_result) -> str:
    return f"{status.st_size:x}-{status.st_mtime_ns:x}"


def _entry(file: Path, path: str) -> FileInfo | None:
    with explained(file):
        try:
            status = file.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
    if not stat.S_ISREG(status.st_mode):
        return None
    modified = datetime.fromtimestamp(status.st_mtime, UTC)
    return FileInfo(path, status.st_size, _version(status), modified)
