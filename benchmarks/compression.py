"""python -m benchmarks.compression: how far each kind of weights shrinks, and at what cost."""

import time
from collections.abc import Iterable

import torch
from safetensors.torch import load_file

from sandbox import paths
from shardlift.artifact.compression import compress, decompress_in_place
from shardlift.artifact.manifest import CHUNK_SIZE

_GROUP = 128


def to_fp8(weight: torch.Tensor) -> torch.Tensor:
    """Quantizes a matrix with one scale for each row."""
    return (weight / weight.abs().amax(1, keepdim=True) * 448).to(torch.float8_e4m3fn)


def to_four_bits(weight: torch.Tensor) -> torch.Tensor:
    """Quantizes a matrix with a scale and a zero point for each group, and packs it into bytes."""
    groups = weight.reshape(-1, _GROUP)
    low, high = groups.aminmax(dim=1, keepdim=True)
    pairs = ((groups - low) / (high - low) * 15).round().to(torch.uint8).reshape(-1, 2)
    return pairs[:, 0] | pairs[:, 1] << 4


def measure(tensors: Iterable[torch.Tensor]) -> tuple[float, float, float]:
    """Returns the stored share of the size, and the CPU-seconds to compress and to restore a GB."""
    data = memoryview(b"".join(each.view(torch.uint8).numpy().tobytes() for each in tensors))
    chunks = [data[start : start + CHUNK_SIZE] for start in range(0, len(data), CHUNK_SIZE)]
    memory, size, compressing, restoring = memoryview(bytearray(CHUNK_SIZE)), 0, 0.0, 0.0
    for chunk in chunks:
        began = time.thread_time()
        stored = compress(chunk)
        compressing += time.thread_time() - began
        size += len(stored)
        memory[: len(stored)] = stored
        if len(stored) < len(chunk):
            began = time.thread_time()
            decompress_in_place(memory[: len(chunk)], len(stored))
            restoring += time.thread_time() - began
        if bytes(memory[: len(chunk)]) != bytes(chunk):
            raise RuntimeError("a chunk was not restored")
    return size / len(data), compressing / len(data) * 1e9, restoring / len(data) * 1e9


def main() -> None:
    chat, embedder = (
        load_file(paths.model_folder(name) / "model.safetensors")
        for name in (paths.CHAT_MODEL, paths.EMBEDDING_MODEL)
    )
    matrices = [tensor.float() for name, tensor in chat.items() if "_proj" in name]
    floats = [tensor for tensor in embedder.values() if tensor.dtype == torch.float32]
    kinds: dict[str, Iterable[torch.Tensor]] = {
        "bfloat16": chat.values(),
        "FP8": map(to_fp8, matrices),
        "float16": (tensor.half() for tensor in floats),
        "float32": floats,
        "four bits": map(to_four_bits, matrices),
    }
    print("| Weights | Stored size | Compress, CPU-s/GB | Restore, CPU-s/GB |\n|---|---|---|---|")
    for name, tensors in kinds.items():
        print(f"| {name} |", *(f"{figure:.2f} |" for figure in measure(tensors)))


if __name__ == "__main__":
    main()
