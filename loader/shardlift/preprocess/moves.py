"""A move is a strided copy from one file to another. Here it is cut to size, and carried out."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardlift.contract.slicing import Pattern
from shardlift.preprocess.casts import Bits, bits_of, cast

Side = Literal["source", "target"]


class Move(NamedTuple):
    file: int
    """The number of a weight file, or `FROM_VALUES`."""
    source: int
    target: int
    """Both are the first byte, in their files."""
    pattern: Pattern

    def extent(self, side: Side) -> tuple[int, int]:
        """Where its first and its last element begin."""
        first = self.source if side == "source" else self.target
        return first, first + _reach(self.pattern, side)

    @property
    def target_bytes(self) -> int:
        return math.prod(self.pattern.shape) * bits_of(self.pattern.target_dtype).itemsize

    def within(self, side: Side, start: int, end: int) -> Iterator["Move"]:
        """Moves of just those elements that, on one side, begin between `start` and `end`."""
        first, last = self.extent(side)
        if start <= first and last < end:
            yield self
        elif start <= last and first < end:
            shape, strides = self.pattern.shape, _strides(self.pattern, side)
            step, axis = max((step, axis) for axis, step in enumerate(strides) if shape[axis] > 1)
            row = last - first - (shape[axis] - 1) * step

            def rows_before(byte: int) -> int:
                return min(max(-((first - byte) // step), 0), shape[axis])

            touched = range(rows_before(start - row), rows_before(end))
            whole = range(rows_before(start), rows_before(end - row))
            edges = [*range(touched.start, whole.start), *range(whole.stop, touched.stop)]
            if whole:
                yield self._rows(axis, whole.start, len(whole))
            for index in edges if whole else touched:
                yield from self._rows(axis, index, 1).within(side, start, end)

    def carry_out(
        self, source: memoryview, source_start: int, target: memoryview, target_start: int
    ) -> None:
        """Each buffer holds its file from the given byte on."""
        shape, reads, writes, source_dtype, target_dtype = self.pattern
        shape, reads, writes = shape or (1,), reads or (1,), writes or (1,)
        of: Bits = np.ndarray(
            shape, bits_of(source_dtype), source, self.source - source_start, reads
        )
        to: Bits = np.ndarray(
            shape, bits_of(target_dtype), target, self.target - target_start, writes
        )
        to[...] = cast(of, source_dtype, target_dtype)

    def _rows(self, axis: int, first: int, count: int) -> "Move":
        pattern = self.pattern
        return Move(
            self.file,
            self.source + first * pattern.source_strides[axis],
            self.target + first * pattern.target_strides[axis],
            pattern._replace(shape=(*pattern.shape[:axis], count, *pattern.shape[axis + 1 :])),
        )


class Moves:
    """All those of one file, at 40 bytes each: a mixture of experts has a million in a degree."""

    def __init__(self, rows: NDArray[np.int64], patterns: Sequence[Pattern]) -> None:
        """A row is a move's fields, with the number of its pattern."""
        self.rows, self.patterns = rows[np.argsort(rows[:, 2], kind="stable")], patterns
        reaches = np.array([_reach(pattern, "target") for pattern in patterns])
        self._reached = np.maximum.accumulate(self.rows[:, 2] + reaches[self.rows[:, 3]])

    def into(self, start: int, end: int) -> Iterator[Move]:
        """What fills these bytes of the file."""
        first, after = self._reached.searchsorted(start), self.rows[:, 2].searchsorted(end)
        for row in self.rows[first:after]:
            file, source, target, pattern = row.tolist()
            yield from Move(file, source, target, self.patterns[pattern]).within(
                "target", start, end
            )


def _strides(pattern: Pattern, side: Side) -> tuple[int, ...]:
    return pattern.source_strides if side == "source" else pattern.target_strides


def _reach(pattern: Pattern, side: Side) -> int:
    return sum(
        (n - 1) * step for n, step in zip(pattern.shape, _strides(pattern, side), strict=True)
    )
