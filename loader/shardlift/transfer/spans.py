"""Cuts files into spans. A span is a run of whole chunks that one request fetches."""

import itertools
from dataclasses import dataclass

from shardlift.artifact.manifest import CHUNK_SIZE, FileEntry

SPAN_BYTES = 16 << 20
_TAIL_SPANS = 12


@dataclass(frozen=True, slots=True)
class FileChunk:
    """One chunk of a file: where its plain bytes belong, and where the store has it."""

    start: int
    size: int
    stored_start: int
    stored_size: int
    checksum: str | None

    @property
    def stored_end(self) -> int:
        return self.stored_start + self.stored_size

    @property
    def is_compressed(self) -> bool:
        return self.stored_size < self.size


@dataclass(frozen=True)
class ChunkSpan:
    """The plain bytes of a file from `start` up to `end`, which one request fetches."""

    start: int
    end: int
    chunk_size: int
    checksums: tuple[str, ...] | None
    """One checksum for each chunk. With None, only the file's version shows that it changed."""
    stored_bounds: tuple[int, ...] | None = None
    """For a compressed file: the offset of each chunk in the store, and then the last one's end."""

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def chunks(self) -> list[FileChunk]:
        bounds = [*range(self.start, self.end, self.chunk_size), self.end]
        stored = self.stored_bounds or bounds
        return [
            FileChunk(
                start,
                end - start,
                stored[number],
                stored[number + 1] - stored[number],
                self.checksums[number] if self.checksums else None,
            )
            for number, (start, end) in enumerate(itertools.pairwise(bounds))
        ]

    def part(self, start: int, end: int) -> "ChunkSpan":
        """Returns the span of the chunks that hold the plain bytes from `start` up to `end`."""
        first = (start - self.start) // self.chunk_size
        after = -(-(end - self.start) // self.chunk_size)
        return ChunkSpan(
            self.start + first * self.chunk_size,
            min(self.start + after * self.chunk_size, self.end),
            self.chunk_size,
            self.checksums and self.checksums[first:after],
            self.stored_bounds and self.stored_bounds[first : after + 1],
        )


def whole_file(entry: FileEntry, chunk_size: int) -> ChunkSpan:
    """Returns one span for all of a manifest's file."""
    stored = entry.stored_sizes and tuple(itertools.accumulate(entry.stored_sizes, initial=0))
    return ChunkSpan(0, entry.size, chunk_size, entry.checksums, stored)


def cut(size: int) -> list[ChunkSpan]:
    """Returns spans that cover a file of `size` bytes, which has no checksums."""
    return _divide(ChunkSpan(0, size, CHUNK_SIZE, None), SPAN_BYTES)


def cut_file(entry: FileEntry, chunk_size: int, span_bytes: int = SPAN_BYTES) -> list[ChunkSpan]:
    """Returns spans that cover a file of a manifest, with their checksums."""
    return _divide(whole_file(entry, chunk_size), span_bytes)


def _divide(file: ChunkSpan, span_bytes: int) -> list[ChunkSpan]:
    """Divides a file. The last spans are single chunks, so that all connections finish together."""
    step = max(span_bytes // file.chunk_size, 1) * file.chunk_size
    start, spans = 0, []
    while start < file.end:
        size = step if file.end - start > _TAIL_SPANS * step else file.chunk_size
        spans.append(file.part(start, start + size))
        start += size
    return spans
