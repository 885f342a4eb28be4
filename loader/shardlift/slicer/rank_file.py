"""Builds the plan for making a rank's safetensors file.

The model's parameters are replaced by hollow tensors, which have no bytes, and each copy into them
is recorded. A tensor gets bytes of its own only when a plan of plain copies cannot describe it.
Those bytes are kept in the values file on disk, so they need not fit in memory.
"""

import math
import mmap
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from shardlift.artifact.header import SAFETENSORS_NAMES, parse_header, write_header
from shardlift.contract.regions import Region, covered
from shardlift.contract.slicer_protocol import (
    CAST_DTYPES,
    FROM_VALUES,
    Ask,
    FilePlan,
    Pattern,
    Question,
)
from shardlift.slicer.hollow import TensorIndex, aligned, hollow_tensors, region_of, view_like
from shardlift.slicer.hollow_checkpoint import HollowCheckpoint
from shardlift.slicer.model_builder import LARGE_BYTES
from shardlift.sources.origins import RankOrigins
from shardlift.vllm_model.inventory import stored_tensors

_DIRTY_BYTES = 256 << 20


class _RecordedCopy(NamedTuple):
    source: str
    of: torch.Tensor
    to: torch.Tensor


class RankFile(TensorIndex):
    """A rank's tensors, each held as recorded copies from the checkpoint or as computed bytes."""

    def __init__(
        self, values: Path, model: torch.nn.Module, checkpoint: HollowCheckpoint, ask: Ask
    ) -> None:
        self._checkpoint, self._ask = checkpoint, ask
        self._initial = stored_tensors(model)
        forms = [(tensor.dtype, tensor.shape) for tensor in self._initial.values()]
        super().__init__(dict(zip(self._initial, hollow_tensors(forms), strict=True)))
        self._preset: set[str] = set()
        """The tensors that start with the value that the model was built with. Others start as
        zeros.
        """
        self._copies: dict[str, dict[Region, _RecordedCopy]] = defaultdict(dict)
        self._targets_of: dict[str, list[str]] = defaultdict(list)
        self._contents: dict[str, tuple[int, torch.Tensor]] = {}
        """The tensors that have real bytes: each one's offset in the values file, and the bytes."""
        self._values = os.open(values, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o666)
        self._end = self._written_back = 0
        for name, tensor in self._initial.items():
            # Small tensors include scales with default values, which loading may set only in part.
            if tensor.nbytes < LARGE_BYTES:
                self.keep_initial(name)
        self._replace_tensors(model)

    def _replace_tensors(self, model: torch.nn.Module) -> None:
        """Replaces the data of the model's tensors with this file's hollow tensors."""
        homes = {_address(tensor): self.tensors[name] for name, tensor in self._initial.items()}
        for tensor in model.state_dict(keep_vars=True).values():
            if (home := homes.get(_address(tensor))) is not None:
                tensor.data = home

    def keep_initial(self, name: str) -> None:
        """Makes the file store the value that the tensor had when the model was built."""
        if name in self._contents:
            self._contents[name][1].copy_(_bytes_of(self._initial[name]))
        elif _bytes_of(self._initial[name]).any():
            self._preset.add(name)

    def defer_copy(self, to: torch.Tensor, of: object) -> bool:
        """Records `to.copy_(of)` in the plan if a move can do the same. Returns whether it did."""
        if not isinstance(of, torch.Tensor) or not to.numel():
            return False
        source, target = self._checkpoint.of(of), self._planned(to)
        if source is None or target is None or source in self._checkpoint.changed:
            return False
        whole_elements = of.element_size() <= self._checkpoint.tensors[source].element_size()
        if not whole_elements or not _is_move(to, of):
            return False
        copies, region = self._copies[target], region_of(to)
        copies.pop(region, None)  # This keeps the copies in the order of writing.
        copies[region] = _RecordedCopy(source, of.detach(), to.detach())
        self._targets_of[source].append(target)
        return True

    def holds_zeros(self, view: torch.Tensor) -> bool:
        """Whether `view` is known to be all zeros, because nothing has been copied into it."""
        name = self._planned(view)
        if name is None or name in self._preset or not view.numel():
            return False
        copied = self._copies[name].keys()
        return covered([*copied, region_of(view)]) == covered(copied) + int(view.numel())

    def content(self, name: str) -> torch.Tensor:
        """Returns the tensor's bytes, as they would be if no copy had been deferred."""
        if name not in self._contents:
            self._contents[name] = _, content = self._allocate(self.tensors[name].nbytes)
            if name in self._preset:
                content.copy_(_bytes_of(self._initial[name]))
            for source, of, to in self._copies.pop(name, {}).values():
                view_like(to, content).copy_(view_like(of, self._checkpoint.content(source)))
        return self._contents[name][1]

    def carry_out_copies_of(self, source: str) -> None:
        """Performs the deferred copies from a checkpoint tensor that is about to be changed."""
        for target in self._targets_of.pop(source, ()):
            self.content(target)

    def finish(self, origins: RankOrigins) -> FilePlan:
        """Completes the values file, and returns the plan."""
        for name, tensor in self.tensors.items():
            regions = self._copies[name].keys()
            filled = covered(regions)
            overlap = filled < sum(math.prod(region.shape) for region in regions)
            if overlap or (name in self._preset and filled < tensor.numel()):
                self.content(name)
        listed = [(n, SAFETENSORS_NAMES[str(t.dtype)], t.shape) for n, t in self.tensors.items()]
        # The tensors are sorted, since vLLM's order varies by release.
        start = write_header(sorted(listed), {"format": "pt"})
        header = parse_header(start, origins.file)
        moves = [(FROM_VALUES, self._append(start), 0, Pattern.of_bytes(len(start)))]
        for name, entry in header.tensors.items():
            moves += self._moves(name, entry.offset)
        patterns: dict[Pattern, int] = {}
        numbers = [n for *m, p in moves for n in (*m, patterns.setdefault(p, len(patterns)))]
        cuts, cut_of = _cuts(origins, self._checkpoint.numbers)
        return FilePlan(
            size=header.file_size, patterns=tuple(patterns), moves=numbers, cuts=cuts, cut_of=cut_of
        )

    def _planned(self, view: torch.Tensor) -> str | None:
        """Returns the name of the view's tensor, if it is hollow and of the same element size."""
        name = self.of(view)
        if name is None or name in self._contents:
            return None
        return name if view.element_size() == self.tensors[name].element_size() else None

    def _moves(self, name: str, offset: int) -> Iterator[tuple[int, int, int, Pattern]]:
        if name in self._contents:
            start, content = self._contents[name]
            if len(content) < LARGE_BYTES:
                os.pwrite(self._values, content.numpy(), start)
            yield FROM_VALUES, start, offset, Pattern.of_bytes(len(content))
        for source, of, to in self._copies[name].values():
            first = (view.storage_offset() * view.element_size() for view in (of, to))
            yield (
                self._checkpoint.numbers[source],
                next(first),
                offset + next(first),
                _pattern(to, of),
            )

    def _allocate(self, size: int) -> tuple[int, torch.Tensor]:
        if size < LARGE_BYTES:  # A process may have only a limited number of mappings.
            return self._reserve(self._end, size), torch.zeros(size, dtype=torch.uint8)
        if self._end - self._written_back >= _DIRTY_BYTES:
            os.fdatasync(self._values)  # dirty pages count against a container's memory
            self._written_back = self._end
        start = self._reserve(aligned(self._end, mmap.ALLOCATIONGRANULARITY), size)
        pages = mmap.mmap(self._values, size, offset=start)
        return start, torch.frombuffer(pages, dtype=torch.uint8)

    def _append(self, data: bytes) -> int:
        start = self._reserve(self._end, len(data))
        os.pwrite(self._values, data, start)
        return start

    def _reserve(self, start: int, size: int) -> int:
        self._ask(Question(about="room", number=start + size - self._end))
        os.ftruncate(self._values, start + size)
        if hasattr(os, "posix_fallocate"):  # Writing to a mapping on a full disk raises SIGBUS.
            os.posix_fallocate(self._values, start, size)
        self._end = start + size
        return start


def _is_move(to: torch.Tensor, of: torch.Tensor) -> bool:
    """Whether a move, which is one strided copy, can do the same as `to.copy_(of)`.

    The shapes must match without broadcasting, each element must have its own place, and any cast
    must be among CAST_DTYPES.
    """
    dtypes = {SAFETENSORS_NAMES.get(str(view.dtype)) for view in (to, of)}
    return (
        to.shape == (1,) * (to.dim() - of.dim()) + tuple(of.shape)
        and all(0 not in region_of(view).strides for view in (to, of))
        and None not in dtypes
        and (len(dtypes) == 1 or dtypes <= set(CAST_DTYPES))
    )


def _pattern(to: torch.Tensor, of: torch.Tensor) -> Pattern:
    source, target = region_of(of), region_of(to)
    return Pattern(
        target.shape,
        tuple(stride * of.element_size() for stride in source.strides),
        tuple(stride * to.element_size() for stride in target.strides),
        SAFETENSORS_NAMES[str(of.dtype)],
        SAFETENSORS_NAMES[str(to.dtype)],
    )


def _cuts(
    origins: RankOrigins, names: Iterable[str]
) -> tuple[tuple[tuple[Region, ...] | None, ...], list[int]]:
    """Returns `FilePlan.cuts` and `cut_of`. Most tensors are cut alike, so they share an entry."""
    kept: dict[str, tuple[Region, ...] | None] = dict.fromkeys(origins.computed)
    for copy in origins.copies:
        if (regions := kept.get(copy.source, ())) is not None:
            kept[copy.source] = (*regions, copy.source_region)
    cuts: dict[tuple[Region, ...] | None, int] = {}
    cut_of = [cuts.setdefault(kept.get(name, ()), len(cuts)) for name in names]
    return tuple(cuts), cut_of


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous().view(-1).view(torch.uint8)


def _address(tensor: torch.Tensor) -> tuple[object, ...]:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
