"""Moves, which are strided copies from a source file to an output: splitting and running them."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shardlift.contract.slicer_protocol import Pattern
from shardlift.preprocess.casts import Bits, bits_of, cast

Side = Literal["source", "target"]


class StridedMove(NamedTuple):
    """One strided copy of elements from a source file to an output file."""

    file: int
    """The index of the source's weight file, or `FROM_VALUES` for values that the slicer wrote."""
    source: int
    target: int
    """`source` and `target` are the byte offsets of the first element, each in its own file."""
    pattern: Pattern

    def extent(self, side: Side) -> tuple[int, int]:
        """Returns the byte offsets at which the first and the last element begin, on one side."""
        first = self.source if side == "source" else self.target
        return first, first + _reach(self.pattern, side)

    @property
    def target_bytes(self) -> int:
        return math.prod(self.pattern.shape) * bits_of(self.pattern.target_dtype).itemsize

    def within(self, side: Side, start: int, end: int) -> Iterator["StridedMove"]:
        """Yields moves for just the elements that, on one side, begin between `start` and `end`."""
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
        """Copies the elements from one buffer to the other, and casts them to the target's dtype.

        `source_start` and `target_start` are the offsets in their files at which the buffers begin.
        """
        shape, reads, writes, source_dtype, target_dtype = self.pattern
        shape, reads, writes = shape or (1,), reads or (1,), writes or (1,)
        of: Bits = np.ndarray(
            shape, bits_of(source_dtype), source, self.source - source_start, reads
        )
        to: Bits = np.ndarray(
            shape, bits_of(target_dtype), target, self.target - target_start, writes
        )
        to[...] = cast(of, source_dtype, target_dtype)

    def _rows(self, axis: int, first: int, count: int) -> "StridedMove":
        pattern = self.pattern
        return StridedMove(
            self.file,
            self.source + first * pattern.source_strides[axis],
            self.target + first * pattern.target_strides[axis],
            pattern._replace(shape=(*pattern.shape[:axis], count, *pattern.shape[axis + 1 :])),
        )


class Moves:
    """All the moves that make one output file.

    They are kept in an array, at 40 bytes each, since a mixture of experts has a million in a
    degree.
    """

    def __init__(self, rows: NDArray[np.int64], patterns: Sequence[Pattern]) -> None:
        """A row is a move's file, source offset and target offset, and an index into `patterns`."""
        self.rows, self.patterns = rows[np.argsort(rows[:, 2], kind="stable")], patterns
        reaches = np.array([_reach(pattern, "target") for pattern in patterns])
        self._reached = np.maximum.accumulate(self.rows[:, 2] + reaches[self.rows[:, 3]])

    def into(self, start: int, end: int) -> Iterator[StridedMove]:
        """Yields the moves that fill the output from byte `start` to `end`, cut to that range."""
        first, after = self._reached.searchsorted(start), self.rows[:, 2].searchsorted(end)
        for row in self.rows[first:after]:
            file, source, target, pattern = row.tolist()
            yield from StridedMove(file, source, target, self.patterns[pattern]).within(
                "target", start, end
            )


def _strides(pattern: Pattern, side: Side) -> tuple[int, ...]:
    return pattern.source_strides if side == "source" else pattern.target_strides


def _reach(pattern: Pattern, side: Side) -> int:
    """Returns the distance in bytes from a pattern's first element to its last."""
    return sum(
        (n - 1) * step for n, step in zip(pattern.shape, _strides(pattern, side), strict=True)
    )
