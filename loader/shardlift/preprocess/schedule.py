"""Decides the order in which upload parts are made, and which source chunks stay in memory.

A part of a file is made from a few chunks of the source, and the same part of every rank needs much
the same chunks. So the ranks advance together, and a chunk is kept until its last use. Where source
files must be hashed, chunks are read in the source's order instead, and each part is made as soon
as its last chunk has arrived. If too many chunks are held, the one that is needed latest is
dropped, and read again later.
"""

from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from shardlift.sources.chunk_reader import SourceChunk

Part = TypeVar("Part")


class Step(NamedTuple, Generic[Part]):
    """One part to make, and the chunks of the source that it needs."""

    part: Part | None
    """None where the chunks are read only for their file's hash."""
    chunks: Sequence[SourceChunk]


def order_steps(steps: Sequence[Step[Part]], unhashed: Sequence[SourceChunk]) -> list[Step[Part]]:
    """Returns the steps in the order to run them, with a step added for each chunk to hash.

    `unhashed`, and the chunks of each step, must be sorted.
    """
    if not unhashed:
        return list(steps)
    hashing = [Step[Part](None, (chunk,)) for chunk in unhashed]
    return sorted([*hashing, *steps], key=lambda step: tuple(step.chunks[-1:]))


def keep_after(uses: Sequence[Hashable], capacity: int) -> bytearray:
    """Returns, for each use of a chunk, whether the chunk stays in memory until its next use.

    At most `capacity` chunks are held. No other choice would read fewer chunks again.
    """
    following, seen = [0] * len(uses), dict[Hashable, int]()
    for index in reversed(range(len(uses))):
        following[index], seen[uses[index]] = seen.get(uses[index], 0), index
    # `held` maps the index of each held chunk's next use to the index of its last use.
    keep, held = bytearray(len(uses)), dict[int, int]()
    for index, next_use in enumerate(following):
        held.pop(index, None)
        if next_use:
            held[next_use], keep[index] = index, True
        if len(held) > capacity:
            keep[held.pop(max(held))] = False
    return keep
