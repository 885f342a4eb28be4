"""Runs torch's operations on hollow tensors, which have a shape and a dtype but no bytes.

A copy from the checkpoint to the rank is only recorded, and writing zeros over zeros is skipped.
For any other operation that touches bytes, its hollow arguments are replaced by real ones.

Private torch names, tried on 2.13: `OpOverload._schema` and `_disable_current_modes`.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from shardlift.slicer.hollow import tensors_in, view_like
from shardlift.slicer.hollow_checkpoint import HollowCheckpoint
from shardlift.slicer.rank_file import RankFile

_aten, _Tensor = torch.ops.aten, torch.Tensor
_TAKE_ONLY_THE_FORM = {
    _aten.empty_like,
    _aten.full_like,
    _aten.ones_like,
    _aten.zeros_like,
    _aten.new_empty,
    _aten.new_full,
    _aten.new_ones,
    _aten.new_zeros,
}
# These methods reach a tensor's memory without a dispatched operation. Those in _EXPORTS also hand
# the memory to the caller, who may write to it.
_EXPORTS = {_Tensor.numpy, _Tensor.__array__, _Tensor.__dlpack__}
_DIRECT = {*_EXPORTS, _Tensor.tolist, _Tensor.__repr__, _Tensor.__format__}


class DeferredLoad(TorchFunctionMode):  # type: ignore[misc]
    """Lets vLLM load a hollow checkpoint, and fetches bytes only when an operation needs them."""

    def __init__(self, checkpoint: HollowCheckpoint, file: RankFile) -> None:
        super().__init__()
        self._checkpoint, self._file = checkpoint, file

    def perform(self, operation: Any, args: Any, kwargs: Any) -> Any:
        """Records, skips or runs one dispatched operation, and returns its result."""
        if operation.is_view:
            return operation(*args, **kwargs)
        if operation is _aten.copy_.default and self._file.defer_copy(*args[:2]):
            return args[0]
        if _writes_zeros(operation, args) and self._file.holds_zeros(args[0]):
            return args[0]
        if (
            torch.Tag.inplace_view in operation.tags
            or operation.overloadpacket in _TAKE_ONLY_THE_FORM
        ):
            return operation(*args, **kwargs)
        written = list(tensors_in(_written_arguments(operation, args, kwargs)))
        real = [self._real(tensor, to_change=True) for tensor in written]
        result = operation(*self._real(args), **{k: self._real(v) for k, v in kwargs.items()})
        return written[0] if len(real) == 1 and isinstance(result, torch.Tensor) else result

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _DIRECT:
            with _disable_current_modes():
                args = (self._real(args[0], to_change=function in _EXPORTS), *args[1:])
        return function(*args, **kwargs or {})

    def _real(self, value: Any, *, to_change: bool = False) -> Any:
        """Returns `value` with each hollow tensor replaced by one that has its bytes."""
        if isinstance(value, list | tuple):
            return [self._real(each) for each in value]
        if not isinstance(value, torch.Tensor) or not value.numel():
            return value
        if (name := self._file.of(value)) is not None:
            return view_like(value, self._file.content(name))
        if (name := self._checkpoint.of(value)) is None:
            return value
        if to_change:
            self._file.carry_out_copies_of(name)
        return view_like(value, self._checkpoint.content(name, to_change=to_change))


def _writes_zeros(operation: Any, args: Any) -> bool:
    if operation is _aten.fill_.Scalar:
        return str(args[1]) in ("0", "0.0", "False")  # and not -0.0
    return operation is _aten.zero_.default


def _written_arguments(operation: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    for position, argument in enumerate(operation._schema.arguments):
        if argument.alias_info and argument.alias_info.is_write:
            yield args[position] if position < len(args) else kwargs.get(argument.name)
