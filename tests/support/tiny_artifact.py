"""Writes an artifact of the tiny Llama. It slices with numpy, since vLLM would take a minute."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from shardlift.artifact.manifest import MANIFEST_NAME, Manifest, Shard
from shardlift.contract.model import Degree, Source, shard_name
from shardlift.transfer.artifacts import describe_file
from tests.support.checkpoints import LLAMA, llama_tensors, write_config_and_tokenizer

FUSED = {"qkv_proj": ("q_proj", "k_proj", "v_proj"), "gate_up_proj": ("gate_proj", "up_proj")}
VOCABULARY_MULTIPLE = 64


def write_tiny_artifact(artifact: Path, *, seed=0, degrees=(1, 2)) -> Path:
    tensors = llama_tensors(LLAMA, seed)
    for degree in (Degree(tensor=tensor) for tensor in degrees):
        folder = artifact / degree.folder
        write_config_and_tokenizer(folder, LLAMA)
        shards = [Shard(rank=n, path=shard_name(degree, 0, n)) for n in range(degree.tensor)]
        for shard in shards:
            save_file(cut_rank(tensors, degree.tensor, shard.rank), folder / shard.path)
        manifest = Manifest(
            source=Source(uri="hf://example/tiny-llama", identity=f"tiny-llama-{seed}"),
            degree=degree,
            dtype="float32",
            vllm_version="0.33.0",
            files=[describe_file(file, file.name) for file in sorted(folder.iterdir())],
            shards=shards,
        )
        (folder / MANIFEST_NAME).write_bytes(manifest.to_bytes())
    return artifact


def cut_rank(tensors, degree, rank):
    pieces = {}
    for name, tensor in tensors.items():
        if "embed_tokens" in name or "lm_head" in name:
            tensor = np.pad(tensor, [(0, -len(tensor) % VOCABULARY_MULTIPLE), (0, 0)])
        if tensor.ndim == 2:
            tensor = np.split(tensor, degree, axis=int("o_proj" in name or "down_proj" in name))[
                rank
            ]
        pieces[name] = np.ascontiguousarray(tensor)
    for fused, parts in FUSED.items():
        for first in [name for name in pieces if parts[0] in name]:
            joined = [pieces.pop(first.replace(parts[0], part)) for part in parts]
            pieces[first.replace(parts[0], fused)] = np.concatenate(joined)
    for layer in range(LLAMA["num_hidden_layers"]):
        for scale in ("k", "v", "q", "prob"):
            pieces[f"model.layers.{layer}.self_attn.attn._{scale}_scale"] = np.ones((), np.float32)
    return pieces
