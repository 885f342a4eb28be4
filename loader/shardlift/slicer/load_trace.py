"""Watches vLLM load a checkpoint, to learn which elements went where.

vLLM itself tracks only names, and misses one absent part of a fused parameter.
Private torch names, tried on 2.13: `TorchDispatchMode`, `OpOverload._schema` and `decompose`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from shardlift.contract.regions import Region, covered
from shardlift.slicer.hollow import TensorIndex, region_of, tensors_in
from shardlift.sources.origins import Copy, RankOrigins

_aten = torch.ops.aten
_COPIES = (_aten.copy_.default, _aten.fill_.Tensor)
_FILLS = (_aten.fill_.Scalar, _aten.zero_.default)


class LoadTrace(TorchDispatchMode):  # type: ignore[misc]
    """Records which regions of the checkpoint's tensors are copied to which of the model's."""

    def __init__(
        self,
        stored: Mapping[str, torch.Tensor],
        unstored: Mapping[str, torch.Tensor],
        perform: Callable[[Any, Any, Any], Any],
    ) -> None:
        """`perform` runs each operation, given the operation, its arguments and its keywords."""
        super().__init__()
        self._sources, self._targets, self._unstored = (
            TensorIndex({}),
            TensorIndex(stored),
            TensorIndex(unstored),
        )
        self._perform = perform
        self._written: dict[str, list[Region]] = defaultdict(list)
        self._copies: dict[tuple[str, Region], Copy] = {}
        self._replaced: set[str] = set()
        """The sources of copies whose exact target region a later copy overwrote."""
        self._computed: set[str] = set()
        self._altered_sources: set[str] = set()
        self._altered_targets: set[str] = set()
        self.unstored_writes: set[str] = set()
        """Tensors that loading changed and that no rank file holds."""
        self._current: str | None = None

    def follow(
        self, tensors: Iterable[tuple[str, torch.Tensor]]
    ) -> Iterator[tuple[str, torch.Tensor]]:
        """Yields the checkpoint's tensors, and notes which one vLLM is working on."""
        for name, tensor in tensors:
            self._sources.add(name, tensor)
            self._current = name
            yield name, tensor
            self._current = None

    def current_tensor(self) -> tuple[str, tuple[int, ...]] | None:
        """The name and shape of the checkpoint's tensor that vLLM is working on."""
        return (self._current, self.shape_of(self._current)) if self._current else None

    def shape_of(self, source: str) -> tuple[int, ...]:
        return tuple(self._sources.tensors[source].shape)

    def elements_written(self, target: str) -> int:
        return covered(self._written[target])

    def sources_of(self, target: str) -> list[str]:
        return sorted({copy.source for copy in self._copies.values() if copy.target == target})

    def origins(self, file: str, *, drafts: bool) -> RankOrigins:
        """Sorts the checkpoint's tensors into copied, computed and unused ones."""
        kept, computed = [], self._computed | self._altered_sources
        # A draft model loads both its own embeddings and the target's, and needs only one of them.
        if not drafts:
            computed |= self._replaced
        altered = self._altered_targets | {
            target
            for target, regions in self._written.items()
            if covered(regions) < sum(math.prod(region.shape) for region in regions)  # overwritten
        }
        for copy in self._copies.values():
            if copy.target in altered or copy.source in self._altered_sources:
                computed.add(copy.source)
            else:
                kept.append(copy)
        used = sorted(computed | {copy.source for copy in kept})
        shapes = {name: self.shape_of(name) for name in used}
        return RankOrigins(
            file=file,
            shapes=shapes,
            copies=tuple(kept),
            computed=tuple(sorted(computed)),
            unused=tuple(sorted(self._sources.tensors.keys() - shapes.keys())),
        )

    def __torch_dispatch__(
        self, operation: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # In inference mode, reshape and similar operations hide their copies unless they are
        # decomposed.
        if torch.is_inference_mode_enabled():
            with self:
                if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        result = self._perform(operation, args, kwargs)
        if operation.is_view or (operation in _COPIES and self._note_copy(*args[:2])):
            return result
        for tensor in tensors_in([*args, *kwargs.values()]):
            if (source := self._sources.of(tensor)) is not None:
                self._computed.add(source)
        if operation._schema.is_mutable:
            for tensor in tensors_in([kwargs.get("out", args[0])]):
                self._note_change(tensor, replaces=operation in (*_COPIES, *_FILLS))
        return result

    def _note_copy(self, to: torch.Tensor, of: Any) -> bool:
        if not isinstance(of, torch.Tensor):
            return False
        source, target = self._sources.of(of), self._targets.of(to)
        if source is None or target is None or of.numel() != to.numel():
            return False
        if of.dtype != self._sources.tensors[source].dtype:
            return False
        if to.dtype != self._targets.tensors[target].dtype:
            return False
        if to.numel():
            region = region_of(to)
            if earlier := self._copies.get((target, region)):
                self._replaced.add(earlier.source)
            else:
                self._written[target].append(region)
            self._copies[target, region] = Copy(source, region_of(of), target, region)
        return True

    def _note_change(self, view: torch.Tensor, *, replaces: bool) -> None:
        if not view.numel():
            return
        if (name := self._sources.of(view)) is not None:
            self._altered_sources.add(name)
        if (name := self._unstored.of(view)) is not None:
            self.unstored_writes.add(name)
        if (name := self._targets.of(view)) is not None:
            whole = self._targets.tensors[name]
            same_units = view.element_size() == whole.element_size()
            region = region_of(view if same_units else whole)
            # Padding that is filled a second time overwrites no copy.
            if region not in self._written[name] or (name, region) in self._copies:
                self._written[name].append(region)
            if not replaces:
                self._altered_targets.add(name)
