"""Reads enough of a LoRA adapter's values to tell whether it would change an answer."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from shardlift.artifact.header import TensorEntry
from shardlift.sources.checkpoint import Checkpoint
from shardlift.sources.model_config import Config
from shardlift.sources.tensors import name_some

_PIECE_BYTES = 1 << 20
_EXPONENT_BITS: dict[str, tuple[Literal["H", "I"], int]] = {
    "F16": ("H", 0x7C00),
    "BF16": ("H", 0x7F80),
    "F32": ("I", 0x7F80_0000),
}
"""For each dtype, the integer format of its width, and the bits set in a NaN or an infinity."""


def value_problems(
    adapter: Checkpoint, modules: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, str]]:
    """Yields a cause and a fix if no module has an effect, or the values read are not finite.

    `modules` gives the names of each module's A and B tensors. Reading stops at the first module
    that has an effect, so a trained adapter costs two reads.
    """
    scaled = [name for name in modules if _alpha_of(adapter.config, name)]
    if not scaled:
        cause = f"its lora_alpha is 0 for {name_some(modules)}, which scales it to no effect"
        yield cause, "Use the file that PEFT saved"
    if not adapter.weights.tensors:  # the values in a pickle file are not checked here
        return
    for name in scaled:
        for half in "BA":
            tensor = adapter.weights.tensors[modules[name][half]]
            if not (values := _first_values(adapter, tensor)):
                break
            if not _are_finite(values, tensor.dtype):
                cause = f"its lora_{half} for {name[:200]} holds NaN or infinite values"
                yield cause, "Use a checkpoint from before its training diverged"
        else:
            return
    cause = f"lora_A or lora_B is zero in each of {name_some(scaled)}, so it has no effect"
    yield cause, "Check that it was trained, and that its trained weights were saved"


def _alpha_of(config: Config, module: str) -> object:
    """Returns a module's lora_alpha. As in PEFT, an alpha_pattern key matches the name's end."""
    patterns = config.get("alpha_pattern")
    if module.endswith(".experts.base_layer"):  # stacked experts go by their parameters' names
        module = module.removesuffix("base_layer") + "gate_up_proj"
    elif module.endswith(".experts"):
        module += ".down_proj"
    for pattern, alpha in patterns.items() if isinstance(patterns, dict) else ():
        try:
            if re.fullmatch(rf"(.*\.)?({pattern})", module):
                return alpha
        except re.error:
            continue
    return config["lora_alpha"]


def _first_values(adapter: Checkpoint, tensor: TensorEntry) -> bytes:
    """Returns the first piece of a tensor that is not all zeros, or no bytes if there is none."""
    for start in range(0, tensor.size, _PIECE_BYTES):
        length = min(_PIECE_BYTES, tensor.size - start)
        piece = adapter.snapshot.read(adapter.weights.files[0], tensor.offset + start, length)
        if piece.count(0) < len(piece):
            return piece
    return b""


def _are_finite(values: bytes, dtype: str) -> bool:
    if dtype not in _EXPONENT_BITS:
        return True
    integer, exponent = _EXPONENT_BITS[dtype]
    return all(bits & exponent != exponent for bits in memoryview(values).cast(integer))
