"""Describes a model: its source, its settings, what inspection found, and how it is split."""

from typing import Literal

from shardlift.contract.record import Record

Task = Literal["Generate", "Embed", "Rerank", "Classify", "Transcribe"]
COPY_FOLDER = "checkpoint"
"""The folder inside an artifact that holds a verified copy of the checkpoint."""


class Degree(Record):
    """The tensor-parallel and pipeline-parallel sizes that a model is split by."""

    tensor: int = 1
    pipeline: int = 1

    @property
    def folder(self) -> str:
        """The degree's folder inside an artifact."""
        return f"tp{self.tensor}" + (f"-pp{self.pipeline}" if self.pipeline > 1 else "")


class Source(Record):
    uri: str
    """hf://name, a path in a bucket, or a folder. The operator rewrites pvc:// and store://."""
    revision: str | None = None
    identity: str | None = None
    """The source's identity when it was inspected. A source that has changed since is refused."""


class ModelSettings(Record):
    """The settings that can change a rank's tensors."""

    dtype: str = "auto"
    task: Task = "Generate"
    trust_remote_code: bool = False
    layout_args: tuple[str, ...] = ()
    """The vLLM arguments that change tensors, such as --enable-expert-parallel."""


class CacheLayers(Record):
    """A group of one rank's layers that use the KV cache alike, as vLLM's layers report it."""

    count: int
    token_bytes: int = 0
    """The bytes that one layer caches for each token."""
    element_bytes: int = 2
    """The width of a cached value in `token_bytes`. --kv-cache-dtype can change it."""
    window: int | None = None
    """The most tokens that a layer keeps, with sliding or chunked attention."""
    state_bytes: int = 0
    """The bytes that one recurrent layer keeps for a request of any length."""


class Heads(Record):
    """What one attention layer caches for a token, before it is split over ranks."""

    count: int
    values: int
    """The number of cached elements for one head, keys and values together."""


class WeightParts(Record):
    """The parts of a model's weights that the engine's arguments treat differently, in bytes.

    They do not overlap. What is left over is the layers' other matrices.
    """

    experts: int = 0
    unquantized: int = 0
    """Embeddings, heads and norms, which quantizing at load leaves alone."""
    encoders: int = 0
    """The encoders for images, video and sound."""
    mtp: int = 0
    """Multi-token prediction layers, which are loaded only for speculative decoding."""
    unused: int = 0
    """The weights that vLLM does not load for this task."""
    doubtful: int = 0
    """The weights that may or may not end up on the GPU."""


class ModelFacts(Record):
    """What a source's config and headers say. It fits in a 4 KiB termination message."""

    identity: str
    """A digest of the files. It covers their location too, unless their content has hashes."""
    revision: str | None = None
    """The hub commit."""
    architecture: str
    task: Task | None = None
    """The task that suits the model best."""
    dtype: str
    quantization: str | None = None
    weight_bytes: int
    """The size of the weights once cast to the dtype that was asked for."""
    weight_parts: WeightParts | None = None
    source_bytes: int
    staging_bytes: int | None = None
    """The disk space that preprocessing needs to convert another format to safetensors."""
    layers: int
    mtp_layers: int | None = None
    has_experts: bool | None = None
    hidden_size: int
    attention_heads: int
    kv_heads: int
    head_size: int
    latent_size: int | None = None
    """With MLA, the number of cached values per token and layer. Every rank holds them all."""
    full_attention_layers: int | None = None
    """The layers that cache every token. None means all of them."""
    sliding_layers: int = 0
    """The layers that cache only a window or a chunk of `sliding_window` tokens."""
    sliding_window: int | None = None
    full_heads: Heads | None = None
    sliding_heads: Heads | None = None
    """`full_heads` and this are set only where they differ from `kv_heads` heads of `head_size`."""
    index_bytes: int | None = None
    """With sparse attention, the bytes that all layers' indexes keep for a token."""
    state_bytes: int | None = None
    """The bytes that all recurrent layers keep for a request."""
    encoder_tokens: int | None = None
    """With cross-attention, the encoder's outputs that each layer caches."""
    cache_bits: int | None = None
    """The width of a cached value, where the checkpoint asks for a quantized cache."""
    max_length: int | None = None
    """The context length that vLLM uses when none is given."""
    length_limit: int | None = None
    """The longest context length that vLLM accepts."""
    tensor_degrees: tuple[int, ...]
    """The degrees that the model can be split by."""
    ready_degrees: tuple[Degree, ...] = ()
    """Set when the source is a ready-made artifact: the degrees that it holds."""


def shard_name(degree: Degree, stage: int, rank: int) -> str:
    return f"rank-{stage * degree.tensor + rank:05d}.safetensors"


def mtp_name(degree: Degree, stage: int, rank: int) -> str:
    return shard_name(degree, stage, rank).replace("rank", "mtp")
