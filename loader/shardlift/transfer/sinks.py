"""Sinks, the destinations of fetched bytes: memory, a file or nowhere.

The bytes in a sink are unverified until the future of their span succeeds.
"""

import os
import threading
from pathlib import Path

from shardlift.transfer.files import explain_os_error, explained
from shardlift.transfer.memory import back_with_huge_pages
from shardlift.transfer.spans import FileChunk


class Sink:
    """The destination of fetched bytes. This base class discards them."""

    has_memory = False
    """Whether `window` returns the sink's own memory, and leaves the scratch memory untouched."""

    def prepare(self, start: int, end: int) -> None:
        """Prepares for the bytes from `start` to `end`, before they are requested."""

    def window(self, offset: int, scratch: memoryview) -> memoryview:
        """Returns the memory that is to receive `len(scratch)` bytes from `offset` in the file."""
        return scratch

    def arrived(self, chunk: FileChunk) -> None:
        """Called when a chunk's stored bytes have arrived, before they are decompressed."""

    def commit(self, offset: int, data: memoryview) -> None:
        """Stores bytes that have arrived in the memory that `window` returned."""


class MemorySink(Sink):
    """Receives straight into `memory`, whose first byte is at `origin` in the file being read."""

    has_memory = True

    def __init__(self, memory: memoryview, origin: int = 0) -> None:
        self._memory, self._origin = memory, origin

    def window(self, offset: int, scratch: memoryview) -> memoryview:
        start = offset - self._origin
        return self._memory[start : start + len(scratch)]


class FileSink(Sink):
    """Writes to a local file, which errors refer to as `name`.

    It uses `pwrite`, which is faster than mapping a tmpfs file, and which reports a full volume as
    an error instead of SIGBUS.
    """

    def __init__(self, file: Path, name: object) -> None:
        self._name = name
        # The kernel lets one thread write to a file at a time, and the others would spin.
        self._write_lock = threading.Lock()
        with explained(name):
            self._descriptor = os.open(file, os.O_RDWR)

    def prepare(self, start: int, end: int) -> None:
        with explained(self._name):
            with self._write_lock:
                descriptor = os.dup(self._descriptor)  # `close` cannot invalidate a duplicate
            try:
                back_with_huge_pages(descriptor, start, end)
            finally:
                os.close(descriptor)

    def commit(self, offset: int, data: memoryview) -> None:
        with self._write_lock:
            try:
                while data:
                    count = os.pwrite(self._descriptor, data, offset)
                    data, offset = data[count:], offset + count
            except OSError as error:
                raise explain_os_error(error, self._name) from None

    def close(self) -> None:
        with self._write_lock:
            descriptor, self._descriptor = self._descriptor, -1  # so that a late commit fails
            os.close(descriptor)
