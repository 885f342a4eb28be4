"""Stands in for vLLM's GPU worker: it builds and loads a rank with vLLM's code, and no kernel."""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import simulated_torch
import torch


def report_start(pipe):
    pipe.send(simulated_torch.AT_BIRTH)


class Witness:
    """A worker class for a real `vllm serve`, which records how it was started and then sleeps."""

    def __init__(self, rank, **_):
        start = simulated_torch.AT_BIRTH | {"threads": torch.get_num_threads()}
        Path(os.environ["WITNESS_FOLDER"], f"{rank}.json").write_text(json.dumps(start))
        time.sleep(600)


def become_rank(config, me):
    """Sets up fake process groups for one rank, in vLLM's own order.

    The groups know their members, but cannot communicate.
    """
    from vllm.distributed import parallel_state
    from vllm.v1.attention.ops import cp_common

    cp_common.symm_mem_available = False  # the ranks share no memory either
    sizes = config.parallel_config
    shape = (sizes.pipeline_parallel_size, sizes.prefill_context_parallel_size, -1)
    grid = torch.arange(sizes.world_size).view(shape)
    stage, context, rank = (grid == me).nonzero()[0]
    groups = {
        "_WORLD": grid,
        "_PP": grid[:, context, rank],
        "_PCP": grid[stage, :, rank],
        **dict.fromkeys(("_TP", "_ETP"), grid[stage, context]),
        **dict.fromkeys(("_EP", "_EPLB"), grid[stage]),
        **dict.fromkeys(("_DP", "_DCP"), grid[stage, context, rank]),
    }
    for name, members in groups.items():
        ranks = members.flatten().tolist()
        group = parallel_state.GroupCoordinator.__new__(parallel_state.GroupCoordinator)
        group.rank = group.local_rank = me
        group.ranks, group.world_size, group.rank_in_group = ranks, len(ranks), ranks.index(me)
        group.unique_name, group.device = name, torch.device("cpu")
        group.device_group = SimpleNamespace(size=ranks.__len__, rank=group.rank_in_group.__int__)
        group.cpu_group = group.device_communicator = None
        setattr(parallel_state, name, group)


def load_models(config):
    """Returns the target model and any drafter, loaded but not yet repacked for the device."""
    from vllm.config import replace, set_current_vllm_config
    from vllm.distributed import get_pp_group
    from vllm.model_executor.model_loader import base_loader, get_model

    base_loader.process_weights_after_loading = lambda *_: None
    torch.manual_seed(0)
    with set_current_vllm_config(config):
        models = {"target": get_model(vllm_config=config)}
        if (drafting := config.speculative_config) and get_pp_group().is_last_rank:
            draft, prefix = drafting.draft_model_config, ""
            if drafting.method == "draft_model":
                config, prefix = replace(config, model_config=draft, quant_config=None), "draft"
            models["draft"] = get_model(vllm_config=config, model_config=draft, prefix=prefix)
    return torch.nn.ModuleDict(models)


def contents(model):
    """Returns a model's tensors and plain attributes by path, using none of Shardlift's code."""
    found = {}
    for prefix, layer in model.named_modules():
        owners = {"": layer, ".quant_method": getattr(layer, "quant_method", None)}
        owners |= {f".{name}": each for name, each in layer.named_parameters(recurse=False)}
        for path, owner in owners.items():
            for name, value in getattr(owner, "__dict__", {}).items():
                is_folder = isinstance(value, str) and os.path.isdir(value)
                if name == "_loaded_params":  # vLLM's list for later updates of the weights
                    continue
                if (is_plain(value) and not is_folder) or isinstance(value, torch.Tensor):
                    found[f"{prefix}{path}.{name}"] = value
    return found | dict(model.named_parameters()) | dict(model.named_buffers())


def is_plain(value):
    if isinstance(value, list | tuple | set):
        return all(map(is_plain, value))
    return value is None or isinstance(value, bool | int | float | str)


def differences(ours, stock):
    def same(one, other):
        if not isinstance(one, torch.Tensor) or not isinstance(other, torch.Tensor):
            return type(one) is type(other) and (one == other or repr(one) == repr(other))
        if (one.dtype, one.shape, one.is_meta) != (other.dtype, other.shape, other.is_meta):
            return False
        bits = (each.reshape(-1).contiguous().view(torch.uint8) for each in (one, other))
        return one.is_meta or torch.equal(*bits)

    absent = object()
    return sorted(n for n in ours | stock if not same(ours.get(n, absent), stock.get(n, absent)))
