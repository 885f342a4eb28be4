"""Artifacts of random tensors, made with no engine."""

import math
import random
import shutil

import numpy as np

from shardlift.artifact.compression import compress
from shardlift.artifact.header import DTYPE_BITS, header_size, write_header
from shardlift.artifact.manifest import MANIFEST_NAME, CopyManifest, Manifest, Shard, header_name
from shardlift.contract.model import COPY_FOLDER, Degree, Source, shard_name
from shardlift.transfer.artifacts import describe_file

SMALL_CHUNK = 16 << 10
TENSORS = (
    ("embedding", "I16", (300, 500)),
    ("norm", "I32", (77,)),
    ("mask", "U8", (3, 11)),
    ("step", "I64", ()),
    ("nothing", "I32", (0, 4)),
    ("projection", "I32", (129, 257)),
)


def random_artifact(root, tensor=1, pipeline=1, tensors=TENSORS, chunk_size=SMALL_CHUNK, seed=0):
    """Write one degree under `root` and return its manifest."""
    degree = Degree(tensor=tensor, pipeline=pipeline)
    folder = root / degree.folder
    folder.mkdir(parents=True, exist_ok=True)
    size = sum(math.prod(shape) * DTYPE_BITS[dtype] // 8 for _, dtype, shape in tensors)
    shards = [
        Shard(stage=stage, rank=rank, path=shard_name(degree, stage, rank))
        for stage in range(pipeline)
        for rank in range(tensor)
    ]
    for shard in shards:
        noise = random.Random(f"{seed} {degree.folder} {shard.path}")
        with (folder / shard.path).open("wb") as file:
            file.write(write_header(tensors))
            for start in range(0, size, 1 << 24):
                file.write(noise.randbytes(min(1 << 24, size - start)))
    (folder / "config.json").write_text('{"model_type": "random"}')
    paths = ["config.json", *(shard.path for shard in shards)]
    manifest = Manifest(
        source=Source(uri="hf://example/random"),
        degree=degree,
        dtype="bfloat16",
        vllm_version="0.33.0",
        chunk_size=chunk_size,
        files=[describe_file(folder / path, path, chunk_size) for path in paths],
        shards=shards,
    )
    (folder / MANIFEST_NAME).write_bytes(manifest.to_bytes())
    return manifest


def weight_bytes(size, seed=0):
    """Returns bytes with the statistics of bfloat16 weights."""
    values = np.random.default_rng(seed).standard_normal(size // 2, np.float32) * 0.02
    return (values.view(np.uint32) >> 16).astype("<u2").tobytes()


def compressed_artifact(root, tensor=1, chunks=40, seed=0):
    """Writes a degree of compressed shards under `root`, and returns each shard's plain bytes.

    In the middle of each shard are chunks of noise, which stay plain. Its size is odd.
    """
    half, noise = chunks // 2 * SMALL_CHUNK, 3 * SMALL_CHUNK
    tensors = [("first", "BF16", (half // 2,)), ("noise", "I16", (noise // 2,))]
    tensors += [("second", "BF16", (half // 2,)), ("mask", "U8", (33,))]
    manifest = random_artifact(root, tensor, tensors=tensors, seed=seed)
    folder, plain, files = root / manifest.folder, {}, [manifest.file("config.json")]
    for number, path in enumerate(manifest.weight_files):
        data, header = bytearray((folder / path).read_bytes()), len(write_header(tensors))
        for start in (header, header + half + noise):
            data[start : start + half] = weight_bytes(half, [seed, number, start])
        (folder / path).write_bytes(data)
        view, plain[path] = memoryview(data), bytes(data)
        stored = [compress(view[at : at + SMALL_CHUNK]) for at in range(0, len(data), SMALL_CHUNK)]
        entry = describe_file(folder / path, path, SMALL_CHUNK)
        files.append(entry.model_copy(update={"stored_sizes": tuple(map(len, stored))}))
        (folder / files[-1].stored_path).write_bytes(b"".join(stored))
        (folder / path).unlink()
    manifest = manifest.model_copy(update={"format_version": 3, "files": tuple(files)})
    (folder / MANIFEST_NAME).write_bytes(manifest.to_bytes())
    return plain


def flip_byte(file, offset):
    with file.open("r+b") as opened:
        offset %= file.stat().st_size
        opened.seek(offset)
        value = opened.read(1)[0]
        opened.seek(offset)
        opened.write(bytes([value ^ 1]))


def assert_holds(tensors, file):
    """The tensors are bit for bit what the safetensors library reads from `file`."""
    import torch
    from safetensors.torch import load_file

    def bits(tensor):
        return tensor.detach().cpu().flatten().contiguous().view(torch.uint8)

    expected = load_file(file)
    assert tensors.keys() == expected.keys()
    for name, tensor in expected.items():
        assert (tensors[name].dtype, tensors[name].shape) == (tensor.dtype, tensor.shape), name
        assert torch.equal(bits(tensors[name]), bits(tensor)), name


def blank_tensors(header, device="cpu"):
    import torch

    from shardlift.artifact.header import TORCH_NAMES

    return {
        name: torch.zeros(
            entry.shape, dtype=getattr(torch, TORCH_NAMES[entry.dtype]), device=device
        )
        for name, entry in header.tensors.items()
    }


def write_copy(checkpoint, artifact, chunk_size=SMALL_CHUNK, **fields):
    """A safetensors checkpoint as an artifact's copy of it. Returns the manifest."""
    folder = shutil.copytree(checkpoint, artifact / COPY_FOLDER)
    (folder / "model.safetensors.index.json").unlink(missing_ok=True)
    weights = sorted(file.name for file in folder.glob("*.safetensors"))
    for name in weights:
        data = (folder / name).read_bytes()
        (folder / header_name(name)).write_bytes(data[: header_size(data, name)])
    manifest = CopyManifest(
        source=Source(uri="hf://example/copied"),
        chunk_size=chunk_size,
        files=[describe_file(file, file.name, chunk_size) for file in sorted(folder.iterdir())],
        weights=weights,
        **fields,
    )
    (folder / MANIFEST_NAME).write_bytes(manifest.to_bytes())
    return manifest
