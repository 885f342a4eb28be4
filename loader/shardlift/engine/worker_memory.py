"""Measures, in each of vLLM's workers, the memory that a sleep and a wake would take.

Private vLLM names, tried on 0.33.0 and 0.36.0: `WorkerBase`, `get_mem_allocator_instance`, and
the `handle`, `tag` and `is_asleep` of each entry in that allocator's `pointer_to_data`.
"""

from collections.abc import Iterable

from shardlift.contract.record import Record

METHOD = "shardlift_measure_memory"
"""The workers' method that returns a WorkerMemory's fields."""
_DISCARDED_TAG = "kv_cache"


class WorkerMemory(Record):
    backup_bytes: int
    """The pinned host memory that holds the worker's GPU memory during a sleep."""
    cached_host_bytes: int
    """Pinned host memory that PyTorch holds and does not use."""
    wake_bytes: int
    """The GPU memory that the worker has given up, and takes again when it is awake."""
    free_device_bytes: int


def pinned_bytes(sizes: Iterable[int]) -> int:
    """The memory that PyTorch pins for blocks of these sizes: it rounds each to a power of two."""
    return sum(1 << (size - 1).bit_length() for size in sizes if size)


def sleep_bytes(workers: Iterable[WorkerMemory], has_slept: bool) -> int:
    """The host memory that a sleep adds.

    PyTorch reuses a pinned block only for one of the same rounded size. So its cached blocks count
    only if an earlier sleep has left them.
    """
    return sum(max(w.backup_bytes - (w.cached_host_bytes if has_slept else 0), 0) for w in workers)


def can_wake(workers: Iterable[WorkerMemory]) -> bool:
    return all(worker.wake_bytes <= worker.free_device_bytes for worker in workers)


def install() -> None:
    from vllm.v1.worker.worker_base import WorkerBase

    setattr(WorkerBase, METHOD, lambda _worker: _measure().model_dump())


def _measure() -> WorkerMemory:
    import torch
    from vllm.device_allocator import get_mem_allocator_instance

    blocks = list(get_mem_allocator_instance().pointer_to_data.values())
    host, device = torch.cuda.host_memory_stats(), torch.accelerator
    # A sleep also empties PyTorch's cache of GPU memory, which the next large batch fills again.
    emptied = device.max_memory_reserved() - device.memory_reserved()
    return WorkerMemory(
        backup_bytes=pinned_bytes(each.handle[1] for each in blocks if each.tag != _DISCARDED_TAG),
        cached_host_bytes=host.get("allocated_bytes.current", 0)
        - host.get("active_bytes.current", 0),
        wake_bytes=emptied + sum(each.handle[1] for each in blocks if each.is_asleep),
        free_device_bytes=device.get_memory_info()[0],
    )
