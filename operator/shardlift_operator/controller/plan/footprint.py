"""Estimates how much of one GPU's memory a model takes, given the engine's arguments.

Each size is computed twice: as a best estimate and as a lower bound. Only the lower bound may stop
a deployment.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from shardlift.contract.arguments import EngineArguments, read_arguments, wants_mtp
from shardlift.contract.model import CacheLayers, Heads, ModelFacts, WeightParts
from shardlift_operator.controller.plan.quantization import (
    FEWEST_BITS,
    cache_bits,
    has_own_config,
    weight_bits,
)

GIB = 1 << 30
_UNCLASSIFIED_SHARE = 0.15
"""The share of the weights that may be encoders or MTP layers, which vLLM does not always load.

It is used for facts from an earlier release, which do not break the weights down.
"""


@dataclass(frozen=True)
class GpuPlacement:
    """How a model is to run on its GPUs: their memory, the parallelism and the arguments."""

    gpu_bytes: int | None
    tensor: int = 1
    pipeline: int = 1
    context: int = 1
    max_length: int | None = None
    fraction: float = 1.0
    generates: bool = True
    engine_args: tuple[str, ...] = ()
    release: str | None = None
    """vLLM's release, where it is known."""
    draft_bytes: int = 0
    reported: tuple[tuple[CacheLayers, ...], ...] = ()
    """The KV cache needs that vLLM's layers reported for each stage when this degree was sliced."""

    @cached_property
    def arguments(self) -> EngineArguments:
        return read_arguments(self.engine_args)

    @cached_property
    def loads_mtp(self) -> bool:
        return not self.draft_bytes and wants_mtp(self.engine_args)


@dataclass(frozen=True)
class ByteEstimate:
    """A size in bytes, as a best estimate and a lower bound."""

    likely: int
    least: int


def weight_bytes(model: ModelFacts, placement: GpuPlacement) -> ByteEstimate:
    """Returns the weights' size on one GPU, after quantization, parallelism and offloading."""
    arguments = placement.arguments
    parts = model.weight_parts or WeightParts(
        doubtful=int(model.weight_bytes * _UNCLASSIFIED_SHARE)
    )
    matrices = max(model.weight_bytes - sum(parts.model_dump().values()), 0)
    # Prefill context parallelism spreads the experts, and copies the rest.
    experts = parts.experts / placement.context
    (matrix_share, expert_share), least_share = _quantized_shares(model, arguments)
    mtp = parts.mtp * placement.loads_mtp
    limits = arguments.json("--limit-mm-per-prompt")
    encoders = parts.encoders
    if arguments.is_on("--language-model-only") or (limits and not any(limits.values())):
        encoders = 0

    likely = (matrices + parts.doubtful) * matrix_share + (experts + mtp) * expert_share
    likely += parts.unquantized + encoders
    # Any of these could be experts under another name, or an encoder whose limit is 0.
    spreadable = (matrices + mtp + (0 if limits else encoders)) / placement.context
    least = (spreadable + experts) * least_share + parts.unquantized
    if arguments.is_on("--mm-encoder-only"):
        likely, least = encoders, 0

    ranks = placement.tensor * placement.pipeline
    likely, least = (likely + placement.draft_bytes) / ranks, least / ranks
    least += placement.draft_bytes * _least_draft_share(arguments) / ranks
    return ByteEstimate(*(_after_offloading(size, arguments) for size in (likely, least)))


def _quantized_shares(
    model: ModelFacts, arguments: EngineArguments
) -> tuple[tuple[float, float], float]:
    """Returns the fractions of their stored size that weights keep after loading.

    The pair is the estimate for ordinary matrices and for experts. The last value is a lower bound
    for both.
    """
    stored = _value_bits(model)
    if model.quantization:  # --quantization only names what the checkpoint already is
        return (1, 1), FEWEST_BITS / stored if has_own_config(arguments) else 1
    bits = weight_bits(arguments)
    shares = (bits.matrices or stored) / stored, (bits.experts or stored) / stored
    return shares, FEWEST_BITS / stored if bits.is_estimate else min(shares)


def _least_draft_share(arguments: EngineArguments) -> float:
    """Returns the smallest fraction of a draft model's checkpoint that vLLM may load.

    A draft may store an LM head that it ties to its embeddings. Some drafts borrow both from the
    target model.
    """
    config = arguments.speculative_config()
    return 0.75 if config.get("method") == "draft_model" and "quantization" not in config else 0


def _after_offloading(size: float, arguments: EngineArguments) -> int:
    if (group := arguments.integer("--offload-group-size") or 0) > 0:
        size *= 1 - min((arguments.integer("--offload-num-in-group") or 1), group) / group
    offloaded = arguments.number("--cpu-offload-gb") or 0
    return math.ceil(max(size - offloaded * GIB, 0) if offloaded > 0 else size)


def request_length(model: ModelFacts, placement: GpuPlacement) -> int | None:
    """Returns the context length in tokens that vLLM's KV cache must hold.

    Returns None if that length is unknown, or if vLLM may shorten it.
    """
    arguments = placement.arguments
    if given := arguments.integer("--max-model-len") or placement.max_length:
        return given if given > 0 else None
    # Facts from an earlier release have no `length_limit`, and their length ignores --hf-overrides.
    if model.length_limit is None or arguments.is_on("--disable-sliding-window"):
        return None
    return model.max_length


def has_cache(model: ModelFacts, placement: GpuPlacement) -> bool:
    """Whether the model keeps a KV cache. A decoder does, even when it only embeds or scores."""
    is_decoder = model.architecture.endswith("ForCausalLM") or any(placement.reported)
    return placement.generates or is_decoder


def cache_bytes(model: ModelFacts, placement: GpuPlacement, length: int) -> int:
    """Returns the estimated KV cache of one request, on the rank that holds the most."""
    if not has_cache(model, placement):
        return 0
    if placement.reported:
        return max(_reported_stages(model, placement, length))
    usual = Heads(count=model.kv_heads, values=2 * model.head_size)

    def token_bytes(heads: Heads | None) -> float:
        # KV heads are replicated when there are fewer heads than ranks. MLA's latent always is.
        heads = heads or usual
        values = model.latent_size or math.ceil(heads.count / placement.tensor) * heads.values
        return values * (_cache_bits(model, placement.arguments) or _value_bits(model)) / 8

    full = model.layers if model.full_attention_layers is None else model.full_attention_layers
    full += (model.mtp_layers or 0) * placement.loads_mtp
    spread = length / _decode_context(placement)
    window = min(length, model.sliding_window or length)
    total = full * token_bytes(model.full_heads) * (spread + (model.encoder_tokens or 0))
    total += model.sliding_layers * token_bytes(model.sliding_heads) * window
    total += (model.index_bytes or 0) * spread + (model.state_bytes or 0) / placement.tensor
    return math.ceil(total / placement.pipeline)


def least_cache_bytes(model: ModelFacts, placement: GpuPlacement) -> int:
    """Returns a lower bound on the KV cache of one longest request.

    It is 0 unless vLLM's layers reported their needs, and vLLM must hold all of that on the GPU.
    """
    arguments = placement.arguments
    sized_otherwise = (
        "--num-gpu-blocks-override" in arguments
        or "--hf-config-path" in arguments
        or "--kv-transfer-config" in arguments
        or arguments.is_on("--mm-encoder-only")
        or bool(
            {"hisparse_config", "hisparse-config"} & arguments.json("--attention-config").keys()
        )
    )
    length = request_length(model, placement)
    if sized_otherwise or not (placement.reported and length):
        return 0
    # The weights are known only as an average over the stages, so the cache is averaged too.
    stages = _reported_stages(model, placement, length, FEWEST_BITS)
    return sum(stages) // len(stages)


def _reported_stages(
    model: ModelFacts, placement: GpuPlacement, length: int, unknown_bits: int | None = None
) -> list[int]:
    arguments = placement.arguments
    bits = _cache_bits(model, arguments, unknown=unknown_bits) or math.inf
    narrower_state = "--mamba-cache-dtype" in arguments or "--mamba-ssm-cache-dtype" in arguments

    def size(layers: CacheLayers) -> float:
        tokens = min(length / _decode_context(placement), layers.window or length)
        share = min(bits / (8 * max(layers.element_bytes, 1)), 1)
        state = layers.state_bytes / (2 if narrower_state else 1)
        return layers.count * (layers.token_bytes * share * tokens + state)

    return [math.ceil(sum(map(size, stage))) for stage in placement.reported]


def _decode_context(placement: GpuPlacement) -> int:
    return max(placement.arguments.integer("--decode-context-parallel-size") or 1, 1)


def _value_bits(model: ModelFacts) -> int:
    return 32 if model.dtype == "float32" else 16


def _cache_bits(
    model: ModelFacts, arguments: EngineArguments, unknown: int | None = None
) -> float | None:
    """Returns the bits of one cached value, or None when the cache has the model's own dtype.

    A dtype that only a newer vLLM knows gives `unknown`.
    """
    name = arguments.value("--kv-cache-dtype") or "auto"
    return model.cache_bits if name == "auto" else cache_bits(name) or unknown
