"""Makes hollow tensors, which have a shape, a dtype and an address, but no bytes.

Unlike meta tensors they are on the CPU, so vLLM treats them like any other tensor. Their memory
cannot be read or written. So code that reaches it without the slicer's knowledge crashes, and never
computes with wrong values.
"""

import math
import mmap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from shardlift.contract.regions import Region

_PROT_NONE = 0
_ALIGNMENT = 64


def hollow_tensors(forms: Sequence[tuple[torch.dtype, Sequence[int]]]) -> Iterator[torch.Tensor]:
    """Yields a hollow tensor for each (dtype, shape).

    Each tensor is contiguous and has a storage of its own, by which its views can be recognised.
    """
    sizes = [aligned(math.prod(shape) * dtype.itemsize, _ALIGNMENT) for dtype, shape in forms]
    addresses = mmap.mmap(-1, sum(sizes) or 1, flags=mmap.MAP_PRIVATE, prot=_PROT_NONE)
    warnings.filterwarnings("ignore", "The given buffer is not writable")
    offset = 0
    for (dtype, shape), size in zip(forms, sizes, strict=True):
        if size:
            flat = torch.frombuffer(addresses, dtype=dtype, count=math.prod(shape), offset=offset)
            yield flat.view(shape)
        else:
            yield torch.empty(shape, dtype=dtype)
        offset += size


def aligned(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def view_like(view: torch.Tensor, content: torch.Tensor) -> torch.Tensor:
    """Applies the offset, shape and strides of a hollow `view` to the real bytes in `content`."""
    same = torch.empty(0, dtype=view.dtype)
    return same.set_(content.untyped_storage(), view.storage_offset(), view.shape, view.stride())


def region_of(view: torch.Tensor) -> Region:
    axes = [axis for axis in zip(view.shape, view.stride(), strict=True) if axis[0] != 1]
    shape, strides = zip(*axes, strict=True) if math.prod(view.shape) > 1 else ((), ())
    return Region(view.storage_offset(), shape, strides)


def tensors_in(arguments: Iterable[Any]) -> Iterator[torch.Tensor]:
    for argument in arguments:
        if isinstance(argument, torch.Tensor):
            yield argument
        elif isinstance(argument, list | tuple):
            yield from tensors_in(argument)


class TensorIndex:
    """Finds the name of the tensor that a view belongs to, by its storage."""

    def __init__(self, tensors: Mapping[str, torch.Tensor]) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self._storages: dict[int, tuple[str, Any]] = {}
        for name, tensor in tensors.items():
            self.add(name, tensor)

    def add(self, name: str, tensor: torch.Tensor) -> None:
        self.tensors[name] = tensor
        storage = tensor.untyped_storage()
        # The storage is kept alive, so that its id is not reused.
        self._storages[id(storage)] = name, storage

    def of(self, view: torch.Tensor) -> str | None:
        return self._storages.get(id(view.untyped_storage()), (None,))[0]
