"""Zeros that are fresh pages, for `host_cache`."""

import ctypes
import threading
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from shardlift.transfer.memory import allocate

_MADV_POPULATE_WRITE = 23
_STEP_BYTES = 8 << 20
_CLAIM_AFTER_SECONDS = 5
"""By then the start is over. On a virtual machine, new pages can take seconds a gigabyte."""


class FreshZeros(TorchFunctionMode):  # type: ignore[misc]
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
    claiming = threading.Timer(_CLAIM_AFTER_SECONDS, _claim, (tensor,))
    claiming.daemon = True
    claiming.start()
    return tensor


def _claim(tensor: torch.Tensor) -> None:
    """It changes no byte. mmap's own madvise would hold the interpreter's lock."""
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    for start in range(0, len(tensor), _STEP_BYTES):
        length = min(_STEP_BYTES, len(tensor) - start)
        madvise(tensor.data_ptr() + start, length, _MADV_POPULATE_WRITE)
