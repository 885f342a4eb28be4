"""Parses safetensors headers from untrusted bytes, and writes them reproducibly."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shardlift.errors import ShardliftError

LENGTH_BYTES = 8
MAX_HEADER_BYTES = 32 << 20
MAX_DIMENSIONS = 16
_MAX_COUNT = (1 << 63) - 1
_PAGE = 4096

# Maps the name of a dtype in safetensors to its bits per element and its name in torch. That name
# is None where torch has no such dtype.
_DTYPES: dict[str, tuple[int, str | None]] = {
    "F4": (4, None),
    "F6_E2M3": (6, None),
    "F6_E3M2": (6, None),
    "BOOL": (8, "bool"),
    "U8": (8, "uint8"),
    "I8": (8, "int8"),
    "F8_E4M3": (8, "float8_e4m3fn"),
    "F8_E4M3FNUZ": (8, "float8_e4m3fnuz"),
    "F8_E5M2": (8, "float8_e5m2"),
    "F8_E5M2FNUZ": (8, "float8_e5m2fnuz"),
    "F8_E8M0": (8, "float8_e8m0fnu"),
    "U16": (16, "uint16"),
    "I16": (16, "int16"),
    "F16": (16, "float16"),
    "BF16": (16, "bfloat16"),
    "U32": (32, "uint32"),
    "I32": (32, "int32"),
    "F32": (32, "float32"),
    "U64": (64, "uint64"),
    "I64": (64, "int64"),
    "F64": (64, "float64"),
    "C64": (64, "complex64"),
}
DTYPE_BITS = {name: bits for name, (bits, _) in _DTYPES.items()}
TORCH_NAMES = {name: torch for name, (_, torch) in _DTYPES.items() if torch}
"""Maps a safetensors dtype to an attribute of torch, such as BF16 to bfloat16."""
SAFETENSORS_NAMES = {f"torch.{torch}": name for name, torch in TORCH_NAMES.items()}
"""Maps `str(tensor.dtype)` to a safetensors dtype, such as BF16."""


@dataclass(frozen=True, slots=True)
class TensorEntry:
    dtype: str
    shape: tuple[int, ...]
    offset: int
    """The position of the tensor's first byte, from the start of the file."""
    size: int


@dataclass(frozen=True)
class Header:
    tensors: Mapping[str, TensorEntry]
    """The tensors in the order of their bytes, which follow one another without a gap."""
    metadata: Mapping[str, str]
    data_offset: int
    file_size: int


def header_size(start: bytes, file: str) -> int:
    """Returns how many leading bytes `parse_header` needs, given at least the first eight."""
    if len(start) < LENGTH_BYTES:
        raise _invalid(file, f"it has only {len(start)} bytes")
    length = int.from_bytes(start[:LENGTH_BYTES], "little")
    if length > MAX_HEADER_BYTES:
        raise _invalid(
            file, f"its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES >> 20} MiB"
        )
    return LENGTH_BYTES + length


def parse_header(start: bytes, file: str, file_size: int | None = None) -> Header:
    """Reads the header from a file's leading bytes. `file` names the file in errors."""
    data_offset = header_size(start, file)
    if len(start) < data_offset:
        raise _invalid(file, "it ends inside its header")
    try:
        fields = json.loads(start[LENGTH_BYTES:data_offset].decode(), object_pairs_hook=_unique)
        if not isinstance(fields, dict):
            raise ValueError("it is not a JSON object")
        metadata = _read_metadata(fields.pop("__metadata__", None))
        entries = [(name, _read_entry(name, entry, data_offset)) for name, entry in fields.items()]
    except (ValueError, RecursionError) as error:
        raise _invalid(file, f"its header is malformed ({str(error)[:200]})") from None
    entries.sort(key=lambda item: (item[1].offset, item[1].size))
    end = data_offset
    for name, entry in entries:
        if entry.offset != end:
            raise _invalid(file, f"tensor {name[:200]!r} overlaps another or follows a gap")
        end += entry.size
    if file_size is not None and file_size != end:
        raise _invalid(file, f"it has {file_size} bytes where its header describes {end}")
    return Header(dict(entries), metadata, data_offset, end)


def write_header(
    tensors: Iterable[tuple[str, str, Sequence[int]]], metadata: Mapping[str, str] | None = None
) -> bytes:
    """Returns the header of a safetensors file for tensors given as (name, dtype, shape).

    The data starts on a page boundary and wider dtypes come first, so that every tensor is aligned.
    Pass the result to `parse_header` to learn each tensor's offset.
    """
    fields: dict[str, object] = {"__metadata__": dict(sorted(metadata.items()))} if metadata else {}
    end = 0
    for name, dtype, shape in sorted(tensors, key=lambda tensor: -DTYPE_BITS[tensor[1]]):
        start, end = end, end + math.prod(shape) * DTYPE_BITS[dtype] // 8
        fields[name] = {"dtype": dtype, "shape": list(shape), "data_offsets": [start, end]}
    text = json.dumps(fields, separators=(",", ":")).encode()
    text += b" " * (-(LENGTH_BYTES + len(text)) % _PAGE)
    return len(text).to_bytes(LENGTH_BYTES, "little") + text


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a name appears twice")
    # JSON can spell half a surrogate pair, which is not valid text. Encoding it raises a
    # ValueError.
    "".join(text for pair in pairs for text in pair if isinstance(text, str)).encode()
    return fields


def _read_metadata(metadata: object) -> dict[str, str]:
    if metadata is None:
        return {}
    if isinstance(metadata, dict) and all(isinstance(text, str) for text in metadata.values()):
        return metadata
    raise ValueError("__metadata__ holds something other than text")


def _read_entry(name: str, entry: object, data_offset: int) -> TensorEntry:
    match entry:
        case {"dtype": str(dtype), "shape": list(shape), "data_offsets": [start, end]} if (
            len(shape) <= MAX_DIMENSIONS
            and all(type(n) is int and 0 <= n <= _MAX_COUNT for n in (start, end, *shape))
            and math.prod(filter(None, shape)) <= _MAX_COUNT
        ):
            if dtype not in DTYPE_BITS:
                raise ValueError(f"tensor {name!r} has the unknown dtype {dtype!r}")
            if math.prod(shape) * DTYPE_BITS[dtype] != (end - start) * 8:
                raise ValueError(f"the shape of tensor {name!r} does not match its size")
            return TensorEntry(dtype, tuple(shape), data_offset + start, end - start)
    raise ValueError(f"tensor {name!r} lacks a valid dtype, shape or data_offsets")


def _invalid(file: str, cause: str) -> ShardliftError:
    return ShardliftError(
        f"{file} is not a valid safetensors file: {cause}. Replace it with a complete copy.",
        "InvalidSafetensors",
    )
