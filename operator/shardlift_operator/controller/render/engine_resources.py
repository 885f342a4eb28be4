"""The default resource requests of the engine container, which the user's spec can override."""

from shardlift_operator.controller.render.pod import size

_GIB = 1 << 30
_PROCESS_BYTES = 2 * _GIB
"""The memory for vLLM's API server, and for each of its workers."""
_READ_AHEAD_BYTES = 6 * _GIB
"""The most memory for reading weights ahead, for each GPU.

With this much, a pod still fits the 16 GB of the smallest GPU machines.
"""
_DISK = "1Gi"
"""The disk space for compile caches and logs. The weights never touch the disk."""


def default_requests(gpus: int, weight_bytes: int) -> dict[str, str]:
    """Returns the requests for a pod whose `gpus` workers load `weight_bytes` between them."""
    read_ahead = min(weight_bytes, gpus * _READ_AHEAD_BYTES)
    # A quarter of a core for each GPU, rising to a whole one at 3 GiB of weights.
    quarters = min(gpus + weight_bytes // _GIB, 4 * gpus)
    return {
        "cpu": f"{quarters * 250}m" if quarters % 4 else str(quarters // 4),
        "memory": size((1 + gpus) * _PROCESS_BYTES + read_ahead),
        "ephemeral-storage": _DISK,
    }


def pool_requests(gpus: int, parked: int) -> dict[str, str]:
    """Returns the requests for a pool's pod, whose models are not known yet.

    Nothing is requested for parked engines' weights, which take whatever memory is spare.
    """
    processes = (1 + gpus) * (1 + parked) * _PROCESS_BYTES // 2
    # Reading ahead takes only what is spare, so it shares its memory with parked engines.
    starting = (1 + gpus) * _PROCESS_BYTES + gpus * _READ_AHEAD_BYTES
    return {
        "cpu": str(gpus),
        "memory": size(max(processes, starting)),
        "ephemeral-storage": size((1 + parked) * _GIB),
    }
