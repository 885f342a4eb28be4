"""The layout of the node cache on its volume. It is a stored format: a change needs a new version.

    shardlift-chunks-v1/
      lock                  held while a pod reserves space
      KEY/                  one degree or copy of an artifact; the unit of eviction
        room.json           the folder's origin, and the bytes reserved for each of its files
        pin                 locked by the pods that load the folder; its mtime is the last use
        prefetch            locked by the pods that fetch the folder ahead of need
        FILE-CHUNK          a stored chunk: FILE counts in the manifest, and CHUNK in that file
        FILE-CHUNK.lock     held by the pod that is fetching that chunk

Nothing here is trusted: a chunk is used only if it matches the manifest that the store gave.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass
from io import FileIO
from pathlib import Path

from pydantic import NonNegativeInt, ValidationError

from shardlift.artifact.manifest import FileList
from shardlift.contract.record import Record
from shardlift.loader.node_cache.eviction import Occupant
from shardlift.loader.node_cache.locks import open_shared, try_flock

ROOT_NAME = "shardlift-chunks-v1"
LOCK_NAME = "lock"
_RESERVATION_NAME, _PIN_NAME, _PREFETCH_NAME = "room.json", "pin", "prefetch"
_KEY, _CHUNK_NAME = re.compile(r"[0-9a-f]{32}"), re.compile(r"[0-9]+-[0-9]+")
_MAX_RECORD_BYTES = 1 << 20


class CacheReservation(Record):
    """The space that is reserved for one cached folder, as stored in room.json."""

    uri: str
    chunk_size: NonNegativeInt
    files: dict[int, NonNegativeInt]
    """How many of each file's leading bytes may be cached, by the file's index in the manifest."""


def folder_key(uri: str, manifest: FileList) -> str:
    """Returns the name of the cache's folder for this manifest.

    The name covers the URI because checksums can be forged: artifacts in different places must
    never share chunks.
    """
    files = [(e.path, e.size, e.checksums, *(e.stored_sizes or ())) for e in manifest.files]
    return hashlib.sha256(json.dumps([uri, manifest.chunk_size, files]).encode()).hexdigest()[:32]


def sharing_mode(volume: Path) -> int:
    """Returns the mode for new folders: whoever may write to the volume may add and evict."""
    return stat.S_IMODE(volume.stat().st_mode) & ~stat.S_ISVTX | stat.S_IRWXU


def make_folder(path: Path, mode: int) -> None:
    with contextlib.suppress(FileExistsError):
        path.mkdir()
        path.chmod(mode)


def cached_folders(root: Path) -> list["CachedFolder"]:
    with os.scandir(root) as entries:
        return [
            CachedFolder(root / entry.name)
            for entry in entries
            if _KEY.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False)
        ]


@dataclass(frozen=True)
class CachedFolder:
    """The cache's folder for one degree or copy.

    Everything in it but the chunks changes only under the volume's lock.
    """

    path: Path

    def chunk(self, file: int, index: int) -> Path:
        return self.path / f"{file}-{index}"

    def reservation(self) -> CacheReservation | None:
        """Returns the folder's reservation, or None if that is missing or unreadable."""
        try:
            with (self.path / _RESERVATION_NAME).open("rb") as record:
                return CacheReservation.model_validate_json(record.read(_MAX_RECORD_BYTES))
        except (OSError, ValidationError):
            return None

    def record(self, reservation: CacheReservation, mode: int) -> None:
        """Replaces the folder's reservation, atomically."""
        staging = self.path / f"{_RESERVATION_NAME}.partial"
        with open_shared(staging, mode) as file:
            file.truncate(0)
            file.write(reservation.model_dump_json().encode())
        staging.rename(self.path / _RESERVATION_NAME)

    def pin(self, mode: int) -> FileIO:
        """Creates the folder, and prevents its eviction while the returned file is open."""
        make_folder(self.path, mode)
        file = open_shared(self.path / _PIN_NAME, mode)
        try_flock(file, fcntl.LOCK_SH)
        os.utime(file.fileno())
        return file

    def mark_prefetch(self, mode: int) -> FileIO:
        """Creates the folder, and marks it as being written while the returned file is open.

        Unlike a pin, the mark neither prevents the folder's eviction nor counts as a use.
        """
        make_folder(self.path, mode)
        file = open_shared(self.path / _PREFETCH_NAME, mode)
        try_flock(file, fcntl.LOCK_SH)
        return file

    def survey(self) -> Occupant:
        """Returns the folder's size and use."""
        pinned, last_used = False, 0.0
        with contextlib.suppress(OSError), FileIO(self.path / _PIN_NAME, "r+") as pin:
            last_used = os.fstat(pin.fileno()).st_mtime
            pinned = not try_flock(pin, fcntl.LOCK_EX)
        if (reservation := self.reservation()) is None:
            return Occupant(self.path.name, None, last_used, pinned)
        reserved, unwritten = sum(reservation.files.values()), 0
        if pinned or self._is_being_prefetched():
            unwritten = max(reserved - self.written_bytes(), 0)
        return Occupant(self.path.name, reserved, last_used, pinned, unwritten)

    def _is_being_prefetched(self) -> bool:
        with contextlib.suppress(OSError), FileIO(self.path / _PREFETCH_NAME, "r+") as mark:
            return not try_flock(mark, fcntl.LOCK_EX)
        return False

    def written_bytes(self) -> int:
        written = 0
        for name in filter(_CHUNK_NAME.fullmatch, os.listdir(self.path)):
            with contextlib.suppress(FileNotFoundError):  # a pod has just found it damaged
                written += (self.path / name).lstat().st_size
        return written

    def delete(self, on_progress: Callable[[], None]) -> None:
        """Deletes the folder, and calls `on_progress` before each of its chunks."""
        # The reservation goes first, so that the next pod finishes a deletion that is interrupted.
        (self.path / _RESERVATION_NAME).unlink(missing_ok=True)
        # Under another name, the folder gets no more chunks from a pod that is prefetching it.
        doomed = self.path.rename(self.path.with_name(os.urandom(16).hex()))
        for file in doomed.iterdir():
            on_progress()
            file.unlink(missing_ok=True)
        doomed.rmdir()
