"""Refuses an input in which two rows have one id, in constant memory."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from shardlift_operator.jobs.batch.requests import BatchRequest
from shardlift_operator.jobs.batch.text import invalid_input

_SETUP = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -16384;
CREATE TABLE seen (id BLOB PRIMARY KEY, place TEXT) WITHOUT ROWID;
"""
"""The table is thrown away with the run's scratch folder. 16 MiB of it stay in memory."""


def with_unique_ids(
    requests: Iterable[tuple[str, BatchRequest]], name: str, database: Path
) -> Iterator[BatchRequest]:
    """Yields each request, and raises at the first repeated id.

    Each request comes with its place in the input file `name`, for the error message.
    """
    with closing(sqlite3.connect(database)) as seen:
        seen.executescript(_SETUP)
        for place, request in requests:
            key = hashlib.sha256(request.custom_id.encode(errors="surrogatepass")).digest()[:16]
            if not seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (key, place)).rowcount:
                [first] = seen.execute("SELECT place FROM seen WHERE id = ?", (key,)).fetchone()
                raise invalid_input(
                    f"{name}, {place}:",
                    f"the id {request.custom_id[:200]!r} is also that of {first}, so their "
                    "answers could not be told apart. Give each row its own custom_id",
                )
            yield request
