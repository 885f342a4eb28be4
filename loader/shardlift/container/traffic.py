"""What the launcher and vLLM's API processes know in common."""

import fcntl
import os
from pathlib import Path


class Traffic:
    """A process that has requests holds a shared lock, which also ends if that process dies."""

    def __init__(self, folder: Path) -> None:
        self._marker = folder / "draining"
        self._away = folder / "away"
        self._lock = os.open(folder / "requests", os.O_RDWR | os.O_CREAT, 0o600)
        self._requests = 0

    def begin_draining(self) -> None:
        self._marker.touch()

    def is_draining(self) -> bool:
        return self._marker.exists()

    def turn_away(self) -> None:
        """A request is counted before it looks for this. So once idle, the engine stays idle."""
        self._away.touch()

    def welcome(self) -> None:
        self._away.unlink(missing_ok=True)

    def is_away(self) -> bool:
        return self._away.exists()

    def last_request_at(self) -> float:
        return os.fstat(self._lock).st_mtime

    def close(self) -> None:
        os.close(self._lock)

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
            os.utime(self._lock)
            fcntl.flock(self._lock, fcntl.LOCK_UN)
