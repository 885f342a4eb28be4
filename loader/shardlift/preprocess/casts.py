"""Converts arrays between float dtypes, rounding as torch does: to the nearest, ties to even.

Arrays hold raw bits as unsigned integers, and dtypes go by their safetensors names.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardlift.artifact.header import DTYPE_BITS

Bits = NDArray[np.unsignedinteger[Any]]
_BFLOAT16_NAN = 0x7FC0


@functools.cache
def bits_of(dtype: str) -> np.dtype[Any]:
    """Returns the unsigned integer type that is as wide as `dtype`."""
    return np.dtype(f"<u{DTYPE_BITS[dtype] // 8}")


def cast(source: Bits, source_dtype: str, target_dtype: str) -> Bits:
    if source_dtype == target_dtype:
        return source
    if source_dtype == "F32":
        return _from_float32(source, target_dtype)
    return _table(source_dtype, target_dtype).take(source)


@functools.cache
def _table(source_dtype: str, target_dtype: str) -> Bits:
    """Returns a lookup table with the converted form of every value of a 16-bit dtype."""
    every = np.arange(1 << 16, dtype="<u4")
    if source_dtype == "BF16":
        return _from_float32(every << np.uint32(16), target_dtype)
    with np.errstate(all="ignore"):
        return _from_float32(
            every.astype("<u2").view("<f2").astype("<f4").view("<u4"), target_dtype
        )


def _from_float32(bits: Bits, dtype: str) -> Bits:
    if dtype == "F32":
        return bits
    with np.errstate(all="ignore"):
        if dtype == "F16":
            return bits.view("<f4").astype("<f2").view("<u2")
        rounded = bits >> 16
        rounded &= 1
        rounded += 0x7FFF
        rounded += bits
        rounded >>= 16
        rounded[np.isnan(bits.view("<f4"))] = _BFLOAT16_NAN
    return rounded.astype("<u2")
