"""The artifact that every contender loads: one rank shaped like a Llama's, of real weights."""

import math
from pathlib import Path

from benchmarks.weights import RealWeights
from shardlift.artifact.compression import compress
from shardlift.artifact.header import write_header
from shardlift.artifact.manifest import CHUNK_SIZE, MANIFEST_NAME, Manifest, Shard, parse_manifest
from shardlift.contract.model import Degree, Source
from shardlift.transfer.artifacts import describe_file

SHARD = "rank-00000.safetensors"
_LAYER = {  # Llama-3-8B at TP=2
    "input_layernorm": (4096,),
    "self_attn.qkv_proj": (3072, 4096),
    "self_attn.o_proj": (4096, 2048),
    "post_attention_layernorm": (4096,),
    "mlp.gate_up_proj": (14336, 4096),
    "mlp.down_proj": (4096, 7168),
}
_LAYER_BYTES = sum(2 * math.prod(shape) for shape in _LAYER.values())


def write_artifact(root: Path, gigabytes: float) -> Path:
    """Writes whole layers up to at least that size, and returns the rank's file."""
    layers = math.ceil(gigabytes * 1e9 / _LAYER_BYTES)
    file = root / "tp1" / SHARD
    file.parent.mkdir(parents=True)
    weights = RealWeights()
    with file.open("wb") as target:
        target.write(
            write_header(
                (f"model.layers.{layer}.{name}.weight", "BF16", shape)
                for layer in range(layers)
                for name, shape in _LAYER.items()
            )
        )
        for _ in range(layers):
            target.write(weights.take(_LAYER_BYTES // 2))
    manifest = Manifest(
        source=Source(uri="hf://example/random"),
        degree=Degree(),
        dtype="bfloat16",
        vllm_version="none",
        files=(describe_file(file, SHARD),),
        shards=(Shard(rank=0, path=SHARD),),
    )
    file.with_name(MANIFEST_NAME).write_bytes(manifest.to_bytes())
    return file


def write_compressed(rank: Path, root: Path) -> None:
    """Writes the artifact of the file `rank` again under `root`, compressed."""
    manifest, sizes = parse_manifest(rank.with_name(MANIFEST_NAME).read_bytes()), []
    (folder := root / manifest.folder).mkdir(parents=True)
    with rank.open("rb") as source, (folder / SHARD).open("wb") as target:
        while chunk := source.read(CHUNK_SIZE):
            sizes.append(target.write(compress(memoryview(chunk))))
    entry = manifest.file(SHARD).model_copy(update={"stored_sizes": tuple(sizes)})
    (folder / SHARD).rename(folder / entry.stored_path)
    changes = {"format_version": Manifest.version_for([entry]), "files": (entry,)}
    (folder / MANIFEST_NAME).write_bytes(manifest.model_copy(update=changes).to_bytes())
