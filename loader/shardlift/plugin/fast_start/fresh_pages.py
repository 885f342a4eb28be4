"""Makes `torch.zeros` return newly mapped pages, which are zero without being written.

`host_cache` uses this for a CPU's KV cache.
"""

import ctypes
import threading
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from shardlift.transfer.memory import allocate

_MADV_POPULATE_WRITE = 23
_STEP_BYTES = 8 << 20
_POPULATE_AFTER_SECONDS = 5
"""The delay before the pages are faulted in, by when start-up is over.

On a virtual machine, faulting in new pages can take seconds for each gigabyte.
"""


class FreshZeros(TorchFunctionMode):  # type: ignore[misc]
    """In this mode, `torch.zeros` of a flat int8 CPU tensor uses newly mapped pages."""

    def __torch_function__(
        self, function: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        match args, kwargs:
            case (int(size),), {"dtype": torch.int8, "device": torch.device(type="cpu")} if (
                function is torch.zeros and size > 0
            ):
                return _fresh_pages(size)
        return function(*args, **(kwargs or {}))


def _fresh_pages(size: int) -> torch.Tensor:
    tensor = torch.frombuffer(allocate(size), dtype=torch.int8)
    timer = threading.Timer(_POPULATE_AFTER_SECONDS, _populate, (tensor,))
    timer.daemon = True
    timer.start()
    return tensor


def _populate(tensor: torch.Tensor) -> None:
    """Faults in the tensor's pages without changing its contents.

    It calls libc directly, because `mmap.madvise` would hold the GIL.
    """
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    for start in range(0, len(tensor), _STEP_BYTES):
        length = min(_STEP_BYTES, len(tensor) - start)
        madvise(tensor.data_ptr() + start, length, _MADV_POPULATE_WRITE)
