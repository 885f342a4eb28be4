"""Lists a source's files once, and reads them at the versions that were listed."""

import contextlib
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from shardlift.artifact.paths import is_contained
from shardlift.contract.model import Source
from shardlift.contract.store_variables import BUCKET_SCHEMES
from shardlift.errors import ShardliftError
from shardlift.sources.formats import other_format
from shardlift.sources.tensors import BROKEN_CHECKPOINT, refuse_pointer
from shardlift.sources.uri import HUB_SCHEME
from shardlift.transfer.factory import open_location
from shardlift.transfer.files import explained
from shardlift.transfer.folder import FolderLocation
from shardlift.transfer.location import FileInfo
from shardlift.transfer.streams import OpenFile

MAX_LISTING_BYTES = 64 << 20
"""The size limit for a config, an index or a distributed checkpoint's metadata."""


class Files(Protocol):
    """The methods that a `Location` and a `HubCommit` have in common."""

    uri: str

    def list(self) -> list[FileInfo]: ...

    def read(
        self, path: str, start: int = 0, length: int | None = None, *, version: str | None = None
    ) -> bytes: ...

    def open(self, path: str) -> OpenFile: ...

    def download(self, path: str, file: Path, *, version: str | None = None) -> None: ...


@dataclass(frozen=True)
class SourceSnapshot:
    """A listing of a source. A read fails if the file has changed since it was listed."""

    files: Files
    entries: dict[str, FileInfo]
    revision: str | None = None

    @property
    def uri(self) -> str:
        return self.files.uri

    @property
    def is_local(self) -> bool:
        return isinstance(self.files, FolderLocation)

    def read(self, path: str, start: int = 0, length: int | None = None) -> bytes:
        return self.files.read(path, start, length, version=self.entries[path].version)

    def read_listing(self, path: str) -> bytes:
        """Reads a whole small file, and refuses one that is too large or is a Git LFS pointer."""
        if self.entries[path].size > MAX_LISTING_BYTES:
            raise self.broken(f"{path} is larger than the limit of {MAX_LISTING_BYTES >> 20} MiB")
        content = self.read(path)
        refuse_pointer(f"{self.uri}/{path}", content)
        return content

    def read_json(self, path: str, kind: type = dict) -> Any:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(self.read_listing(path)), kind):
                return value
        raise self.broken(f"{path} is not valid JSON of the usual form")

    def fetch(self, path: str, folder: Path) -> None:
        """Puts a complete file under `folder`. Local weight files are linked, and not copied."""
        target = folder / path
        with explained(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            # vLLM refuses some small files when they are links that lead out of the model's folder.
            if isinstance(self.files, FolderLocation) and _is_weights(path):
                target.unlink(missing_ok=True)
                target.symlink_to(self.files.root / path)
            elif not target.exists():
                self.files.download(path, target, version=self.entries[path].version)

    def check_unchanged(self, paths: Iterable[str]) -> None:
        """Raises `SourceChanged` if one of these local files has changed since it was listed.

        Call it after reading through links, since such reads do not check a file's version.
        """
        if isinstance(self.files, FolderLocation):
            for path in paths:
                if self.files.stat(path) != self.entries[path]:
                    raise source_changed(f"{self.uri}/{path}")

    def lacks(self, what: str, fix: str) -> ShardliftError:
        """Returns the error for a checkpoint that lacks a file."""
        return ShardliftError(f"The checkpoint {self.uri} lacks {what}. {fix}.", "MissingFile")

    def broken(self, cause: str, fix: str = "Replace it with a complete copy") -> ShardliftError:
        """Returns the error for a checkpoint that is damaged."""
        return ShardliftError(
            f"The checkpoint {self.uri} cannot be used: {cause}. {fix}.", BROKEN_CHECKPOINT
        )


def _is_weights(path: str) -> bool:
    return "/" not in path and path.endswith((".safetensors", ".bin", ".distcp"))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def source_changed(uri: str) -> ShardliftError:
    return ShardliftError(
        f"{uri} has changed since it was inspected. Wait until it is complete, then start again.",
        "SourceChanged",
    )


def take_snapshot(source: Source) -> SourceSnapshot:
    """Lists the files of a source on the hub, in a bucket or in a folder."""
    files: Files
    revision = None
    if source.uri.startswith(HUB_SCHEME):
        from shardlift.sources.hub import HubCommit

        files = HubCommit(source.uri, source.revision)
        revision = files.commit
    else:
        files = _open_folder(source)
    entries = {entry.path: entry for entry in files.list() if is_contained(entry.path)}
    if not entries:
        raise other_format(files.uri, [files.uri.rpartition("/")[2]]) or ShardliftError(
            f"There are no files under {files.uri}. Name the folder that holds config.json.",
            "ModelNotFound",
        )
    return SourceSnapshot(files, entries, revision)


def _open_folder(source: Source) -> Files:
    if "://" in source.uri and not source.uri.startswith((*BUCKET_SCHEMES, "file://")):
        raise ShardliftError(
            f"{source.uri} is not a source. Give hf://OWNER/MODEL, s3://bucket/path, "
            "gs://bucket/path, az://container/path or a folder.",
            "InvalidSource",
        )
    location = open_location(source.uri, source=True)
    # A model's folder in a hub cache holds a snapshot for each commit.
    if isinstance(location, FolderLocation) and "snapshots" in location.folders():
        revision = source.revision or "main"
        if location.stat(f"refs/{revision}"):
            revision = location.read(f"refs/{revision}", 0, 100).decode(errors="replace").strip()
        if source.revision or revision != "main":
            return location.child(f"snapshots/{revision}")
    return location
