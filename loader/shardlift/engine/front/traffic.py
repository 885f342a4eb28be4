"""What the launcher and vLLM's API processes know in common."""

import fcntl
import os
from pathlib import Path


class Traffic:
    """A process that has requests holds a shared lock, which also ends if that process dies."""

    def __init__(self, folder: Path) -> None:
        self._marker = folder / "draining"
        self._lock = os.open(folder / "requests", os.O_RDWR | os.O_CREAT, 0o600)
        self._requests = 0

    def begin_draining(self) -> None:
        self._marker.touch()

    def is_draining(self) -> bool:
        return self._marker.exists()

    def is_idle(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        return True

    def enter(self) -> None:
        self._requests += 1
        if self._requests == 1:
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def leave(self) -> None:
        self._requests -= 1
        if self._requests == 0:
            fcntl.flock(self._lock, fcntl.LOCK_UN)
