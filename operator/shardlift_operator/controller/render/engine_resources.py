"""What the engine's container asks for, unless its user says otherwise."""

from shardlift_operator.controller.render.pod import size

_GIB = 1 << 30
_PROCESS_BYTES = 2 * _GIB
"""For the API server, and for each worker."""
_READ_AHEAD_BYTES = 6 * _GIB
"""The most for each GPU. With it, a pod still fits the 16 GB of the smallest GPU machines."""
_DISK = "1Gi"
"""For compile caches and logs. The weights never touch the disk."""


def default_requests(gpus: int, weight_bytes: int) -> dict[str, str]:
    """For a pod that runs `gpus` workers, which load `weight_bytes` between them."""
    read_ahead = min(weight_bytes, gpus * _READ_AHEAD_BYTES)
    # A quarter of a core for each GPU, rising to a whole one at 3 GiB of weights.
    quarters = min(gpus + weight_bytes // _GIB, 4 * gpus)
    return {
        "cpu": f"{quarters * 250}m" if quarters % 4 else str(quarters // 4),
        "memory": size((1 + gpus) * _PROCESS_BYTES + read_ahead),
        "ephemeral-storage": _DISK,
    }


def pool_requests(gpus: int, parked: int) -> dict[str, str]:
    """For models that are not known yet. Parked weights take whatever memory is spare."""
    processes = (1 + gpus) * (1 + parked) * _PROCESS_BYTES // 2
    # Reading ahead takes only what is spare, so it shares its memory with parked engines.
    starting = (1 + gpus) * _PROCESS_BYTES + gpus * _READ_AHEAD_BYTES
    return {
        "cpu": str(gpus),
        "memory": size(max(processes, starting)),
        "ephemeral-storage": size((1 + parked) * _GIB),
    }
