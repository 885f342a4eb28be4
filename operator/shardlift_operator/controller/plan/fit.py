"""Checks whether a model fits a GPU: its weights, the KV cache of one longest request, and
overhead.

The result is DoesNotFit only when that is certain. An estimate that is too large gives MayNotFit.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import Literal

from shardlift.contract.model import ModelFacts
from shardlift_operator.controller.plan.footprint import (
    GIB,
    GpuPlacement,
    cache_bytes,
    has_cache,
    least_cache_bytes,
    request_length,
    weight_bytes,
)

OVERHEAD_BYTES = GIB
"""The GPU memory that is assumed for activations, CUDA graphs and library workspaces."""
DEFAULT_UTILIZATION = 0.92
_CAPPED_RELEASES = ("0.33",)  # later releases use all free memory unless told otherwise
_FALLBACK_LENGTH = 2048  # vLLM's own default
_LENGTH_STEP = 256
_SHORTEST_USEFUL_LENGTH = 512


@dataclass(frozen=True)
class Estimate:
    """The estimated memory use of a model on one GPU, in bytes."""

    weights: int
    cache: int
    """The KV cache of one request of `length` tokens."""
    overhead: int
    length: int
    available: int | None
    """The memory that the engine may use. None when the GPU's memory is unknown."""

    @property
    def needed(self) -> int:
        return self.weights + self.cache + self.overhead

    @property
    def fits(self) -> bool | None:
        return None if self.available is None else self.needed <= self.available


@dataclass(frozen=True)
class Fit:
    """The result of the check, with settings that would make the model fit if it does not."""

    estimate: Estimate
    reason: Literal["Fits", "MayNotFit", "DoesNotFit", "GpuMemoryUnknown"]
    message: str
    replicas_per_gpu: int | None = None
    concurrent_requests: int | None = None
    """How many requests of the full length one replica holds at once."""
    smallest_tensor_degree: int | None = None
    longest_length: int | None = None

    @property
    def holds(self) -> bool | None:
        return None if self.reason == "GpuMemoryUnknown" else self.reason == "Fits"


def gib(size: float) -> str:
    return f"{size / GIB:.1f} GiB"


def _fixed_cache(placement: GpuPlacement) -> int | None:
    """Returns the KV cache size from the arguments. With one, vLLM ignores its share of the GPU."""
    return placement.arguments.integer("--kv-cache-memory-bytes")


def _chosen_utilization(placement: GpuPlacement) -> float | None:
    """Returns the share of the GPU that the spec gives the engine, or None for vLLM's default."""
    if _fixed_cache(placement):
        return placement.fraction
    asked = placement.arguments.number("--gpu-memory-utilization") or 0
    if 0 < asked <= placement.fraction:
        return asked
    return DEFAULT_UTILIZATION * placement.fraction if placement.fraction < 1 else None


def estimate(model: ModelFacts, placement: GpuPlacement) -> Estimate:
    length = request_length(model, placement) or model.max_length or _FALLBACK_LENGTH
    memory, share = placement.gpu_bytes, _chosen_utilization(placement) or DEFAULT_UTILIZATION
    return Estimate(
        weights=weight_bytes(model, placement).likely,
        cache=cache_bytes(model, placement, length),
        overhead=OVERHEAD_BYTES,
        length=length,
        available=None if memory is None else int(memory * share),
    )


def _certain_shortfall(model: ModelFacts, placement: GpuPlacement, memory: int) -> str | None:
    """Returns why no replica could start even on the most favourable assumptions, if none could."""
    weights, cache = weight_bytes(model, placement).least, least_cache_bytes(model, placement)
    length, fixed = request_length(model, placement), _fixed_cache(placement)
    if fixed and cache > fixed:
        return (
            f"vLLM's layers need {gib(cache)} of KV cache for {length} tokens, but "
            f"--kv-cache-memory-bytes gives them {gib(fixed)}"
        )
    default = DEFAULT_UTILIZATION if placement.release in _CAPPED_RELEASES else 1
    # vLLM enforces its share of the GPU only when it sizes the KV cache from that share.
    enforced = has_cache(model, placement) and not fixed
    enforced = enforced and "--num-gpu-blocks-override" not in placement.arguments
    most = memory * ((_chosen_utilization(placement) or default) if enforced else 1)
    cache = (fixed or cache) if has_cache(model, placement) else 0
    if weights + cache <= most:
        return None
    needs = f"{gib(weights)} of weights"
    if weights <= most:
        needs += f" and {gib(cache)} of KV cache" + ("" if fixed else f" for {length} tokens")
    return f"Each GPU needs at least {needs}, but the engine may use only {gib(most)}"


def check_fit(model: ModelFacts, placement: GpuPlacement, *, memory_is_certain: bool = True) -> Fit:
    sizes = estimate(model, placement)
    needs = (
        f"Each GPU needs about {gib(sizes.needed)} ({gib(sizes.weights)} of weights, "
        f"{gib(sizes.cache)} of KV cache for {sizes.length} tokens, {gib(sizes.overhead)} of "
        "overhead)"
    )
    if placement.gpu_bytes is None or sizes.available is None:
        message = f"{needs}. The GPUs' memory is unknown, so this was not checked. Set gpu.memory."
        return Fit(sizes, "GpuMemoryUnknown", message)
    fixed = _fixed_cache(placement)
    cache_budget = min(sizes.available - sizes.weights - sizes.overhead, fixed or sizes.available)
    shortfall = _certain_shortfall(model, placement, placement.gpu_bytes)
    if sizes.cache <= cache_budget and not shortfall:
        return Fit(
            sizes,
            "Fits",
            f"{needs} of the {gib(sizes.available)} that the engine may use.",
            replicas_per_gpu=int(sizes.available / placement.fraction // sizes.needed),
            concurrent_requests=cache_budget // sizes.cache if sizes.cache else None,
        )
    degree = _smallest_tensor_degree(model, placement)
    length = _longest_length(model, placement, sizes.length, cache_budget)
    fix = _advice(model, placement, sizes, degree, length)
    fit = Fit(sizes, "DoesNotFit", f"{shortfall}. {fix}", 0, None, degree, length)
    if shortfall and memory_is_certain:
        return fit
    limit = f"the engine may use only {gib(sizes.available)}"
    if fixed and sizes.fits:
        limit = f"--kv-cache-memory-bytes gives the cache only {gib(fixed)}"
    doubt = "This is an estimate" if memory_is_certain else "A node with larger GPUs may yet join"
    message = f"{needs}, but {limit}. {doubt}, so nothing is stopped. {fix}"
    return replace(fit, reason="MayNotFit", message=message)


def _advice(
    model: ModelFacts,
    placement: GpuPlacement,
    sizes: Estimate,
    degree: int | None,
    length: int | None,
) -> str:
    ways = [f"parallelism.tensor: {degree}"] if degree else []
    ways += [f"model.maxLength: {length}"] if length else []
    if placement.fraction < 1 and estimate(model, replace(placement, fraction=1)).fits:
        share = math.ceil(100 * placement.fraction * sizes.needed / (sizes.available or 1)) / 100
        ways.append(f"gpu.fraction: {share:g}")
    if ways:
        return f"Set {', or '.join(ways)}."
    return "Raise parallelism.pipeline, or use larger GPUs or a quantized checkpoint."


def _smallest_tensor_degree(model: ModelFacts, placement: GpuPlacement) -> int | None:
    larger = sorted(degree for degree in model.tensor_degrees if degree > placement.tensor)
    # The cache sizes that vLLM's layers reported hold only for the degree that was sliced.
    others = (replace(placement, tensor=degree, reported=()) for degree in larger)
    return next((other.tensor for other in others if estimate(model, other).fits), None)


def _longest_length(
    model: ModelFacts, placement: GpuPlacement, asked: int, cache_budget: int
) -> int | None:
    lengths = range(_SHORTEST_USEFUL_LENGTH, asked, _LENGTH_STEP)
    fitting = bisect_right(lengths, cache_budget, key=lambda n: cache_bytes(model, placement, n))
    return lengths[fitting - 1] if fitting else None
