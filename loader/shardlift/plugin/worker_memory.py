"""Measures, in each vLLM worker, the host memory that a sleep needs and the GPU's free memory.

Private vLLM names, tried on 0.33.0 and 0.36.0: `WorkerBase`, `get_mem_allocator_instance`, that
allocator's `_create_cpu_backup`, and the `handle`, `tag` and `cpu_backup_tensor` of each entry in
its `pointer_to_data`.
"""

from collections.abc import Iterable

from shardlift.contract.engine_control import WorkerMemory

METHOD = "shardlift_measure_memory"
"""The name of the method that `install` adds to workers. It returns a WorkerMemory's fields."""
_DISCARDED_TAG = "kv_cache"


def pinned_bytes(sizes: Iterable[int]) -> int:
    """Returns the memory that PyTorch pins for these blocks: it rounds each up to a power of 2."""
    return sum(1 << (size - 1).bit_length() for size in sizes if size)


def install() -> None:
    """Adds the measuring method to vLLM's workers, so that `collective_rpc` can call it."""
    from vllm.v1.worker.worker_base import WorkerBase

    setattr(WorkerBase, METHOD, lambda _worker: _measure().model_dump())


def _measure() -> WorkerMemory:
    import torch
    from vllm.device_allocator import get_mem_allocator_instance

    allocator, host = get_mem_allocator_instance(), torch.cuda.host_memory_stats()
    sizes = [
        block.handle[1]
        for block in list(allocator.pointer_to_data.values())
        if block.tag != _DISCARDED_TAG and block.cpu_backup_tensor is None
    ]
    cached = host.get("allocated_bytes.current", 0) - host.get("active_bytes.current", 0)
    # vLLM 0.36 pins exact sizes without PyTorch, and keeps each block's backup after a wake.
    is_exact = hasattr(allocator, "_create_cpu_backup")
    return WorkerMemory(
        backup_bytes=sum(sizes) if is_exact else pinned_bytes(sizes),
        cached_host_bytes=0 if is_exact else cached,
        free_device_bytes=torch.accelerator.get_memory_info()[0],
    )
