"""Cuts files into spans. A span is a run of whole chunks that one request fetches."""

from dataclasses import dataclass

from shardlift.artifact.manifest import CHUNK_SIZE, FileEntry

SPAN_BYTES = 16 << 20
_TAIL_SPANS = 12


@dataclass(frozen=True)
class ChunkSpan:
    """The bytes of a file from `start` up to `end`, which one request fetches."""

    start: int
    end: int
    chunk_size: int
    checksums: tuple[str, ...] | None
    """One checksum for each chunk. With None, only the file's version shows that it changed."""

    @property
    def size(self) -> int:
        return self.end - self.start


def cut(
    size: int,
    chunk_size: int = CHUNK_SIZE,
    checksums: tuple[str, ...] | None = None,
    span_bytes: int = SPAN_BYTES,
) -> list[ChunkSpan]:
    """Returns spans that cover a file of `size` bytes.

    The last spans are single chunks, so that all connections finish at about the same time.
    """
    step = max(span_bytes // chunk_size, 1)
    chunks, first, spans = -(-size // chunk_size), 0, []
    while first < chunks:
        after = first + (step if chunks - first > _TAIL_SPANS * step else 1)
        sums = checksums and checksums[first:after]
        spans.append(ChunkSpan(first * chunk_size, min(after * chunk_size, size), chunk_size, sums))
        first = after
    return spans


def cut_file(entry: FileEntry, chunk_size: int, span_bytes: int = SPAN_BYTES) -> list[ChunkSpan]:
    """Returns spans that cover a file of a manifest, with their checksums."""
    return cut(entry.size, chunk_size, entry.checksums, span_bytes)


def leading_span(entry: FileEntry, chunk_size: int, size: int) -> ChunkSpan:
    """Returns the span of the chunks that hold a file's first `size` bytes."""
    chunks = -(-size // chunk_size)
    return ChunkSpan(0, min(chunks * chunk_size, entry.size), chunk_size, entry.checksums[:chunks])
