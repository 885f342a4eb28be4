"""Writes the blocks of a shard, which come in any order, into the tensors that they belong to."""

import bisect
from collections.abc import Mapping

import torch

from shardlift.artifact.header import SAFETENSORS_NAMES, Header
from shardlift.errors import ShardliftError
from shardlift.feed.client import Block, ReadInto
from shardlift.transfer.memory import view_of

PINNED_BYTES = 16 << 20


def layout_difference(header: Header, tensors: Mapping[str, torch.Tensor]) -> str | None:
    """Describes the first way in which a shard does not fit a model's tensors, or returns None."""
    if absent := sorted(tensors.keys() - header.tensors.keys()):
        return f"the shard lacks {absent[0]}"
    for name, entry in header.tensors.items():
        if (tensor := tensors.get(name)) is None:
            return f"the model has no place for {name}"
        dtype = SAFETENSORS_NAMES.get(str(tensor.dtype), str(tensor.dtype))
        if (dtype, tuple(tensor.shape)) != (entry.dtype, entry.shape):
            return (
                f"{name} is {entry.dtype} {list(entry.shape)} in the shard "
                f"and {dtype} {list(tensor.shape)} in the model"
            )
    return None


class DeviceCopier:
    """Copies bytes to a device through two pinned buffers, filling one while the other is sent."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.Stream(device)
        # The work that initialized the tensors must finish before they are overwritten.
        self._stream.wait_stream(torch.accelerator.current_stream(device))
        self._buffers = [
            (torch.empty(PINNED_BYTES, dtype=torch.uint8, device="cpu", pin_memory=True), event)
            for event in (torch.Event(device), torch.Event(device))
        ]

    def copy(self, target: torch.Tensor, read_into: ReadInto) -> None:
        for part in target.split(PINNED_BYTES):
            self._buffers.reverse()
            pinned, emptied = self._buffers[0]
            emptied.synchronize()
            read_into(view_of(pinned.data_ptr(), len(part)))
            with self._stream:
                part.copy_(pinned[: len(part)], non_blocking=True)
            emptied.record(self._stream)

    def finish(self) -> None:
        self._stream.synchronize()


class TensorWriter:
    """Writes a shard's blocks into existing tensors, which are complete once `finish` returns."""

    def __init__(self, header: Header, tensors: Mapping[str, torch.Tensor], file: str) -> None:
        if difference := layout_difference(header, tensors):
            raise ShardliftError(
                f"{file} does not fit the model: {difference}. Preprocess the model again with "
                "this engine and these settings.",
                "LayoutMismatch",
            )
        self._data_offset = header.data_offset
        self._offsets: list[int] = []
        self._targets: list[torch.Tensor] = []
        self._strided: list[tuple[torch.Tensor, torch.Tensor]] = []
        for name, entry in header.tensors.items():
            if not entry.size:
                continue
            tensor = dense = tensors[name].detach()
            if not tensor.is_contiguous():
                dense = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
                self._strided.append((tensor, dense))
            self._offsets.append(entry.offset)
            self._targets.append(dense.as_strided((dense.numel(),), (1,)).view(torch.uint8))
        devices = {target.device for target in self._targets if not target.is_cpu}
        self._copiers = {device: DeviceCopier(device) for device in devices}
        self._views = [
            view_of(target.data_ptr(), len(target)) if target.is_cpu else None
            for target in self._targets
        ]

    def write(self, block: Block) -> None:
        position, end = block.offset, block.offset + block.size
        if position < self._data_offset:
            header_part = min(self._data_offset, end) - position
            block.read_into(memoryview(bytearray(header_part)))
            position += header_part
        while position < end:
            index = bisect.bisect_right(self._offsets, position) - 1
            target, view = self._targets[index], self._views[index]
            start = position - self._offsets[index]
            stop = min(start + end - position, len(target))
            if view is None:
                self._copiers[target.device].copy(target[start:stop], block.read_into)
            else:
                block.read_into(view[start:stop])
            position += stop - start

    def finish(self) -> None:
        for copier in self._copiers.values():
            copier.finish()
        for tensor, dense in self._strided:
            tensor.copy_(dense)
