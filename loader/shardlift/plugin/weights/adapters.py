"""Makes vLLM refuse a LoRA adapter whose tensors match no layer, or whose values are useless.

vLLM checks only the last part of each tensor's name, and silently skips the tensors that it then
cannot place. The inspect Job finds most of these, but only a worker knows the model's layers
exactly.

Private vLLM names, tried on 0.33.0: `WorkerLoRAManager._load_adapter` and `_adapter_manager`, and
the latter's `modules`, `packed_modules`, `is_pooling_model`, `_get_lora_layer_weights` and
`_get_text_lora_names`.
"""

import contextlib
import functools
import logging
import sys
from types import ModuleType
from typing import Any

from shardlift.plugin.fast_start.import_hooks import after_import
from shardlift.sources.tensors import name_some

_MODULE = "vllm.lora.worker_manager"
_hooks = contextlib.ExitStack()

log = logging.getLogger(__name__)


@functools.cache
def refuse_unused_tensors() -> None:
    """Installs the check for every adapter that this process loads after the call."""
    if module := sys.modules.get(_MODULE):
        _add_check(module)
    else:  # only workers need that module, and importing it would slow other processes' start
        _hooks.enter_context(after_import(_MODULE, _add_check))


def _add_check(module: ModuleType) -> None:
    load = getattr(getattr(module, "WorkerLoRAManager", None), "_load_adapter", None)
    if load is None:
        log.warning("This vLLM loads adapters in another way, so only inspection checks them.")
        return

    def load_and_check(worker: Any, request: Any) -> Any:
        adapter = load(worker, request)
        if not _replies_last():
            return adapter
        try:
            unused = _unused_modules(worker._adapter_manager, adapter)
            problem = _value_problem(worker._adapter_manager, adapter)
        except AttributeError as error:
            log.warning("Only inspection checks adapters with this vLLM: %s", error)
            return adapter
        if unused:
            raise ValueError(
                f"The adapter {request.lora_name} has tensors for {name_some(unused)}, which vLLM "
                "would not apply to this model. Check their names against the model's, and any "
                "--lora-target-modules, or merge the adapter into its base model."
            )
        if problem:
            raise ValueError(f"The adapter {request.lora_name} {problem}. Check its training.")
        return adapter

    module.WorkerLoRAManager._load_adapter = load_and_check


def _replies_last() -> bool:
    """Whether the engine reads this worker's reply after those of all other workers.

    Only that worker may raise. The engine stops reading at the first error, and would mistake any
    unread replies for the replies to its next call.
    """
    from vllm.distributed import get_pp_group, get_tp_group

    return bool(get_pp_group().is_last_rank and get_tp_group().is_last_rank)


def _unused_modules(manager: Any, adapter: Any) -> list[str]:
    """Returns the adapter's modules that would change the model, but that match no layer."""
    names = [
        *manager.modules,
        *(part for parts in manager.packed_modules.values() for part in parts),
        *(f"{name}.base_layer" for name in manager.modules if name.endswith(".experts")),
    ]
    used = {id(manager._get_lora_layer_weights(adapter, name)) for name in names}
    elsewhere = _absent_prefixes(manager)
    return [
        name
        for name, weights in adapter.loras.items()
        if id(weights) not in used and not f"{name}.".startswith(elsewhere)
        if weights.lora_b is None or weights.lora_b.any()  # lora_b is zero until it is trained
    ]


def _value_problem(manager: Any, adapter: Any) -> str | None:
    """Returns why the adapter's values are useless, to follow "The adapter NAME", or None."""
    whole = {
        n: w for n, w in adapter.loras.items() if w.lora_a is not None and w.lora_b is not None
    }
    if broken := [
        name
        for name, weights in whole.items()
        if not (weights.lora_a.isfinite().all() and weights.lora_b.isfinite().all())
    ]:
        return f"has NaN or infinite values in {name_some(broken)}"
    has_effect = any(w.scaling and w.lora_a.any() and w.lora_b.any() for w in whole.values())
    # A classifier's adapter may have trained nothing but its head.
    if whole and not has_effect and not manager.is_pooling_model:
        return f"is zero in each of {name_some(whole)}, so it has no effect"
    return None


def _absent_prefixes(manager: Any) -> tuple[str, ...]:
    """Returns an adapter's name prefixes for layers that are disabled, or in other stages."""
    return tuple(
        f"{alias}."
        for name, module in manager.model.named_modules(remove_duplicate=False)
        if type(module).__name__.endswith("MissingLayer")
        for alias in (name, name.removeprefix("model."), *manager._get_text_lora_names(name))
    )
