"""An output file that is made from moves, and its resumable multipart upload."""

import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import xxhash

from shardlift.artifact import compression
from shardlift.artifact.manifest import CHUNK_SIZE, COMPRESSED_SUFFIX, FileEntry
from shardlift.contract.record import Record
from shardlift.preprocess.moves import Moves
from shardlift.transfer.location import Location
from shardlift.transfer.uploads import MAX_PARTS, MIN_PART_BYTES

_SMALLEST_PART = 2 * CHUNK_SIZE
_JOURNAL_VERSION = 2


@dataclass(frozen=True)
class Output:
    """A file to write to the artifact, described by the moves that fill it."""

    path: str
    size: int
    moves: Moves
    group: int
    """Outputs of the same group are made from the same tensors, in the same order."""
    values: Path | None = None
    """The local file that moves with `FROM_VALUES` read."""
    compressed: bool = False

    @property
    def stored_path(self) -> str:
        return self.path + COMPRESSED_SUFFIX if self.compressed else self.path

    @property
    def part_size(self) -> int:
        """The size of an upload's parts.

        It is as small as possible, since the size of one part of each rank decides how much of the
        source is held in memory.
        """
        return max(_SMALLEST_PART, -(-self.size // (MAX_PARTS * CHUNK_SIZE)) * CHUNK_SIZE)

    @property
    def parts(self) -> range:
        return range(-(-self.size // self.part_size))

    def bytes_of(self, part: int) -> tuple[int, int]:
        return part * self.part_size, min((part + 1) * self.part_size, self.size)

    def digest(self) -> str:
        """Returns a digest of the plan. With the same source, equal digests mean equal parts."""
        digest = hashlib.sha256(repr((self.size, self.part_size, self.moves.patterns)).encode())
        digest.update(self.moves.rows.data)
        if self.compressed:
            digest.update(repr(compression.CODEC_VERSION).encode())
        if self.values:
            with self.values.open("rb") as values:
                hashlib.file_digest(values, lambda: digest)
        return digest.hexdigest()


class Journal(Record):
    """The stored progress of an upload, with the digest of its plan and the upload's ID."""

    format_version: int = _JOURNAL_VERSION
    plan: str
    upload: str
    parts: dict[int, tuple[str, ...]]
    """The checksums of each stored part whose source files are verified. Parts count from 0."""
    stored_sizes: dict[int, tuple[int, ...]] = {}  # noqa: RUF012
    """For a compressed output, the stored size of each chunk of those parts. Since version 2."""


class _SentPart(NamedTuple):
    checksums: tuple[str, ...]
    stored_sizes: tuple[int, ...]
    """Empty unless the output is compressed."""
    sources: frozenset[int]
    """The source files that the part was made from."""


class OutputUpload:
    """The upload of one output. It resumes the journal's upload if that has the same plan."""

    def __init__(self, folder: Location, output: Output, journal: Journal | None) -> None:
        self.output, self._plan = output, output.digest()
        self._sent: dict[int, _SentPart] = {}
        upload = journal and folder.resume_upload(output.stored_path, journal.upload)
        is_known = journal and journal.format_version <= _JOURNAL_VERSION
        if journal and upload and is_known and journal.plan == self._plan:
            in_store = upload.parts()
            for part, checksums in journal.parts.items():
                start, end = output.bytes_of(part)
                sizes = journal.stored_sizes.get(part, ())
                if in_store.get(part + 1) == (sum(sizes) if output.compressed else end - start):
                    self._sent[part] = _SentPart(checksums, sizes, frozenset())
        elif upload:
            upload.abort()
            upload = None
        self.upload = upload or folder.begin_upload(output.stored_path)

    @property
    def missing(self) -> list[int]:
        return [part for part in self.output.parts if part not in self._sent]

    def put(self, part: int, data: memoryview, sources: frozenset[int]) -> None:
        """Uploads a part, given as its plain bytes. It may overwrite `data`."""
        chunks = [data[start : start + CHUNK_SIZE] for start in range(0, len(data), CHUNK_SIZE)]
        checksums = tuple(map(xxhash.xxh3_64_hexdigest, chunks))
        sizes: tuple[int, ...] = ()
        if self.output.compressed:
            sizes = _compress_in_place(data, chunks, is_last=part == self.output.parts[-1])
            data = data[: sum(sizes)]
        self.upload.put(part + 1, self.output.bytes_of(part)[0], data)
        self._sent[part] = _SentPart(checksums, sizes, sources)

    def journal(self, proven: frozenset[int]) -> Journal:
        """Returns the journal, with only the parts whose source files are verified: `proven`."""
        sent = {n: part for n, part in self._sent.copy().items() if part.sources <= proven}
        return Journal(
            plan=self._plan,
            upload=self.upload.id,
            parts={n: part.checksums for n, part in sent.items()},
            stored_sizes={n: part.stored_sizes for n, part in sent.items() if part.stored_sizes},
        )

    def complete(self) -> FileEntry:
        self.upload.complete(len(self.output.parts))
        parts, join = [self._sent[part] for part in self.output.parts], itertools.chain
        return FileEntry(
            path=self.output.path,
            size=self.output.size,
            checksums=tuple(join(*(part.checksums for part in parts))),
            stored_sizes=tuple(join(*(part.stored_sizes for part in parts))) or None,
        )


def _compress_in_place(
    part: memoryview, chunks: list[memoryview], *, is_last: bool
) -> tuple[int, ...]:
    """Packs the stored form of a part's chunks at the part's start, and returns their sizes."""
    # Stores refuse a small part anywhere but at the end of a file.
    at_least = 0 if is_last else -(-MIN_PART_BYTES // len(chunks))
    end, sizes = 0, []
    for chunk in chunks:
        stored = compression.compress(chunk, at_least)
        part[end : end + len(stored)] = stored
        end += len(stored)
        sizes.append(len(stored))
    return tuple(sizes)
