"""Arithmetic on strided parts of tensors. It needs only the standard library."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple


class Region(NamedTuple):
    """Elements of a flat array, addressed as torch addresses a view."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def fits(self, elements: int) -> bool:
        """Whether this region is non-empty and lies inside an array of that many elements."""
        if len(self.shape) != len(self.strides) or self.offset < 0:
            return False
        axes = [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] != 1]
        if any(size < 1 or stride < 1 for size, stride in axes):
            return False
        last = self.offset + sum((size - 1) * stride for size, stride in axes)
        return last < elements and math.prod(self.shape) <= elements


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def paired_slices(source: Region, target: Region) -> Iterator[tuple[slice, slice]]:
    """Yields (source, target) slices of flat arrays that copy a region to one of equal shape."""
    axes: list[tuple[int, int, int]] = []
    unordered = zip(source.shape, source.strides, target.strides, strict=True)
    for size, read, write in sorted(unordered, key=lambda axis: axis[2]):
        if size == 1:
            continue
        if axes and (read, write) == (axes[-1][0] * axes[-1][1], axes[-1][0] * axes[-1][2]):
            axes[-1] = (axes[-1][0] * size, *axes[-1][1:])
        else:
            axes.append((size, read, write))
    (count, read, write), *outer = axes or [(1, 1, 1)]
    outer.reverse()
    for index in itertools.product(*(range(size) for size, _, _ in outer)):
        start = source.offset + sum(i * axis[1] for i, axis in zip(index, outer, strict=True))
        end = target.offset + sum(i * axis[2] for i, axis in zip(index, outer, strict=True))
        yield slice(start, start + count * read, read), slice(end, end + count * write, write)


def covered(regions: Iterable[Region]) -> int:
    """Returns the number of distinct elements in the union of the regions."""
    runs = sorted(run for region in _joined(regions) for run in _runs(region))
    total = reached = 0
    for start, stop in runs:
        total += max(0, stop - max(start, reached))
        reached = max(reached, stop)
    return total


def _joined(regions: Iterable[Region]) -> list[Region]:
    """Joins column blocks that lie side by side, which saves a walk over every row."""
    joined: list[Region] = []
    for region in sorted(set(regions), key=lambda r: (r.strides, r.shape[:-1], r.offset)):
        last = joined[-1] if joined else None
        if (
            last is not None
            and last.strides[-1:] == (1,)
            and (last.strides, last.shape[:-1]) == (region.strides, region.shape[:-1])
            and last.offset + last.shape[-1] == region.offset
        ):
            width = last.shape[-1] + region.shape[-1]
            joined[-1] = last._replace(shape=(*last.shape[:-1], width))
        else:
            joined.append(region)
    return joined


def _runs(region: Region) -> Iterator[tuple[int, int]]:
    for part, _ in paired_slices(region, region):
        if part.step == 1:
            yield part.start, part.stop
        else:
            yield from ((at, at + 1) for at in range(part.start, part.stop, part.step or 1))
