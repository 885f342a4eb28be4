"""One loader's access to the node cache's volume.

An I/O error or a timeout is recorded as a problem and never raised, and no method waits forever.

Before it caches a file's chunks, a loader reserves space for them, under the volume's lock. So the
cache stays within its size however many pods write, and a write needs no bookkeeping.
"""

import contextlib
import errno
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from shardlift.container.memory import spare_memory
from shardlift.contract.reports import Problem
from shardlift.loader.node_cache import folders, problems
from shardlift.loader.node_cache.deadline import Deadline, Result, TooSlow
from shardlift.loader.node_cache.eviction import (
    EvictionPlan,
    Occupant,
    plan_eviction,
    reserve_per_file,
)
from shardlift.loader.node_cache.folders import CachedFolder, CacheReservation
from shardlift.loader.node_cache.locks import Lock, Locks
from shardlift.transfer.span_reader import restore
from shardlift.transfer.spans import FileChunk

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
    folder: CachedFolder
    chunk_size: int
    sizes: Mapping[int, int]
    """Each file's stored size, by the file's index in the manifest."""
    reservation: Mapping[int, int] = field(default_factory=dict)
    """How many of each file's leading stored bytes the volume has reserved space for."""


@dataclass
class CacheChunk:
    """One chunk of a file that is being read through the cache."""

    request: CacheRequest
    file: int
    place: FileChunk
    memory: memoryview
    """The buffer that receives the chunk's bytes."""
    lock: Lock | None = None
    """Set while this loader fetches the chunk, if the chunk can be cached."""
    is_written: bool = False
    """Whether the lock's file holds the bytes that arrived last."""

    @property
    def number(self) -> int:
        return self.place.start // self.request.chunk_size

    @property
    def path(self) -> Path:
        return self.request.folder.chunk(self.file, self.number)


class CacheVolume:
    """Reserves space on the cache's volume, and reads and writes chunks there."""

    def __init__(
        self, path: Path, size: int, *, node_disk: Path, buffer_bytes: int, may_evict: bool = True
    ) -> None:
        """`node_disk` is any folder on the disk that the kubelet watches.

        Without `may_evict`, files get space only if they all fit in the cache's free space, and any
        pod that starts may take that space back.
        """
        self._may_evict = may_evict
        self.problem: Problem | None = None
        self._path, self.root = path, path / folders.ROOT_NAME
        self._size, self._node_disk, self._buffer_bytes = size, node_disk, buffer_bytes
        self._deadline, self._locks = Deadline(), Locks()
        self._admitting = threading.Lock()
        self._admitted: set[CacheRequest] = set()
        self._pins = contextlib.ExitStack()
        self._problems: dict[str, Problem] = {}
        self._mode = self._kept_free = 0

    def admit(self, request: CacheRequest) -> None:
        """Reserves space for the request's files, and prevents their eviction until `unpin()`."""
        with self._admitting:
            if request not in self._admitted:
                self._admitted.add(request)
                request.reservation = self._call(request, lambda: self._admit(request)) or {}

    def unpin(self) -> None:
        """Allows the folders of all admitted requests to be evicted. It returns without waiting."""

        def close() -> None:
            with self._admitting:
                pins, self._admitted = self._pins.pop_all(), set()
            with contextlib.suppress(OSError):
                pins.close()

        threading.Thread(target=close, name="node cache", daemon=True).start()

    def read(self, chunk: CacheChunk) -> bool:
        """Fills the chunk's buffer if the volume has it intact, and returns whether it did."""
        size = chunk.place.stored_size
        data = self._call(chunk.request, lambda: self._read(chunk))
        if data is None:
            return False
        if is_whole := len(data) == size:
            chunk.memory[:size] = data
        del data  # many threads may wait to decompress
        if is_whole and restore(chunk.place, chunk.memory):
            return True
        self._call(chunk.request, partial(self._discard, chunk, "a checksum did not match"))
        return False

    def claim(self, chunk: CacheChunk, advancing: Callable[[], bool]) -> bool:
        """Returns whether to fetch the chunk from the store. If not, another pod is fetching it.

        A chunk that can be cached is locked until `keep` or `release`. Other pods wait for that
        lock for as long as `advancing` returns True.
        """
        if chunk.place.stored_end > chunk.request.reservation.get(chunk.file, 0):
            return True

        def is_coming() -> bool:
            chunk.lock = self._take(chunk.path.with_suffix(".lock"), advancing)
            if chunk.lock and os.path.lexists(chunk.path):  # it has arrived since `read`
                chunk.lock.release()
                chunk.lock = None
            return chunk.lock is None

        return not self._call(chunk.request, is_coming)

    def write(self, chunk: CacheChunk) -> None:
        """Writes a chunk that has just arrived to its lock's file, where no other pod reads it."""

        def write(lock: Lock) -> bool:
            if self._free() < chunk.place.stored_size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            lock.write(chunk.memory[: chunk.place.stored_size])
            return True

        if chunk.lock:
            chunk.is_written = bool(self._call(chunk.request, partial(write, chunk.lock)))

    def keep(self, chunk: CacheChunk) -> None:
        """Puts a chunk that has been written and verified in place of its lock."""
        if chunk.lock and chunk.is_written:
            self._call(chunk.request, partial(chunk.lock.become, chunk.path))

    def release(self, chunk: CacheChunk) -> None:
        """Releases the chunk's lock. After a timeout, the lock is left to go stale instead."""
        if chunk.lock and not chunk.lock.file.closed:
            self._call(chunk.request, chunk.lock.release)

    def _call(self, request: CacheRequest, work: Callable[[], Result]) -> Result | None:
        """Returns the result of `work`, or None if it fails, after which no more is cached."""
        try:
            return self._deadline.call(work)
        except TooSlow:
            self._note(problems.too_slow())
        except OSError as error:
            # A start may evict the folder that is being prefetched, which is no problem.
            if self._may_evict or error.errno != errno.ENOENT:
                self._note(problems.refused(error))
        request.reservation = {}
        return None

    def _note(self, problem: Problem) -> None:
        if self._problems.setdefault(problem.reason, problem) is problem:
            self.problem = problem
            log.warning("%s", problem.message)

    @cached_property
    def _spare_memory(self) -> int:
        """The memory that a tmpfs may take. It is measured once, before the buffer fills."""
        return spare_memory() - self._buffer_bytes - _OWN_MEMORY_BYTES

    def _free(self) -> int:
        return shutil.disk_usage(self._path).free - self._kept_free

    def _take(self, path: Path, advancing: Callable[[], bool]) -> Lock | None:
        return self._locks.take(path, self._mode, lambda: advancing() and not self._deadline.missed)

    def _admit(self, request: CacheRequest) -> Mapping[int, int]:
        """Prepares the volume, and returns the bytes that it reserves for each of the files."""
        self._mode, self._kept_free = folders.sharing_mode(self._path), _KEPT_FREE_BYTES
        if self._path.stat().st_dev == self._node_disk.stat().st_dev:
            self._kept_free = int(shutil.disk_usage(self._path).total * _KEPT_FREE_OF_NODE)
        # What is written to a tmpfs stays charged to the writer, which could be OOM-killed for it.
        most = min(sum(sum(each.sizes.values()) for each in self._admitted), self._size)
        if most > self._spare_memory and _is_in_memory(self._path):
            self._note(problems.in_memory(most - self._spare_memory))
            return {}
        folders.make_folder(self.root, self._mode)
        while not (lock := self._take(self.root / folders.LOCK_NAME, lambda: True)):
            self._deadline.extend()
            time.sleep(_LOCK_POLL_SECONDS)
        try:
            return self._reserve(request)
        finally:
            lock.release()

    def _reserve(self, request: CacheRequest) -> Mapping[int, int]:
        """Evicts what must go, and records the reservation. It needs the volume's lock."""
        folder = request.folder
        hold = folder.pin if self._may_evict else folder.mark_prefetch
        self._pins.enter_context(hold(self._mode))
        held = record.files if (record := folder.reservation()) else {}
        wanted = sum(max(size - held.get(file, 0), 0) for file, size in request.sizes.items())
        surveys = (each.survey() for each in folders.cached_folders(self.root))
        occupants = [replace(o, pinned=o.pinned or o.name == folder.path.name) for o in surveys]
        plan = self._plan_eviction(occupants, wanted)
        in_use = {each.name for each in occupants if each.reservation}
        if not self._may_evict and (plan.shortfall or not in_use.isdisjoint(plan.evicted)):
            return held
        for evicted in (CachedFolder(self.root / name) for name in plan.evicted):
            origin = evicted.reservation()
            log.info("evicting %s from the node cache", origin.uri if origin else evicted.path.name)
            evicted.delete(self._deadline.extend)
        files = reserve_per_file(held, request.sizes, plan.shortfall)
        reservation = CacheReservation(uri=request.uri, chunk_size=request.chunk_size, files=files)
        if reservation != record:
            folder.record(reservation, self._mode)
        if any(files[file] < size for file, size in request.sizes.items()):
            self._note(problems.cache_full(request.uri, plan))
        return files

    def _plan_eviction(self, occupants: Sequence[Occupant], wanted: int) -> EvictionPlan:
        """Plans the eviction, allowing for folders that hold less than was reserved for them.

        Measuring a folder is slow, so only those that are to be deleted are measured.
        """
        by_name, free = {each.name: each for each in occupants}, self._free()
        measured: set[str] = set()
        while True:
            plan = plan_eviction(list(by_name.values()), wanted, size=self._size, free=free)
            if not self._may_evict or measured.issuperset(plan.evicted):
                return plan
            for name in set(plan.evicted) - measured:
                self._deadline.extend()
                each, written = by_name[name], CachedFolder(self.root / name).written_bytes()
                abandoned = max((each.reservation or 0) - each.unwritten - written, 0)
                by_name[name] = replace(each, abandoned=abandoned)
                measured.add(name)

    def _read(self, chunk: CacheChunk) -> bytes | None:
        """Returns the chunk's unverified bytes, or None if the volume cannot give them."""
        try:
            with open(os.open(chunk.path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as source:
                return source.read(chunk.place.stored_size)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            self._discard(chunk, None if error.errno == errno.EACCES else error.strerror)
            return None

    def _discard(self, chunk: CacheChunk, damage: str | None) -> None:
        """Deletes an unusable chunk, so that it is fetched again, and notes any damage."""
        if damage:
            self._note(problems.damaged(chunk.request.uri, damage))
        if chunk.request.reservation:
            chunk.path.unlink(missing_ok=True)


def _is_in_memory(path: Path) -> bool:
    device = path.stat().st_dev
    numbers = f"{os.major(device)}:{os.minor(device)}".encode()
    return any(
        mount.split()[2] == numbers and mount.partition(b" - ")[2].startswith(b"tmpfs ")
        for mount in Path("/proc/self/mountinfo").read_bytes().splitlines()
    )
