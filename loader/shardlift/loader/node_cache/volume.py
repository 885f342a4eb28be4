"""One loader's access to the node cache's volume.

An I/O error or a timeout is recorded as a problem and never raised, and no method waits forever.

Before it caches a file's chunks, a loader reserves space for them, under the volume's lock. So the
cache stays within its size however many pods write, and a write needs no bookkeeping.
"""

import contextlib
import enum
import errno
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path

import xxhash

from shardlift.container.memory import spare_memory
from shardlift.contract.reports import Problem
from shardlift.loader.node_cache import folders, problems
from shardlift.loader.node_cache.deadline import Deadline, TooSlow, leave_running
from shardlift.loader.node_cache.eviction import EvictionPlan, plan_eviction, reserve_per_file
from shardlift.loader.node_cache.folders import CachedFolder, CacheReservation
from shardlift.loader.node_cache.locks import Lock, Locks

_PIECE_BYTES = 1 << 20
_LOCK_POLL_SECONDS = 0.02
_OWN_MEMORY_BYTES = 128 << 20
_KEPT_FREE_BYTES = 64 << 20
_KEPT_FREE_OF_NODE = 1 / 6
"""The share of the node's own disk to leave free. By default a kubelet evicts pods below 15%."""

log = logging.getLogger(__name__)


@dataclass(eq=False)
class CacheRequest:
    """Files of one manifest that are read together."""

    uri: str
    key: str
    chunk_size: int
    sizes: Mapping[int, int]
    """Each file's size, by the file's index in the manifest."""
    reservation: Mapping[int, int] = field(default_factory=dict)
    """How many of each file's leading bytes the volume has reserved space for."""


@dataclass(frozen=True)
class CacheChunk:
    """One chunk of a file that is being read through the cache."""

    request: CacheRequest
    file: int
    start: int
    checksum: str
    memory: memoryview
    """The buffer that receives the chunk's bytes."""

    @property
    def end(self) -> int:
        return self.start + len(self.memory)


class Found(enum.Enum):
    """The result of looking for a chunk on the volume."""

    VERIFIED = enum.auto()
    """The chunk was read into its buffer, and matches its checksum."""
    COMING = enum.auto()
    """Another pod is fetching the chunk."""
    NOTHING = enum.auto()
    """The volume does not have the chunk, and cannot cache it."""


class CacheVolume:
    """Reserves space on the cache's volume, and reads and writes chunks there."""

    def __init__(self, path: Path, size: int, *, node_disk: Path, buffer_bytes: int) -> None:
        """`node_disk` is any folder on the disk that the kubelet watches."""
        self.problem: Problem | None = None
        self._path, self._root = path, path / folders.ROOT_NAME
        self._size, self._node_disk, self._buffer_bytes = size, node_disk, buffer_bytes
        self._deadline, self._locks = Deadline(), Locks()
        self._admitting, self._noting = threading.Lock(), threading.Lock()
        self._admitted: set[CacheRequest] = set()
        self._pins: list[FileIO] = []
        self._reported: set[str] = set()
        self._mode = self._kept_free = 0
        self._spare_memory: int | None = None

    def admit(self, request: CacheRequest) -> None:
        """Reserves space for the request's files, and prevents their eviction until `unpin()`."""
        with self._admitting:
            if request in self._admitted:
                return
            self._admitted.add(request)
            request.reservation = {}
            with self._tolerating(request):
                self._deadline.call(self._inspect)
                if lacking := self._memory_lacking():
                    self._note(problems.in_memory(lacking))
                else:
                    self._reserve(request)

    def unpin(self) -> None:
        """Allows the folders of all admitted requests to be evicted. It returns without waiting."""

        def close() -> None:
            with self._admitting:
                pins, self._pins, self._admitted = self._pins, [], set()
            for pin in pins:
                with contextlib.suppress(OSError):
                    pin.close()

        leave_running(close)

    def look(self, chunk: CacheChunk, advancing: Callable[[], bool]) -> Found | Lock:
        """Fills the chunk's buffer if the volume has the chunk.

        If a `Lock` is returned, the caller must fetch the chunk and then release the lock.
        """
        with self._tolerating(chunk.request):
            return self._deadline.call(lambda: self._look(chunk, advancing))
        return Found.NOTHING

    def keep(self, chunk: CacheChunk, lock: Lock) -> None:
        """Writes a fetched chunk to the volume, in place of its lock."""

        def write() -> None:
            if self._free() < len(chunk.memory):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            lock.become(self._file(chunk), chunk.memory)

        with self._tolerating(chunk.request):
            self._deadline.call(write)

    def release(self, lock: Lock) -> None:
        if not lock.released:
            try:
                self._deadline.call(lock.release)
            except TooSlow:
                self._note(problems.too_slow())
                leave_running(lock.release)

    @contextlib.contextmanager
    def _tolerating(self, request: CacheRequest) -> Iterator[None]:
        """Records a timeout or an I/O error as a problem. An error ends the request's caching."""
        try:
            yield
        except TooSlow:
            self._note(problems.too_slow())
        except OSError as error:
            request.reservation = {}
            self._note(problems.refused(error))

    def _note(self, problem: Problem) -> None:
        with self._noting:
            if problem.reason not in self._reported:
                self._reported.add(problem.reason)
                self.problem = problem
                log.warning("%s", problem.message)

    def _inspect(self) -> None:
        self._mode, self._kept_free = folders.sharing_mode(self._path), _KEPT_FREE_BYTES
        if self._path.stat().st_dev == self._node_disk.stat().st_dev:
            self._kept_free = int(shutil.disk_usage(self._path).total * _KEPT_FREE_OF_NODE)
        if self._spare_memory is None and _is_in_memory(self._path):
            self._spare_memory = spare_memory() - self._buffer_bytes - _OWN_MEMORY_BYTES
        folders.make_folder(self._root, self._mode)

    def _memory_lacking(self) -> int:
        """Returns how many bytes of memory the loader lacks to cache the admitted files on a tmpfs.

        What is written to a tmpfs stays charged to the writer, which could be OOM-killed for it.
        """
        if self._spare_memory is None:
            return 0
        most = min(sum(sum(each.sizes.values()) for each in self._admitted), self._size)
        return max(most - self._spare_memory, 0)

    def _free(self) -> int:
        return shutil.disk_usage(self._path).free - self._kept_free

    def _take(self, path: Path, advancing: Callable[[], bool]) -> Lock | None:
        mode = folders.file_mode(self._mode)
        return self._locks.take(path, mode, lambda: advancing() and not self._deadline.missed)

    def _reserve(self, request: CacheRequest) -> None:
        call, folder = self._deadline.call, CachedFolder(self._root / request.key)
        while not (lock := call(lambda: self._take(self._root / folders.LOCK_NAME, lambda: True))):
            time.sleep(_LOCK_POLL_SECONDS)
        try:
            held = record.files if (record := call(folder.reservation)) else {}
            plan = call(lambda: self._plan(request, held))
            for name in plan.evicted:
                self._evict(CachedFolder(self._root / name))
            files = reserve_per_file(held, request.sizes, plan.shortfall)
            reservation = CacheReservation(
                uri=request.uri, chunk_size=request.chunk_size, files=files
            )
            self._pins.append(call(lambda: folder.pin(self._mode)))
            if reservation != record:
                call(lambda: folder.record(reservation, self._mode))
            request.reservation = files
        finally:
            self.release(lock)
        if any(files[file] < size for file, size in request.sizes.items()):
            self._note(problems.cache_full(request.uri, plan))

    def _plan(self, request: CacheRequest, held: Mapping[int, int]) -> EvictionPlan:
        occupants = [
            folder.survey(own=folder.path.name == request.key)
            for folder in folders.cached_folders(self._root)
        ]
        wanted = sum(max(size - held.get(file, 0), 0) for file, size in request.sizes.items())
        return plan_eviction(occupants, wanted, size=self._size, free=self._free())

    def _evict(self, folder: CachedFolder) -> None:
        reservation = self._deadline.call(folder.reservation)
        log.info(
            "evicting %s from the node cache", reservation.uri if reservation else folder.path.name
        )
        while self._deadline.call(folder.delete_some):
            pass

    def _file(self, chunk: CacheChunk) -> Path:
        folder = CachedFolder(self._root / chunk.request.key)
        return folder.chunk(chunk.file, chunk.start // chunk.request.chunk_size)

    def _look(self, chunk: CacheChunk, advancing: Callable[[], bool]) -> Found | Lock:
        file, is_reserved = (
            self._file(chunk),
            chunk.end <= chunk.request.reservation.get(chunk.file, 0),
        )
        try:
            if self._read(file, chunk):
                return Found.VERIFIED
            self._note(problems.damaged(chunk.request.uri, "a checksum did not match"))
            if is_reserved:
                file.unlink(missing_ok=True)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            if error.errno != errno.EACCES:
                self._note(problems.damaged(chunk.request.uri, error.strerror))
            if is_reserved:
                file.unlink(missing_ok=True)
        if not is_reserved:
            return Found.NOTHING
        lock = self._take(file.with_suffix(".lock"), advancing)
        if lock and os.path.lexists(file):  # the chunk arrived after the read above
            lock.release()
            return Found.COMING
        return lock or Found.COMING

    def _read(self, file: Path, chunk: CacheChunk) -> bool:
        with FileIO(os.open(file, os.O_RDONLY | os.O_NOFOLLOW)) as source:
            left, digest = chunk.memory, xxhash.xxh3_64()
            scratch = memoryview(bytearray(min(_PIECE_BYTES, len(left))))
            os.posix_fadvise(source.fileno(), 0, len(left), os.POSIX_FADV_WILLNEED)
            while left and (count := source.readinto(scratch[: len(left)])):
                digest.update(scratch[:count])
                self._deadline.copy(scratch[:count], left[:count])
                left = left[count:]
        return not left and digest.hexdigest() == chunk.checksum


def _is_in_memory(path: Path) -> bool:
    device = path.stat().st_dev
    numbers = f"{os.major(device)}:{os.minor(device)}".encode()
    return any(
        mount.split()[2] == numbers and mount.partition(b" - ")[2].startswith(b"tmpfs ")
        for mount in Path("/proc/self/mountinfo").read_bytes().splitlines()
    )
