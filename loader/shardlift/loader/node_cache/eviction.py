"""Decides which folders to evict from the node cache, and how much space each file gets. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Occupant:
    """A cached folder's size and last use, for choosing what to evict."""

    name: str
    reservation: int | None
    """The bytes that are reserved for the folder. None if it is damaged or half evicted."""
    last_used: float
    pinned: bool = False
    """Whether a pod is loading the folder, which then cannot be evicted."""
    unwritten: int = 0
    """The bytes that are reserved for a loading pod, but that the disk still counts as free."""
    abandoned: int = 0
    """The bytes that are reserved, but that no pod has written or is about to write."""


@dataclass(frozen=True)
class EvictionPlan:
    """The folders to evict, and how much space is still missing after that."""

    evicted: tuple[str, ...]
    over_size: int
    """The bytes by which the wanted space still exceeds the cache's size limit."""
    over_disk: int
    """The bytes by which the wanted space still exceeds the disk's free space."""

    @property
    def shortfall(self) -> int:
        return max(self.over_size, self.over_disk, 0)


def plan_eviction(
    occupants: Sequence[Occupant], wanted: int, *, size: int, free: int
) -> EvictionPlan:
    """Chooses unpinned folders to evict, least recently used first, until `wanted` bytes fit.

    A folder without a reservation is always evicted, since its size is unknown.
    """
    over_size = wanted + sum(each.reservation or 0 for each in occupants) - size
    over_disk = wanted + sum(each.unwritten for each in occupants) - free
    evicted = []
    for each in sorted(occupants, key=lambda each: each.last_used):
        if not each.pinned and (each.reservation is None or max(over_size, over_disk) > 0):
            evicted.append(each.name)
            over_size -= each.reservation or 0
            over_disk -= (each.reservation or 0) - each.abandoned
    return EvictionPlan(tuple(evicted), over_size, over_disk)


def reserve_per_file(
    held: Mapping[int, int], sizes: Mapping[int, int], shortfall: int
) -> dict[int, int]:
    """Returns the bytes to reserve for each file, given the bytes `held` for each already.

    The shortfall is taken from the last files, and no file gets less than it holds.
    """
    reservation = dict(held)
    for file in reversed(list(sizes)):
        cut = min(shortfall, max(sizes[file] - held.get(file, 0), 0))
        reservation[file], shortfall = sizes[file] - cut, shortfall - cut
    return reservation
