"""Divides a batch's requests into numbered parts, and stores each part's results as a checkpoint.

A part's results appear whole or not at all, so whatever a killed run leaves behind can be trusted.
"""

import hashlib
import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from shardlift.transfer.location import Location
from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.jobs.batch.requests import BatchRequest, json_line
from shardlift_operator.jobs.endpoint import Json

_PART_BYTES = 4 << 20
_STORE_THREADS = 8
_PART_PATH = re.compile(r".*/[0-9a-f]{16}/(requests|results)-\d{10}\.part")

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class BatchPart:
    """A range of consecutive rows, and their byte range in the spool file."""

    first_row: int
    rows: int
    offset: int
    size: int


@dataclass(frozen=True)
class Spool:
    """A local file of all the run's requests, one to a line. Writing it checks the whole input."""

    file: Path
    digest: str
    rows: int
    valid_rows: int
    first_problem: str | None

    def parts(self) -> list[BatchPart]:
        # The square root keeps two things small: the work lost to a kill, and the number of parts.
        most_rows = min(max(math.isqrt(self.rows), 8), 1024)
        parts, first_row, rows, offset, size = [], 1, 0, 0, 0
        with self.file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                rows, size = rows + 1, size + len(line)
                if rows == most_rows or size >= _PART_BYTES or number == self.rows:
                    parts.append(BatchPart(first_row, rows, offset, size))
                    first_row, rows, offset, size = number + 1, 0, offset + size, 0
        return parts

    def read(self, part: BatchPart) -> bytes:
        with self.file.open("rb") as content:
            content.seek(part.offset)
            return content.read(part.size)

    def requests(self) -> Iterator[BatchRequest]:
        with self.file.open("rb") as lines:
            yield from (BatchRequest(**json.loads(line)) for line in lines)


def write_spool(requests: Iterable[BatchRequest], file: Path) -> Spool:
    digest, rows, valid_rows, first_problem = hashlib.sha256(), 0, 0, None
    with file.open("wb") as lines:
        for request in requests:
            line = json_line({name: value for name, value in vars(request).items() if value})
            lines.write(line)
            digest.update(line)
            rows += 1
            valid_rows += not request.problem
            first_problem = first_problem or request.problem
    return Spool(file, digest.hexdigest(), rows, valid_rows, first_problem)


def count(results: list[Json]) -> RowCounts:
    """Counts the results that succeeded and those that failed."""
    failed = sum(result["error"] is not None for result in results)
    return RowCounts(done=len(results) - failed, failed=failed)


class PartStore:
    """The stored requests and results of one run. A part is named by its first row's number."""

    def __init__(self, location: Location) -> None:
        self.location = location

    def stage(self, spool: Spool, parts: list[BatchPart]) -> None:
        """Uploads the requests of those parts that are not in the store yet, for Ray's workers."""

        def write(part: BatchPart) -> None:
            self.location.write(_path("requests", part.first_row), spool.read(part))

        staged = self._present()
        missing = (part for part in parts if _path("requests", part.first_row) not in staged)
        deque(_map_ahead(write, missing), maxlen=0)

    def answered(self, parts: list[BatchPart]) -> list[BatchPart]:
        """Returns those of the parts whose results are in the store."""
        present = self._present()
        return [part for part in parts if _path("results", part.first_row) in present]

    def read_requests(self, first_row: int) -> list[BatchRequest]:
        return parse_requests(self.location.read(_path("requests", first_row)))

    def write_results(self, first_row: int, results: list[Json]) -> None:
        self.location.write(_path("results", first_row), b"".join(map(json_line, results)))

    def read_results(self, parts: list[BatchPart]) -> Iterator[bytes]:
        """Yields each part's results as JSON Lines, in order."""
        return _map_ahead(lambda part: self.location.read(_path("results", part.first_row)), parts)

    def forget_results(self, part: BatchPart) -> None:
        self.location.delete(_path("results", part.first_row))

    def _present(self) -> set[str]:
        return {entry.path for entry in self.location.list()}


def clear_parts(folder: Location, name: str) -> None:
    """Removes the parts of this run, and of earlier runs with other input."""
    ours = (entry.path for entry in folder.list(f"{name}/") if _PART_PATH.fullmatch(entry.path))
    deque(_map_ahead(folder.delete, ours), maxlen=0)


def parse_requests(lines: bytes) -> list[BatchRequest]:
    return [BatchRequest(**json.loads(line)) for line in lines.splitlines()]


def parse_results(lines: bytes) -> list[Json]:
    return [json.loads(line) for line in lines.splitlines()]


def _path(kind: str, first_row: int) -> str:
    return f"{kind}-{first_row:010d}.part"


def _map_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Works like Executor.map, but holds only a few results at a time."""
    with ThreadPoolExecutor(_STORE_THREADS) as threads:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(threads.submit(work, item))
            if len(running) > _STORE_THREADS:
                yield running.popleft().result()
        yield from (future.result() for future in running)
