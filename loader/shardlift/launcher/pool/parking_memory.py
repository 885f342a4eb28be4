"""Computes the memory that a sleep and a wake need, from the workers' measurements. No I/O."""

from collections.abc import Iterable, Sequence

from shardlift.contract.engine_control import WorkerMemory


def sleep_bytes(workers: Iterable[WorkerMemory], has_slept: bool) -> int:
    """Returns the host memory that a sleep adds to the container's use.

    PyTorch reuses a cached block only for a request of the same rounded size. So its cache is
    subtracted only if an earlier sleep has filled it.
    """
    return sum(max(w.backup_bytes - (w.cached_host_bytes if has_slept else 0), 0) for w in workers)


def freed_bytes(awake: Sequence[WorkerMemory], asleep: Sequence[WorkerMemory]) -> list[int]:
    """Returns, for each worker, the GPU memory that its sleep freed and its wake will need."""
    pairs = zip(awake, asleep, strict=False)
    return [after.free_device_bytes - before.free_device_bytes for before, after in pairs]


def can_wake(workers: Sequence[WorkerMemory], needed: Sequence[int]) -> bool:
    pairs = zip(workers, needed, strict=False)
    return all(size <= worker.free_device_bytes for worker, size in pairs)
