"""Slots: the memory-mapped files that make up the feed's buffer."""

import mmap
import os
from collections.abc import Callable
from pathlib import Path

from shardlift.transfer.files import explained
from shardlift.transfer.memory import back_with_huge_pages
from shardlift.transfer.sinks import MemorySink

SLOT_PREFIX = "slot-"


class Slot:
    """A file of the buffer, mapped so that bytes are received straight into it."""

    def __init__(self, folder: Path) -> None:
        # The name is random, since a reader may be about to open a slot of an earlier loader.
        self.file = folder / f"{SLOT_PREFIX}{os.urandom(8).hex()}"
        self.memory = memoryview(b"")

    def reserve(self, size: int) -> memoryview:
        if size > len(self.memory):
            with explained(self.file.parent), self.file.open("w+b", buffering=0) as file:
                back_with_huge_pages(file.fileno(), 0, size)
                # The pages are allocated first, since touching a mapping on a full volume kills the
                # process.
                os.posix_fallocate(file.fileno(), 0, size)
                flags = mmap.MAP_SHARED | mmap.MAP_POPULATE
                self.memory = memoryview(mmap.mmap(file.fileno(), size, flags))
        return self.memory

    def delete(self) -> None:
        self.memory = memoryview(b"")
        self.file.unlink(missing_ok=True)


class SlotSink(MemorySink):
    """Receives a span into a slot.

    The slot is taken only when the request is made, so that few slots exist if the reader is fast.
    """

    def __init__(self, take_slot: Callable[[], Slot]) -> None:
        super().__init__(memoryview(b""))
        self._take_slot = take_slot
        self.slot: Slot | None = None

    def prepare(self, start: int, end: int) -> None:
        self.slot = self._take_slot()
        self._memory, self._origin = self.slot.reserve(end - start), start
