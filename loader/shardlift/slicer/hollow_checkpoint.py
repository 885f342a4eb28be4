"""The checkpoint as the slicer sees it: hollow tensors, which have no bytes until asked for."""

import json
import mmap
from pathlib import Path

import torch

from shardlift.artifact.header import TORCH_NAMES
from shardlift.contract.slicer_protocol import (
    FETCHED_FILE,
    TENSORS_FILE,
    Ask,
    Question,
    unsliceable,
)
from shardlift.slicer.hollow import TensorIndex, hollow_tensors
from shardlift.slicer.model_builder import LARGE_BYTES


class HollowCheckpoint(TensorIndex):
    def __init__(self, folder: Path, ask: Ask) -> None:
        self._fetched, self._ask = folder / FETCHED_FILE, ask
        self.numbers: dict[str, int] = {}
        self.changed: dict[str, torch.Tensor] = {}
        """The bytes of the tensors that vLLM has written to. Other tensors can be read again."""
        forms = []
        with (folder / TENSORS_FILE).open() as lines:
            for number, (name, dtype, shape) in enumerate(map(json.loads, lines)):
                if dtype not in TORCH_NAMES:
                    raise unsliceable(f"torch has no dtype for {name}, which is {dtype}")
                self.numbers[name] = number
                forms.append((getattr(torch, TORCH_NAMES[dtype]), shape))
        super().__init__(dict(zip(self.numbers, hollow_tensors(forms), strict=True)))

    def content(self, name: str, *, to_change: bool = False) -> torch.Tensor:
        """Returns a tensor's bytes. With `to_change`, they are kept, so that writes last."""
        if name in self.changed:
            return self.changed[name]
        content = torch.frombuffer(self._read(name), dtype=torch.uint8)
        if to_change:
            self.changed[name] = content
        return content

    def _read(self, name: str) -> bytearray | memoryview:
        size = self.tensors[name].nbytes
        start = self._ask(Question(about="tensor", number=self.numbers[name]))
        with self._fetched.open("rb") as file:
            if size < LARGE_BYTES:
                file.seek(start)
                return bytearray(file.read(size))
            skip = start % mmap.ALLOCATIONGRANULARITY
            pages = mmap.mmap(
                file.fileno(), skip + size, access=mmap.ACCESS_COPY, offset=start - skip
            )
            return memoryview(pages)[skip:]
