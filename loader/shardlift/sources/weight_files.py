"""Divides a checkpoint's safetensors files into chunks, and verifies the chunks that are read.

Each read of a file in a bucket or a folder is pinned to one version, so it needs no other check.
The hub has only a hash of each whole file, which must be computed from the chunks in order. A
checksum of each chunk extends that proof to a chunk that is read out of order, read again, or read
by a later run.
"""

import bisect
from collections.abc import Mapping

import xxhash

from shardlift.artifact.header import DTYPE_BITS, TensorEntry, parse_header
from shardlift.artifact.manifest import CHUNK_SIZE
from shardlift.contract.record import Record
from shardlift.errors import ShardliftError
from shardlift.sources.hub_hashes import damaged_download, hub_hash
from shardlift.sources.snapshot import SourceSnapshot
from shardlift.sources.uri import HUB_SCHEME
from shardlift.transfer.location import FileInfo

MAX_CHUNK_BYTES = CHUNK_SIZE + 8


class Proof(Record):
    """The record that a file was read whole and matched its hash, with each chunk's checksum.

    `version` is the hub's hash of the file, and `header` is a digest of its list of tensors.
    """

    format_version: int = 1
    version: str
    header: str
    checksums: tuple[str, ...]


class WeightFile:
    """One safetensors file of a source, its chunks, and how far it has been verified."""

    def __init__(
        self, snapshot: SourceSnapshot, path: str, tensors: Mapping[str, TensorEntry]
    ) -> None:
        self.entry: FileInfo = snapshot.entries[path]
        self.uri, self.tensors = f"{snapshot.uri}/{path}", tensors
        self.header_size = min((each.offset for each in tensors.values()), default=self.entry.size)
        self.bounds = _bounds(self.entry.size, tensors)
        """Chunk n lies between bounds n and n + 1."""
        self.is_proven = not snapshot.uri.startswith(HUB_SCHEME)
        self._checksums: dict[int, str] | None = None if self.is_proven else {}
        self._hash = hub_hash(self.entry)
        self._hashed, self._header = 0, bytearray()

    @property
    def chunks(self) -> range:
        return range(len(self.bounds) - 1)

    @property
    def unhashed(self) -> range:
        """The chunks that must still be read, in this order, for the file's hash to be verified."""
        return range(0) if self.is_proven else self.chunks[self._hashed :]

    def chunks_of(self, start: int, end: int) -> range:
        return range(bisect.bisect(self.bounds, start) - 1, bisect.bisect_left(self.bounds, end))

    def check(self, chunk: int, data: memoryview) -> None:
        """Verifies a chunk, and the file's hash after the last. Call it for every chunk read."""
        if self._checksums is None:
            return
        checksum = xxhash.xxh3_64_hexdigest(data)
        if self._checksums.setdefault(chunk, checksum) != checksum:
            raise damaged_download(self.uri, "two reads of it differ")
        if self.is_proven or chunk != self._hashed:
            return
        self._hash.update(data)
        self._header += data[: self.header_size - len(self._header)]
        self._hashed += 1
        if not self.unhashed:
            if self._hash.hexdigest() != self.entry.version or not self._was_listed_right():
                raise damaged_download(self.uri, "its hash is not the one that the hub lists")
            self.is_proven, self._header = True, bytearray()

    def proof(self) -> Proof | None:
        if not self._checksums or not self.is_proven:
            return None
        checksums = tuple(self._checksums[chunk] for chunk in self.chunks)
        return Proof(version=self.entry.version, header=self._listing(), checksums=checksums)

    def accept(self, proof: Proof) -> None:
        """Adopts an earlier run's proof, if that agrees with all that this run has read."""
        known = dict(enumerate(proof.checksums))
        if (
            self._checksums is not None
            and (proof.format_version, proof.version) == (1, self.entry.version)
            and (proof.header, len(known)) == (self._listing(), len(self.chunks))
            and self._checksums.items() <= known.items()
        ):
            self._checksums, self.is_proven = known, True

    def _listing(self) -> str:
        listing = xxhash.xxh3_128()
        for name, each in self.tensors.items():
            listing.update(repr((name, each.dtype, each.shape, each.offset)).encode())
        return listing.hexdigest()

    def _was_listed_right(self) -> bool:
        """Whether the hashed header lists the same tensors as the first, unverified read of it."""
        try:
            return parse_header(bytes(self._header), self.uri).tensors == self.tensors
        except ShardliftError:
            return False


def _bounds(size: int, tensors: Mapping[str, TensorEntry]) -> list[int]:
    """Returns the offsets of a file's chunks, followed by the file's size.

    Tensors need not be aligned, so an offset is moved back where it would split an element.
    """
    bounds = [*range(0, size, CHUNK_SIZE), size]
    for tensor in tensors.values():
        width = max(DTYPE_BITS[tensor.dtype] // 8, 1)
        if tensor.offset % width:
            after = tensor.offset + tensor.size
            for number in range(tensor.offset // CHUNK_SIZE + 1, -(-after // CHUNK_SIZE)):
                bounds[number] -= (bounds[number] - tensor.offset) % width
    return bounds
