"""Downloads spans or whole files in parallel, into a sink or onto a disk."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import as_completed
from pathlib import Path

from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.files import atomic_file
from shardlift.transfer.sinks import FileSink, Sink
from shardlift.transfer.spans import ChunkSpan, cut
from shardlift.transfer.streams import OpenFile, changed


def fetch_all(
    work: Iterable[tuple[OpenFile, ChunkSpan, Sink]],
    on_bytes: Callable[[int], None] | None = None,
    new_fetcher: Callable[[Callable[[int], None] | None], Fetcher] = Fetcher,
) -> None:
    """Fetches every span into its sink and waits for them all, or raises the first failure."""
    with new_fetcher(on_bytes) as fetcher:
        for future in as_completed([fetcher.submit(*item) for item in work]):
            future.result()


@contextlib.contextmanager
def file_sink(file: Path) -> Iterator[Sink]:
    """Yields a sink that writes `file`. The file appears only if the `with` block succeeds."""
    with atomic_file(file) as partial, contextlib.closing(FileSink(partial, file)) as sink:
        yield sink


def download_version(
    source: OpenFile, file: Path, version: str | None, on_bytes: Callable[[int], None] | None
) -> None:
    """Downloads `source` to `file`. Raises ObjectChanged if it is not at the given `version`."""
    if version not in (None, source.version):
        raise changed(source.uri)
    with file_sink(file) as sink:
        fetch_all(((source, span, sink) for span in cut(source.size)), on_bytes)
