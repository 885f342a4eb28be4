"""Assembles tensors from parts that lie in other files, in bounded memory and without torch."""

import json
import math
import mmap
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from shardlift.artifact.header import DTYPE_BITS, TensorEntry
from shardlift.contract.regions import Region, paired_slices
from shardlift.errors import ShardliftError
from shardlift.sources.tensors import BROKEN_CHECKPOINT, create_safetensors

INDEX_FILE = "model.safetensors.index.json"
_FILE_BYTES = 5 * 10**9
_DIRTY_BYTES = 128 << 20
_UNITS: dict[int, Literal["B", "H", "I", "Q"]] = {1: "B", 2: "H", 4: "I", 8: "Q"}


class TensorPart(NamedTuple):
    """A region of an array in a local file, and its place in the tensor that is assembled."""

    file: Path
    start: int
    end: int
    """`start` and `end` are the byte range, in `file`, of the array that `region` is in."""
    region: Region
    place: Region
    """Where the region goes in the whole tensor."""


class AssemblyPlan(NamedTuple):
    """A tensor to assemble, and the parts that it consists of."""

    dtype: str
    shape: tuple[int, ...]
    parts: Sequence[TensorPart]


def assemble_checkpoint(
    plans: Mapping[str, AssemblyPlan], folder: Path, file_bytes: int = _FILE_BYTES
) -> list[Path]:
    """Writes the tensors as save_pretrained would, and returns the weight files."""
    groups: list[dict[str, AssemblyPlan]] = [{}]
    total = filled = 0
    for name, plan in plans.items():
        size = math.prod(plan.shape) * DTYPE_BITS[plan.dtype] // 8
        if filled and filled + size > file_bytes:
            groups.append({})
            filled = 0
        groups[-1][name] = plan
        total, filled = total + size, filled + size
    count = len(groups)
    numbered = [f"model-{index + 1:05d}-of-{count:05d}.safetensors" for index in range(count)]
    files = dict(zip(numbered if count > 1 else ["model.safetensors"], groups, strict=True))
    for file, group in files.items():
        _assemble_file(group, folder / file)
    if count > 1:
        weight_map = {name: file for file, group in files.items() for name in group}
        index = {"metadata": {"total_size": total}, "weight_map": weight_map}
        (folder / INDEX_FILE).write_text(json.dumps(index, indent=2))
    return [folder / file for file in files]


def _assemble_file(plans: Mapping[str, AssemblyPlan], path: Path) -> None:
    partial = path.with_suffix(".partial")
    layout = create_safetensors(partial, [(name, *plan[:2]) for name, plan in plans.items()])
    with partial.open("r+b") as file:
        output = memoryview(mmap.mmap(file.fileno(), 0))
        dirty = 0
        for name, plan in plans.items():
            for part in plan.parts:
                dirty += _copy(name, part, layout[name], output)
                if dirty >= _DIRTY_BYTES:  # dirty pages count against a container's memory
                    os.fdatasync(file.fileno())
                    dirty = 0
    partial.replace(path)


def _copy(name: str, part: TensorPart, whole: TensorEntry, output: memoryview) -> int:
    size = DTYPE_BITS[whole.dtype] // 8
    elements = math.prod(whole.shape)
    with part.file.open("rb") as file:
        array = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    array = array[part.start : part.end]
    fits = part.region.fits(len(array) // size) and part.place.fits(elements)
    if not fits or len(array) % size or part.region.shape != part.place.shape:
        raise ShardliftError(
            f"The part of {name} in {part.file.name} is not where it is said to be. "
            "Copy the source again.",
            BROKEN_CHECKPOINT,
        )
    source = array.cast(_UNITS[size])
    target = output[whole.offset : whole.offset + whole.size].cast(_UNITS[size])
    for read, write in paired_slices(part.region, part.place):
        target[write] = source[read]
    return math.prod(part.place.shape) * size
