"""File locks between pods, which do not stay locked when their holder dies or stalls.

A lock is a file with `flock` on it, so the kernel frees it when its holder dies. A holder that is
alive but makes no progress stops renewing the file's modification time, and the next pod that asks
for the lock breaks it.
"""

import contextlib
import fcntl
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

STALE_SECONDS = 5.0


def open_shared(path: Path, folder_mode: int) -> FileIO:
    """Opens or creates a file for all who may use a folder of that mode, whatever the umask is."""
    mode = folder_mode & 0o666
    file = FileIO(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, mode), "r+")
    with contextlib.suppress(PermissionError):  # another user made it
        os.fchmod(file.fileno(), mode)
    return file


def try_flock(file: FileIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@dataclass(frozen=True)
class Lock:
    """A lock that this loader holds."""

    path: Path
    file: FileIO
    advancing: Callable[[], bool]
    """Tells whether the holder is making progress. The lock is renewed only if so."""

    def write(self, data: memoryview) -> None:
        """Replaces the lock file's content with `data`."""
        self.file.seek(0)
        self.file.truncate()
        while data:
            data = data[self.file.write(data) :]
        # Dirty pages count against the container's memory limit.
        os.fdatasync(self.file.fileno())

    def become(self, path: Path) -> None:
        """Renames the lock file to `path`, and releases the lock.

        A waiting pod therefore always finds either the lock or what was written to it.
        """
        if _is_named(self.file, self.path):
            self.path.rename(path)
        self.file.close()

    def release(self) -> None:
        with contextlib.suppress(OSError), contextlib.closing(self.file):
            if not self.file.closed and _is_named(self.file, self.path):
                self.path.unlink()


class Locks:
    """The locks that one loader holds. A thread renews them while there are any."""

    def __init__(self) -> None:
        self._held: list[Lock] = []
        self._mutex = threading.Lock()

    def take(self, path: Path, mode: int, advancing: Callable[[], bool]) -> Lock | None:
        """Takes the lock at `path`, or returns None at once if the caller should try again."""
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(open_shared(path, mode))
            taken = try_flock(file, fcntl.LOCK_EX)
            if not _is_named(file, path):
                return None
            if not taken:
                if abs(time.time() - os.fstat(file.fileno()).st_mtime) > STALE_SECONDS:
                    path.unlink(missing_ok=True)
                return None
            os.utime(file.fileno())
            stack.pop_all()
        lock = Lock(path, file, advancing)
        with self._mutex:
            if not self._held:
                threading.Thread(target=self._renew, name="node cache", daemon=True).start()
            self._held.append(lock)
        return lock

    def _renew(self) -> None:
        while True:
            time.sleep(STALE_SECONDS / 5)
            with self._mutex:
                self._held = [lock for lock in self._held if not lock.file.closed]
                if not (held := self._held.copy()):
                    return
            for lock in held:
                if lock.advancing():
                    with contextlib.suppress(OSError):  # it has just been released
                        os.utime(lock.path)


def _is_named(file: FileIO, path: Path) -> bool:
    """Returns whether `path` still names the open file.

    It does not once the lock has been released, broken or turned into data.
    """
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
