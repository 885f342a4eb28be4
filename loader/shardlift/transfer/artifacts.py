"""Reads an artifact in a location: its degrees, its manifests and its verified files."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import xxhash

from shardlift.artifact.header import LENGTH_BYTES, header_size
from shardlift.artifact.manifest import (
    CHUNK_SIZE,
    MANIFEST_NAME,
    MAX_MANIFEST_BYTES,
    CopyManifest,
    FileEntry,
    FileList,
    Manifest,
    parse_copy_manifest,
    parse_manifest,
)
from shardlift.contract.model import COPY_FOLDER, Degree
from shardlift.errors import ShardliftError
from shardlift.transfer.download import fetch_all, file_sink
from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.files import explained
from shardlift.transfer.location import Location
from shardlift.transfer.retry import retry_through_outage
from shardlift.transfer.sinks import MemorySink, Sink
from shardlift.transfer.span_reader import damaged
from shardlift.transfer.spans import ChunkSpan, cut_file, whole_file
from shardlift.transfer.streams import OpenFile

_DEGREE_FOLDER = re.compile(r"tp([1-9][0-9]{0,4})(?:-pp([2-9]|[1-9][0-9]{1,4}))?")
_FILES_AT_ONCE = 16


def list_degrees(location: Location) -> list[Degree]:
    """Returns the degrees that have a manifest, in ascending order."""
    degrees = [
        Degree(tensor=int(match[1]), pipeline=int(match[2] or 1))
        for folder in location.folders()
        if (match := _DEGREE_FOLDER.fullmatch(folder))
        and location.stat(f"{folder}/{MANIFEST_NAME}")
    ]
    return sorted(degrees, key=lambda degree: (degree.tensor, degree.pipeline))


def read_manifest(location: Location, degree: Degree) -> Manifest:
    """Returns the manifest of one degree.

    If the degree is absent, the error has the reason DegreeMissing and lists the degrees that
    exist.
    """
    path = f"{degree.folder}/{MANIFEST_NAME}"
    try:
        data = location.read(path, 0, MAX_MANIFEST_BYTES + 1)
    except ShardliftError as error:
        if error.reason != "NotFound":
            raise
        raise _degree_missing(location, degree) from None
    manifest = parse_manifest(data, f"{location.uri}/{path}")
    if manifest.degree != degree:
        raise damaged(f"{location.uri}/{path}", f"it describes {manifest.degree.folder}")
    return manifest


def has_copy(location: Location) -> bool:
    """Returns whether the artifact holds a copy of its checkpoint."""
    return location.stat(f"{COPY_FOLDER}/{MANIFEST_NAME}") is not None


def read_copy_manifest(location: Location) -> CopyManifest:
    """Returns the manifest of the artifact's copy of its checkpoint, or raises DegreeMissing."""
    path = f"{COPY_FOLDER}/{MANIFEST_NAME}"
    try:
        data = location.read(path, 0, MAX_MANIFEST_BYTES + 1)
    except ShardliftError as error:
        if error.reason != "NotFound":
            raise
        raise ShardliftError(
            f"{location.uri} holds no copy of its checkpoint. Run: shardlift preprocess SOURCE "
            f"{location.uri} --copy",
            "DegreeMissing",
        ) from None
    return parse_copy_manifest(data, f"{location.uri}/{path}")


def describe_file(file: Path, path: str, chunk_size: int = CHUNK_SIZE) -> FileEntry:
    """Hashes a local `file`, and returns the manifest entry that lists it as `path`."""
    chunk, size, checksums = memoryview(bytearray(chunk_size)), 0, []
    with explained(file), file.open("rb") as source:
        while count := source.readinto(chunk):
            checksums.append(xxhash.xxh3_64_hexdigest(chunk[:count]))
            size += count
    return FileEntry(path=path, size=size, checksums=tuple(checksums))


def open_file(location: Location, manifest: FileList, path: str) -> OpenFile:
    """Opens the stored form of a manifest's file. If it is gone or resized, it is damaged."""
    entry = manifest.file(path)
    expected, inside = entry.stored_size, f"{manifest.folder}/{entry.stored_path}"
    try:
        file = location.open(inside)
    except ShardliftError as error:
        if error.reason != "NotFound":
            raise
        raise damaged(f"{location.uri}/{inside}", "the manifest lists it, but it is gone") from None
    if file.size != expected:
        raise damaged(file.uri, f"it has {file.size} bytes where the manifest says {expected}")
    return file


class ArtifactReader:
    """Opens an artifact's files and makes the fetcher that reads them.

    This class reads from the store alone. The node cache subclasses it.
    """

    def open_files(
        self, location: Location, manifest: FileList, paths: Sequence[str]
    ) -> list[OpenFile]:
        with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
            return list(pool.map(partial(open_file, location, manifest), paths))

    def fetcher(self, on_bytes: Callable[[int], None] | None = None) -> Fetcher:
        """Returns a new fetcher for the files that `open_files` returns."""
        return Fetcher(on_bytes)

    def prefetch(self, files: Sequence[OpenFile], wait_for_turn: Callable[[], bool]) -> None:
        """Downloads files that `open_files` returned into the reader's cache, if it has one.

        `wait_for_turn` is called before each chunk. It may block, and returns False to stop.
        """


FROM_STORE = ArtifactReader()


def fetch_header(
    file: OpenFile, entry: FileEntry, chunk_size: int, retrieval: ArtifactReader = FROM_STORE
) -> bytes:
    """Returns a shard's verified header with its length prefix, as `parse_header` takes it."""

    def fetch(size: int) -> bytearray:
        span = whole_file(entry, chunk_size).part(0, size)
        data = bytearray(span.size)
        fetch_all([(file, span, MemorySink(memoryview(data)))], None, retrieval.fetcher)
        return data

    data = fetch(LENGTH_BYTES)
    size = header_size(bytes(data[:LENGTH_BYTES]), file.uri)
    return bytes((data if size <= len(data) else fetch(size))[:size])


def fetch_files(
    location: Location,
    manifest: FileList,
    paths: Iterable[str],
    folder: Path,
    on_bytes: Callable[[int], None] | None = None,
    retrieval: ArtifactReader = FROM_STORE,
) -> None:
    """Downloads files of an artifact. Each appears in `folder` only after it has been verified."""
    for batch in _batches(paths):
        with contextlib.ExitStack() as stack:
            files = retry_through_outage(partial(retrieval.open_files, location, manifest, batch))
            sinks = [stack.enter_context(file_sink(folder / path)) for path in batch]
            fetch_all(_interleave(manifest, batch, files, sinks), on_bytes, retrieval.fetcher)


def verify_files(
    location: Location,
    manifest: FileList,
    paths: Iterable[str],
    on_bytes: Callable[[int], None] | None = None,
) -> None:
    """Reads the files and checks them against the manifest's checksums, without storing them."""
    for batch in _batches(paths):
        files = retry_through_outage(partial(FROM_STORE.open_files, location, manifest, batch))
        fetch_all(_interleave(manifest, batch, files, [Sink()] * len(batch)), on_bytes)


def _batches(paths: Iterable[str]) -> Iterator[list[str]]:
    remaining = iter(paths)
    while batch := list(itertools.islice(remaining, _FILES_AT_ONCE)):
        yield batch


def _interleave(
    manifest: FileList, paths: Sequence[str], files: Sequence[OpenFile], sinks: Sequence[Sink]
) -> Iterator[tuple[OpenFile, ChunkSpan, Sink]]:
    """Yields spans from each file in turn, since writes to different files can run in parallel."""
    columns = [
        [(file, span, sink) for span in cut_file(manifest.file(path), manifest.chunk_size)]
        for path, file, sink in zip(paths, files, sinks, strict=True)
    ]
    return (item for row in itertools.zip_longest(*columns) for item in row if item)


def _in_words(degree: Degree) -> str:
    return f"{degree.tensor}" + (f" with {degree.pipeline} stages" if degree.pipeline > 1 else "")


def no_artifact(location: Location) -> ShardliftError:
    """Returns the error for a location that holds no artifact."""
    return ShardliftError(
        f"{location.uri} holds no artifact: no tpN/{MANIFEST_NAME} is under it. Check the path, "
        f"or run: shardlift preprocess SOURCE {location.uri} --tp-degree N",
        "DegreeMissing",
    )


def _degree_missing(location: Location, degree: Degree) -> ShardliftError:
    *most, last = [_in_words(found) for found in list_degrees(location)] or ["none"]
    stages = f" --pp-degree {degree.pipeline}" if degree.pipeline > 1 else ""
    return ShardliftError(
        f"no shards for TP degree {_in_words(degree)} under {location.uri}; it has "
        f"{', '.join(most)}{' and ' if most else ''}{last}. Run: shardlift preprocess SOURCE "
        f"{location.uri} --tp-degree {degree.tensor}{stages}",
        "DegreeMissing",
    )
