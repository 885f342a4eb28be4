"""The origins file, which records where in the checkpoint each part of each shard came from.

It makes slicing reversible. The file has one line of JSON for each rank. A large mixture of experts
has a million copies in all, so ranks are read and written one at a time, and equal names and
regions are shared in memory.
"""

import contextlib
import functools
import gzip
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator

from shardlift.contract.record import Record
from shardlift.contract.regions import Region, covered

ORIGINS_FILE = "origins.json.gz"
MAX_LINE_BYTES = 128 << 20


@functools.lru_cache(maxsize=1 << 16)
def _shared(region: Region) -> Region:
    """Returns one shared instance for all equal regions, to save memory."""
    return region


Name = Annotated[str, AfterValidator(lambda name: sys.intern(name))]
SharedRegion = Annotated[Region, AfterValidator(lambda region: _shared(region))]


class Copy(NamedTuple):
    """One copy that vLLM made, from a region of a checkpoint's tensor to a region of a rank's."""

    source: Name
    source_region: SharedRegion
    target: Name
    target_region: SharedRegion


class RankOrigins(Record):
    """The origins of the tensors in one shard file."""

    format_version: Literal[1] = 1
    file: str
    shapes: dict[Name, tuple[int, ...]]
    """The shapes of the checkpoint's tensors that the rank uses."""
    copies: tuple[Copy, ...]
    computed: tuple[Name, ...] = ()
    """The used tensors that vLLM transformed, rather than only copied."""
    unused: tuple[Name, ...] = ()
    """The checkpoint's other tensors."""


@dataclass(frozen=True)
class Origins:
    ranks: tuple[RankOrigins, ...]

    @classmethod
    def read(cls, path: Path) -> Self:
        with gzip.open(path) as file:
            lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
            return cls(tuple(map(RankOrigins.model_validate_json, lines)))

    def write(self, path: Path) -> None:
        with _writing(path) as file:
            for rank in self.ranks:
                file.write(rank.model_dump_json().encode() + b"\n")

    @functools.cached_property
    def shapes(self) -> Mapping[str, tuple[int, ...]]:
        return {name: shape for rank in self.ranks for name, shape in rank.shapes.items()}

    def unused(self) -> set[str]:
        return {name for rank in self.ranks for name in rank.unused} - self.shapes.keys()

    def elements_kept(self) -> Iterator[tuple[str, int]]:
        """Yields each used tensor's name, and how many of its elements the ranks hold together."""
        regions: dict[str, list[Region]] = defaultdict(list)
        for rank in self.ranks:
            for copy in rank.copies:
                regions[copy.source].append(copy.source_region)
        count = functools.cache(covered)  # most tensors are cut in the same way as others
        return ((name, count(tuple(regions[name]))) for name in self.shapes)


def join_origins(files: Iterable[Path], path: Path) -> None:
    """Concatenates several origins files into `path`, without holding them in memory."""
    with _writing(path) as joined:
        for file in files:
            with gzip.open(file) as lines:
                shutil.copyfileobj(lines, joined)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[gzip.GzipFile]:
    # With no name and no time in its header, the same ranks give the same bytes.
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 6, raw, mtime=0) as file:
        yield file
