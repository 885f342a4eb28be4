"""The checkpoint as the slicer sees it: hollow tensors, whose bytes it can ask for."""

import json
import mmap
from pathlib import Path

import torch

from shardlift.artifact.header import TORCH_NAMES
from shardlift.contract.slicing import FETCHED_FILE, TENSORS_FILE, Ask, Question, unsliceable
from shardlift.slicer.building import LARGE_BYTES
from shardlift.slicer.hollow import Names, hollow_tensors


class HollowCheckpoint(Names):
    def __init__(self, folder: Path, ask: Ask) -> None:
        self._fetched, self._ask = folder / FETCHED_FILE, ask
        self.numbers: dict[str, int] = {}
        self.changed: dict[str, torch.Tensor] = {}
        """The contents that vLLM has written to. The others can be read again."""
        forms = []
        with (folder / TENSORS_FILE).open() as lines:
            for number, (name, dtype, shape) in enumerate(map(json.loads, lines)):
                if dtype not in TORCH_NAMES:
                    raise unsliceable(f"torch has no dtype for {name}, which is {dtype}")
                self.numbers[name] = number
                forms.append((getattr(torch, TORCH_NAMES[dtype]), shape))
        super().__init__(dict(zip(self.numbers, hollow_tensors(forms), strict=True)))

    def content(self, name: str, *, to_change: bool = False) -> torch.Tensor:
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
