"""The problems that a replica reports when its node cache does not work fully. No I/O."""

import errno
import os

from shardlift.contract.reports import Problem
from shardlift.loader.node_cache import deadline
from shardlift.loader.node_cache.eviction import EvictionPlan
from shardlift.transfer.progress import format_size


def damaged(uri: str, cause: object) -> Problem:
    return Problem(
        reason="NodeCacheDamaged",
        message=f"the node cache's chunks of {uri} were damaged ({cause}), and came from the store "
        "again. If it recurs, check the disk.",
    )


def too_slow() -> Problem:
    return Problem(
        reason="NodeCacheSlow",
        message=f"the node cache's volume took over {deadline.CALL_SECONDS:g} s to answer, so the "
        "rest came from the store. Check the disk, or use a faster one.",
    )


def cache_full(uri: str, plan: EvictionPlan) -> Problem:
    cause = f"the node cache lacks space for {format_size(plan.shortfall)} of {uri}"
    if plan.over_disk > plan.over_size:
        return _disk_full(cause)
    return Problem(
        reason="NodeCacheFull",
        message=f"{cause}, which each start then reads from the store. Raise loader.cache.size.",
    )


def in_memory(lacking: int) -> Problem:
    return Problem(
        reason="NodeCacheUnwritable",
        message="nothing is added to the node cache: its volume is in memory, which counts against "
        f"the loader's, and that is {format_size(lacking)} short. Use a disk, or add "
        "loader.cache.size to the memory in loader.resources.",
    )


def refused(error: OSError) -> Problem:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return _disk_full("nothing more is added to the node cache")
    if error.errno == errno.EROFS:
        cause = "its volume is read-only. Remove readOnly from the volume, or check the disk."
    elif error.errno in (errno.EACCES, errno.EPERM):
        cause = (
            f"user {os.geteuid()} may not write to its volume. Give that user the folder on the "
            "node, or for a provisioned disk set pod.securityContext.fsGroup."
        )
    else:
        cause = f"{error}. Check the disk, or empty the volume."
    return Problem(
        reason="NodeCacheUnwritable", message=f"nothing is added to the node cache: {cause}"
    )


def _disk_full(cause: str) -> Problem:
    return Problem(
        reason="NodeCacheFull",
        message=f"{cause}: its disk is full, or is the node's own and has only a sixth of its "
        "space left. Free some space, or use a larger disk.",
    )
