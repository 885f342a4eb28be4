"""An output file that is made from moves, and its resumable multipart upload."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import xxhash

from shardlift.artifact.manifest import CHUNK_SIZE, FileEntry
from shardlift.contract.record import Record
from shardlift.preprocess.moves import Moves
from shardlift.transfer.location import Location
from shardlift.transfer.uploads import MAX_PARTS

_SMALLEST_PART = 2 * CHUNK_SIZE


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
        if self.values:
            with self.values.open("rb") as values:
                hashlib.file_digest(values, lambda: digest)
        return digest.hexdigest()


class Journal(Record):
    """The stored progress of an upload, with the digest of its plan and the upload's ID."""

    format_version: int = 1
    plan: str
    upload: str
    parts: dict[int, tuple[str, ...]]
    """The checksums of each stored part whose source files are verified. Parts count from 0."""


class OutputUpload:
    """The upload of one output. It resumes the journal's upload if that has the same plan."""

    def __init__(self, folder: Location, output: Output, journal: Journal | None) -> None:
        self.output, self._plan = output, output.digest()
        self._sent: dict[int, tuple[tuple[str, ...], frozenset[int]]] = {}
        """Each part's checksums, and the source files that it was made from."""
        upload = journal and folder.resume_upload(output.path, journal.upload)
        if journal and upload and (journal.format_version, journal.plan) == (1, self._plan):
            stored = upload.parts()
            self._sent = {n: (s, frozenset()) for n, s in journal.parts.items() if n + 1 in stored}
        elif upload:
            upload.abort()
            upload = None
        self.upload = upload or folder.begin_upload(output.path)

    @property
    def missing(self) -> list[int]:
        return [part for part in self.output.parts if part not in self._sent]

    def put(self, part: int, data: memoryview, sources: frozenset[int]) -> None:
        chunks = (data[start : start + CHUNK_SIZE] for start in range(0, len(data), CHUNK_SIZE))
        checksums = tuple(map(xxhash.xxh3_64_hexdigest, chunks))
        self.upload.put(part + 1, self.output.bytes_of(part)[0], data)
        self._sent[part] = checksums, sources

    def journal(self, proven: frozenset[int]) -> Journal:
        """Returns the journal, with only the parts that were made from `proven` source files."""
        parts = {n: sums for n, (sums, sources) in self._sent.copy().items() if sources <= proven}
        return Journal(plan=self._plan, upload=self.upload.id, parts=parts)

    def complete(self) -> FileEntry:
        self.upload.complete(len(self.output.parts))
        checksums = tuple(each for part in self.output.parts for each in self._sent[part][0])
        return FileEntry(path=self.output.path, size=self.output.size, checksums=checksums)
