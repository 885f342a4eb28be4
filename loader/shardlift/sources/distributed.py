"""Reads a torch.distributed.checkpoint folder without torch, and without running its pickles.

The metadata and each chunk's description are pickles, which are read as data.
"""

import contextlib
import math
import mmap
import struct
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from shardlift.artifact.header import DTYPE_BITS, SAFETENSORS_NAMES, TensorEntry
from shardlift.contract.regions import Region, covered, row_major_strides
from shardlift.errors import ShardliftError
from shardlift.sources.assembly import AssemblyPlan, TensorPart
from shardlift.sources.pickles import InertUnpickler
from shardlift.sources.tensors import BROKEN_CHECKPOINT

METADATA_FILE = ".metadata"
_WRAPPERS = ("_orig_mod.", "_checkpoint_wrapped_module.", "_fsdp_wrapped_module.")
_ZIP_ENTRY = struct.Struct("<26xHH")


class TensorChunk(NamedTuple):
    """A stored piece of a tensor: its byte range in a file, and its place in the whole tensor."""

    file: str
    start: int
    length: int
    place: Region


class ChunkedTensor(NamedTuple):
    tensor: TensorEntry
    chunks: tuple[TensorChunk, ...]


@contextlib.contextmanager
def _parsing(file: str) -> Iterator[None]:
    """Reports any unexpected exception from parsing `file` as a broken checkpoint."""
    try:
        yield
    except ShardliftError:
        raise
    except Exception as error:  # a pickle can have any shape, and so fail in any way
        raise ShardliftError(
            f"{file} is damaged, or not in torch.distributed.checkpoint's default format "
            f"({type(error).__name__}: {str(error)[:200]}). Copy or save it again.",
            BROKEN_CHECKPOINT,
        ) from error


def parse_metadata(data: bytes) -> dict[str, ChunkedTensor]:
    """Returns the model's tensors by their own names, without the optimizer's or the trainer's."""
    with _parsing(METADATA_FILE):
        metadata = InertUnpickler(data, METADATA_FILE).load().state
        stored = {
            (index.state["fqn"], index.state.get("offset")): info.state
            for index, info in metadata["storage_data"].items()
        }
        entries = {
            key: entry.state
            for key, entry in metadata["state_dict_metadata"].items()
            if entry.name == "TensorStorageMetadata"
        }
        paths = {key: (metadata.get("planner_data") or {}).get(key, (key,)) for key in entries}
        return {
            name: _chunked(key, entries[key], stored) for name, key in _model_keys(paths).items()
        }


def _model_keys(paths: Mapping[str, tuple[Any, ...]]) -> dict[str, str]:
    """Maps the name of each of the model's tensors to its key in the checkpoint.

    A trainer either nests the state dict under "model", beside its other state, or saves it alone.
    """
    named = {key: path for key, path in paths.items() if "." in str(path[-1])}
    nested = {key: path for key, path in named.items() if path[-2:-1] == ("model",)}
    depth = min(map(len, named.values()))
    keys = {}
    for key, path in (nested or {k: p for k, p in named.items() if len(p) == depth}).items():
        name = path[-1]
        for wrapper in _WRAPPERS:
            name = name.replace(wrapper, "")
        keys[name] = key
    return keys


def _chunked(key: str, entry: Any, stored: Mapping[Any, Any]) -> ChunkedTensor:
    shape = entry["size"]
    strides = row_major_strides(shape)
    chunks = []
    for chunk in entry["chunks"]:
        offsets, sizes = chunk.state["offsets"], chunk.state["sizes"]
        if not math.prod(sizes):
            continue
        info = stored[key, offsets]
        if info.get("transform_descriptors"):
            raise ValueError(f"{key} is compressed")
        if any(
            at < 0 or at + n > whole for at, n, whole in zip(offsets, sizes, shape, strict=True)
        ):
            raise ValueError(f"a chunk of {key} lies outside it")
        start = sum(at * stride for at, stride in zip(offsets, strides, strict=True))
        file, place = str(info["relative_path"]), Region(start, sizes, strides)
        chunks.append(TensorChunk(file, int(info["offset"]), int(info["length"]), place))
    dtype = SAFETENSORS_NAMES["torch." + entry["properties"].state[0].name]
    size = math.prod(shape) * DTYPE_BITS[dtype] // 8
    return ChunkedTensor(TensorEntry(dtype, shape, 0, size), tuple(chunks))


def plan_assembly(tensors: Mapping[str, ChunkedTensor], folder: Path) -> dict[str, AssemblyPlan]:
    """Returns how to assemble each tensor from its chunks, whose files must be in `folder`."""
    plans = {}
    for name, (tensor, chunks) in tensors.items():
        parts = [_locate(chunk, folder / chunk.file) for chunk in chunks]
        if covered(part.place for part in parts) != math.prod(tensor.shape):
            raise ShardliftError(
                f"The checkpoint holds only part of {name}. Save it from every rank.",
                BROKEN_CHECKPOINT,
            )
        plans[name] = AssemblyPlan(tensor.dtype, tensor.shape, parts)
    return plans


def _locate(chunk: TensorChunk, path: Path) -> TensorPart:
    """Finds the raw bytes of a chunk in its file.

    A chunk is what torch.save writes: a zip archive of a description and the raw bytes.
    """
    with path.open("rb") as file, _parsing(path.name):
        # zipfile finds an archive from its end, whatever comes before it.
        pages = _SeekableMap(file.fileno(), chunk.start + chunk.length, access=mmap.ACCESS_READ)
        archive = zipfile.ZipFile(pages)  # type: ignore[call-overload]
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        description = InertUnpickler(archive.read(members["data.pkl"]), path.name).load()
        if description.name == "_rebuild_parameter":
            description = description.arguments[0]
        (_, _, key, *_), offset, shape, strides = description.arguments[:4]
        member = members[f"data/{key}"]
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError("a chunk is compressed")
        with archive.open(member) as content:
            while member.CRC and content.read(1 << 20):  # reading checks the CRC
                pass
        lengths = _ZIP_ENTRY.unpack_from(pages, member.header_offset)
        start = member.header_offset + _ZIP_ENTRY.size + sum(lengths)
        region = Region(int(offset), tuple(map(int, shape)), tuple(map(int, strides)))
        return TensorPart(path, start, start + member.file_size, region, chunk.place)


class _SeekableMap(mmap.mmap):
    def seekable(self) -> bool:  # zipfile calls this, and mmap has it only from Python 3.13 on
        return True
