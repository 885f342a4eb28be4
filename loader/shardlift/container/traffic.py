"""The state of an engine's traffic, which the launcher and vLLM's API processes share in files."""

import fcntl
import os
from pathlib import Path


class TrafficState:
    """Tells whether an engine has requests in flight, is draining, or declines new requests.

    A process that has requests holds a shared file lock, which is also released if the process
    dies. Draining and declining are each a marker file.
    """

    def __init__(self, folder: Path) -> None:
        self._marker = folder / "draining"
        self._declining = folder / "away"
        self._lock = os.open(folder / "requests", os.O_RDWR | os.O_CREAT, 0o600)
        self._requests = 0

    def begin_draining(self) -> None:
        self._marker.touch()

    def is_draining(self) -> bool:
        return self._marker.exists()

    def start_declining(self) -> None:
        """Makes the engine decline new requests.

        A request is counted before it checks for this marker. So an engine that is seen to be idle
        after this call stays idle.
        """
        self._declining.touch()

    def stop_declining(self) -> None:
        self._declining.unlink(missing_ok=True)

    def is_declining(self) -> bool:
        return self._declining.exists()

    def last_request_at(self) -> float:
        """Returns the Unix time at which an API process last finished all its requests."""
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
        """Counts one request as in flight until `leave()` is called."""
        self._requests += 1
        if self._requests == 1:
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def leave(self) -> None:
        self._requests -= 1
        if self._requests == 0:
            os.utime(self._lock)
            fcntl.flock(self._lock, fcntl.LOCK_UN)
