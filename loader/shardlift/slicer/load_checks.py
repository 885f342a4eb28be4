"""Checks that a checkpoint filled a rank's parameters, and that a shard can reproduce the load."""

import re
from collections.abc import Sequence

import torch
from vllm.model_executor.layers.vocab_parallel_embedding import VocabParallelEmbedding

from shardlift.contract.slicer_protocol import unsliceable
from shardlift.errors import ShardliftError
from shardlift.slicer.load_trace import LoadTrace
from shardlift.slicer.rank_file import RankFile
from shardlift.sources.tensors import BROKEN_CHECKPOINT, name_some
from shardlift.vllm_model.inventory import stored_tensors

# Parameters that are complete without the checkpoint: KV cache scales have defaults,
# a bound comes from the config, and sentence-transformers' projections from their own files.
_SELF_SUFFICIENT = re.compile(
    r"\.(q|k|v|prob)_(scale|zero_point)$|\.input_scale_ub$|\bpooler\..*\bprojector\."
)


def refuse_unsliceable(model: torch.nn.Module) -> None:
    """Raises if the model needs a second checkpoint, or is quantized while it loads."""
    if getattr(model, "secondary_weights", None):
        raise unsliceable("it takes weights from a second checkpoint")
    for name, layer in model.named_modules():
        if getattr(getattr(layer, "quant_method", None), "uses_meta_device", False):
            raise unsliceable(f"{name} is quantized while it loads, on the serving device")


def unstored_tensors(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Returns the tensors that a model holds outside its state dict, such as rotary caches."""
    state = model.state_dict()
    return {
        path: value
        for prefix, layer in model.named_modules()
        for name, value in (*vars(layer).items(), *layer.named_buffers(recurse=False))
        if isinstance(value, torch.Tensor) and (path := f"{prefix}.{name}".lstrip(".")) not in state
    }


def refuse_side_effects(
    model: torch.nn.Module, file: RankFile, trace: LoadTrace, lost_state: Sequence[str]
) -> None:
    """Raises if loading the checkpoint changed something that loading a shard would not.

    Loading a shard only fills the state dict and restores plain attributes.
    """
    stored = stored_tensors(model)
    changed = trace.unstored_writes | (stored.keys() ^ file.tensors.keys()) | set(lost_state)
    for name in stored.keys() & file.tensors.keys():
        now, home = stored[name], file.tensors[name]
        if (now.data_ptr(), now.shape, now.stride()) != (
            home.data_ptr(),
            home.shape,
            home.stride(),
        ):
            changed.add(name)
    if changed:
        raise unsliceable(f"vLLM derives {name_some(changed)} while it reads the checkpoint")


def account_for_parameters(
    model: torch.nn.Module, file: RankFile, trace: LoadTrace, *, drafts: bool
) -> None:
    """Raises if the checkpoint leaves any element of a parameter unset.

    Buffers and parameters with defaults that it does not set keep their initial values.
    """
    parameters = dict(model.named_parameters(remove_duplicate=False))
    missing, partial = [], []
    for name, tensor in file.tensors.items():
        written = trace.elements_written(name)
        if name not in parameters or _SELF_SUFFICIENT.search(name):
            if not written:
                file.keep_initial(name)
        elif not written and not _is_optional(model, name, drafts=drafts):
            # Tied parameters have several names, and the first is the checkpoint's.
            missing.append(next(n for n, p in parameters.items() if p is parameters[name]))
        elif 0 < written < tensor.numel() and not _may_have_gaps(model, name):
            partial.append(name)
    if missing:
        raise ShardliftError(
            f"The checkpoint has no tensor for {name_some(missing)}. "
            "Check that it is complete and that config.json belongs to it.",
            BROKEN_CHECKPOINT,
        )
    if partial:
        found = trace.sources_of(partial[0])
        absent = _absent_parts(model, partial[0], found)
        cause = f"lacks {name_some(absent)}" if absent else f"has only {name_some(found)}"
        raise ShardliftError(
            f"The checkpoint {cause}, which leaves part of {partial[0]} unset. "
            "Check that it is complete and that config.json belongs to it.",
            BROKEN_CHECKPOINT,
        )


def _is_optional(model: torch.nn.Module, name: str, *, drafts: bool) -> bool:
    """Whether the checkpoint may leave a parameter unset.

    That holds for expert biases that the architecture does not have, and for the embeddings that a
    draft model borrows from its target.
    """
    layer = model.get_submodule(name.rpartition(".")[0])
    if (experts := getattr(layer, "moe_config", None)) is not None:
        return name.endswith((".w13_bias", ".w2_bias")) and not experts.has_bias
    return drafts and isinstance(layer, VocabParallelEmbedding)


def _may_have_gaps(model: torch.nn.Module, name: str) -> bool:
    """Whether the checkpoint may set only part of a parameter.

    A layer that is fused in the checkpoint has one scale for several slots, and experts may be
    padded.
    """
    if type(model.get_parameter(name)).__name__ == "PerTensorScaleParameter":
        return True
    experts = getattr(model.get_submodule(name.rpartition(".")[0]), "moe_config", None)
    return experts is not None and (
        (experts.hidden_dim, experts.intermediate_size_per_partition)
        != (experts.hidden_dim_unpadded, experts.intermediate_size_per_partition_unpadded)
    )


def _absent_parts(model: torch.nn.Module, name: str, found: list[str]) -> list[str]:
    """Returns the checkpoint's names for the missing parts of a fused parameter."""
    for fused, parts in getattr(model, "packed_modules_mapping", {}).items():
        if f".{fused}." in name and any(f".{part}." in seen for part in parts for seen in found):
            absent = [part for part in parts if not any(f".{part}." in seen for seen in found)]
            return [name.replace(f".{fused}.", f".{part}.") for part in absent]
    return []
