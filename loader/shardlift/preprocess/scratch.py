"""The preprocess Job's working folder, and the limit on how much of it a run may fill."""

import threading
from pathlib import Path

from shardlift.contract.reports import SCRATCH_NEEDED
from shardlift.errors import ShardliftError
from shardlift.transfer.progress import format_size


class Scratch:
    """An initially empty folder that the slicer also sees. Only tensors count against `limit`."""

    def __init__(self, folder: Path, limit: int | None = None) -> None:
        self.folder, self._limit, self._used = folder, limit, 0
        self._lock = threading.Lock()

    def reserve(self, size: int, purpose: str) -> None:
        """Counts `size` more bytes as used, and raises an error if that exceeds the limit."""
        with self._lock:
            self._used += size
            if self._limit is not None and self._used > self._limit:
                raise ShardliftError(
                    f"More than {format_size(self._limit)} of scratch is needed for {purpose}. "
                    "Give the Job more (preprocess.scratch).",
                    SCRATCH_NEEDED,
                )
