"""Splits a folder of documents and code into overlapping chunks, to be embedded for an index."""

import logging
from collections.abc import Iterator
from pathlib import Path

from shardlift.errors import ShardliftError
from shardlift.transfer.location import Location
from shardlift_operator.contract.batch import BatchTask
from shardlift_operator.jobs.batch.index import embedding_body
from shardlift_operator.jobs.batch.requests import BatchRequest
from shardlift_operator.jobs.batch.routes import EMBEDDINGS
from shardlift_operator.jobs.batch.text import read_lines

_LARGEST_DOCUMENT = 16 << 20
_BREAKS = ("\n\n", "\n", ". ", "。", " ")

log = logging.getLogger(__name__)


def split(text: str, size: int, overlap: int) -> Iterator[tuple[int, int]]:
    """Yields the (start, end) of overlapping chunks that cover the text.

    Each ends at the strongest break in its second half: a paragraph, a line, a sentence or a word.
    """
    start = 0
    while start + size < len(text):
        earliest, end = start + (size + overlap) // 2 + 1, start + size
        for mark in _BREAKS:
            if (found := text.rfind(mark, earliest, end)) >= 0:
                end = found + len(mark)
                break
        yield start, end
        start = end - overlap
        for mark in _BREAKS:
            if (found := text.find(mark, start, end - overlap // 2)) >= 0:
                start = found + len(mark)
                break
    yield start, len(text)


def chunk_requests(path: str, text: str, size: int, overlap: int) -> Iterator[BatchRequest]:
    """Yields an embedding request for each chunk of one document."""
    line, counted = 1, 0
    for start, end in split(text, size, overlap):
        span = text[start:end]
        if not (chunk := span.lstrip("\n").rstrip()):
            continue
        start += len(span) - len(span.lstrip("\n"))
        line, counted = line + text.count("\n", counted, start), start
        # The path tells the model what a chunk from the middle of a file is about.
        body = embedding_body(f"{path}\n{chunk}")
        source = {"path": path, "line": line, "text": chunk}
        yield BatchRequest(f"{path}:{line}", EMBEDDINGS, body, sources=[source])


def read_documents(
    folder: Location, output: Location, task: BatchTask, scratch: Path
) -> Iterator[BatchRequest]:
    """Yields an embedding request for each chunk of each text file in `folder`.

    Hidden files, files under `output`, and files that are too large or are not text are skipped.
    """
    if task.chunk_overlap * 2 > task.chunk_size:
        raise ShardliftError(
            f"an overlap of {task.chunk_overlap} is over half the chunk size, {task.chunk_size}. "
            "Lower it",
            "InvalidChunking",
        )
    copy = scratch / "document"
    for entry in sorted(folder.list(), key=lambda entry: entry.path):
        hidden = any(name.startswith(".") for name in entry.path.split("/"))
        if hidden or f"{folder.uri}/{entry.path}".startswith(f"{output.uri}/"):
            continue
        if entry.size > _LARGEST_DOCUMENT:
            log.warning("Skipped: %s is over %d MiB", entry.path, _LARGEST_DOCUMENT >> 20)
            continue
        copy.write_bytes(folder.read(entry.path))
        try:
            text = "".join(read_lines(copy, entry.path))
        except ShardliftError as error:
            log.warning("Skipped: %s", error)
            continue
        yield from chunk_requests(entry.path, text, task.chunk_size, task.chunk_overlap)
