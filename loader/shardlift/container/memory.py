"""Works out how much more memory this container may use, from /proc/meminfo and its cgroup."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

_PROCESS_BYTES = 2 << 30
_MEMINFO, _CGROUP = Path("/proc/meminfo"), Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.current", "memory.stat"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "memory/memory.stat"),
)
_LARGEST_RESERVE = 4 << 30


@dataclass(frozen=True)
class _Bound:
    total: int
    spare: int


def read_ahead_limit(spare: int, requested: int | None, workers: int) -> int:
    """Returns how many bytes of weights may be read ahead into host memory.

    After an allowance for vLLM's processes, the limit stays within the container's memory request,
    and within half of the spare memory, since other pods may be starting too.
    """
    processes = _PROCESS_BYTES * (1 + workers)
    limit = (spare - processes) // 2
    return max(limit if requested is None else min(limit, requested - processes), 0)


def spare_memory(meminfo: Path = _MEMINFO, cgroup: Path = _CGROUP) -> int:
    """Returns the machine's available memory or what the container's limit leaves, if less."""
    return min(bound.spare for bound in _bounds(meminfo, cgroup))


def memory_for_parking(meminfo: Path = _MEMINFO, cgroup: Path = _CGROUP) -> int:
    """Returns the memory that is left for parked engines, after a reserve for the awake engine.

    A negative result means that memory is short.
    """
    bounds = _bounds(meminfo, cgroup)
    return min(each.spare - min(each.total // 10, _LARGEST_RESERVE) for each in bounds)


def _bounds(meminfo: Path, cgroup: Path) -> list[_Bound]:
    machine = _counters(meminfo)
    bounds = [_Bound(machine.get("MemTotal:", 0) << 10, machine["MemAvailable:"] << 10)]
    for limit, usage, details in _CGROUP_FILES:
        # The files may belong to the other cgroup version, or the limit may be "max".
        with contextlib.suppress(OSError, ValueError):
            total, used = int((cgroup / limit).read_text()), int((cgroup / usage).read_text())
            bounds.append(_Bound(total, total - used + _reclaimable(cgroup / details)))
    return bounds


def _reclaimable(details: Path) -> int:
    """Returns the bytes of page cache that count as used but that the kernel can reclaim.

    Active files that are mapped, such as the running libraries, are left out.
    """
    try:
        stat = _counters(details)
    except OSError:
        return 0
    inactive, active = stat.get("inactive_file", 0), stat.get("active_file", 0)
    mapped = stat.get("file_mapped", stat.get("mapped_file", 0))
    return inactive + max(active - mapped, 0)


def _counters(file: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, file.read_text().splitlines())}
