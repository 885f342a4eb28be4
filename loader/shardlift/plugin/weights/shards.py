"""Checks that a rank's shard matches the model that vLLM has built, and loads it."""

from pathlib import Path

import torch

from shardlift.artifact.compatibility import LayoutDiffers, method_difference, unrecorded_state
from shardlift.artifact.manifest import MANIFEST_NAME, ShardPart, parse_manifest
from shardlift.container.workspace import SHARDS_NAME
from shardlift.contract.engine_channel import RETRIED_REASONS
from shardlift.contract.model import Degree
from shardlift.feed.consumer import fill_tensors, shard_header
from shardlift.feed.stream_reader import StreamReader
from shardlift.feed.tensors import layout_difference
from shardlift.vllm_model.inventory import quantization_methods, stored_tensors
from shardlift.vllm_model.state import restore_state


def load(
    model: torch.nn.Module, run: Path, degree: Degree, place: tuple[int, int], *, mtp: bool
) -> None:
    """Fills the model from this worker's shard. Raises LayoutDiffers if the shard does not fit.

    `place` is the worker's pipeline stage and tensor rank. With `mtp`, the model is that rank's
    multi-token prediction draft model.
    """
    manifest = parse_manifest((run / SHARDS_NAME / MANIFEST_NAME).read_bytes())
    if degree != manifest.degree:
        raise LayoutDiffers(f"the shards are for {manifest.folder}, but vLLM runs {degree.folder}")
    shard = manifest.shard(*place)
    part = shard.mtp if mtp else shard
    if part is None:
        raise LayoutDiffers("vLLM drafts with layers of the checkpoint that the shards lack")
    tensors = stored_tensors(model)
    _refuse(_model_difference(part, model, tensors))
    stream = StreamReader(run, part.path, RETRIED_REASONS)
    _refuse(layout_difference(shard_header(stream), tensors))
    _refuse(restore_state(model, part.state or {}))
    fill_tensors(stream, tensors)


def _model_difference(
    part: ShardPart, model: torch.nn.Module, tensors: dict[str, torch.Tensor]
) -> str | None:
    if absent := [name for name, tensor in model.state_dict().items() if tensor.is_meta]:
        return f"{absent[0]} is only made while the original weights are read"
    for name, layer in model.named_modules():
        if getattr(getattr(layer, "moe_config", None), "pcp_size", 1) > 1:
            return f"the experts of {name} are also divided among the context ranks"
    methods = quantization_methods(model)
    return method_difference(part.quantization, methods) or unrecorded_state(part, tensors)


def _refuse(difference: str | None) -> None:
    if difference:
        raise LayoutDiffers(difference)
