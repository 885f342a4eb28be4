"""Finds the modules of a LoRA adapter that vLLM would silently ignore. No I/O.

vLLM applies a module's tensors only if its whole name is that of a layer, after a few renamings
that depend on the architecture. Inspection has no vLLM, so it compares the names with those in the
model's checkpoint and allows for those renamings. What it cannot judge, it leaves to the engine.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from shardlift.contract.arguments import EngineArguments
from shardlift.sources.model_config import Config
from shardlift.sources.tensors import name_some

_TOWER_FLAG = "--enable-tower-connector-lora"
_WRAPPER = re.compile(r"(?:^|\.)(_orig_mod|_\w+_wrapped_module|base_model)\.|^(module)\.")
_IN_A_LAYER = re.compile(r"((?:.*?\.)??)((?:layers?|h|blocks)\.\d{1,6})\.(.+)")
_TOWER = re.compile(r"vis(ion|ual)|audio|speech|projector|connector")
_TOWER_CONFIGS = ("vision_config", "audio_config")
_TAKES_MULTIMODAL_NAMES = ("gemma4", "qwen3_5", "muse_glimmer")
"""Model types whose text-only variant also accepts the tensor names of the multimodal variant."""
_MULTIMODAL_PREFIXES = ("model.language_model.", "language_model.model.")
_POOLING_ROOT = re.compile(r"^(model|bert|roberta)\.")
_HEADS = ("lm_head", "score", "classifier")
_FUSED = (("qkv_proj", "q_proj", "k_proj", "v_proj"), ("gate_up_proj", "gate_proj", "up_proj"))
_NOT_LINEAR = re.compile(r"\w*norm|self_attn|mlp")
_NEVER_FUSED = ("o_proj", "down_proj", "lm_head", "embed_tokens")


@dataclass(frozen=True)
class Targets:
    """The layers of a model that an adapter can change."""

    tensors: Collection[str]
    """The names of the checkpoint's tensors. Empty when its format does not list them."""
    config: Config
    arguments: EngineArguments
    pools: bool
    """Whether the model has a pooling task: it embeds, ranks or classifies."""

    def problems(self, modules: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yields the cause and the fix for each kind of module that would have no effect."""
        rename = "Rename its tensors to match the model's"
        for name in modules:
            if wrapper := _WRAPPER.search(name):
                fix = f"Remove {wrapper[1] or wrapper[2]}. from the names of its tensors"
                yield _no_effect([name]), f"{fix}, or unwrap the model before saving it"
        # Multi-token prediction (MTP) layers never change an answer.
        own = [name for name in modules if not (self.is_tower(name) or name.startswith("mtp."))]
        if strays := [name for name in own if not self._has_prefix(name)]:
            example = f", which begin with {min(self._prefixes)}" if any(self._prefixes) else ""
            yield _no_effect(strays), f"{rename}{example.rstrip('.')}, or serve it on its own base"
        if absent := [name for name in own if not self._has_module(name)]:
            yield _no_effect(absent), f"This model has no such layers. {rename}"
        if others := [name for name in own if _NOT_LINEAR.fullmatch(name.rpartition(".")[2])]:
            yield _no_effect(others), "vLLM adapts only linear layers and embeddings. Merge it"
        if excluded := [name for name in own if self._is_excluded(name)]:
            yield _no_effect(excluded), "Add them to --lora-target-modules, or remove that argument"

    def tower_problem(self, trained: Collection[str]) -> tuple[str, str]:
        """The cause and the fix for trained encoder modules that vLLM would ignore."""
        return _no_effect(trained), f"Add the engine argument {_TOWER_FLAG}, or merge the adapter"

    def idle_problem(self, modules: Collection[str]) -> tuple[str, str]:
        """The cause and the fix for an adapter that has no module which changes an answer."""
        return _no_effect(modules), "Train it on the language model's own layers"

    def applies(self, module: str) -> bool:
        """Whether a module that passed `problems` can change an answer."""
        if self.is_tower(module):
            return self.arguments.is_on(_TOWER_FLAG)
        return not module.startswith("mtp.")

    def ignores(self, module: str) -> bool:
        """Whether the module is in an encoder that runs, and that vLLM would run unchanged."""
        is_chosen = self.arguments.is_on(_TOWER_FLAG) or self.arguments.is_on(
            "--language-model-only"
        )
        return self.is_tower(module) and not is_chosen

    def is_tower(self, module: str) -> bool:
        """Whether the module prepares images or sound for the language model."""
        outside_layers = layer[1] if (layer := _IN_A_LAYER.fullmatch(module)) else module
        return self._is_multimodal and bool(_TOWER.search(outside_layers))

    @cached_property
    def _is_multimodal(self) -> bool:
        return any(self.config.get(key) for key in (*_TOWER_CONFIGS, "thinker_config"))

    @cached_property
    def _modules(self) -> set[str]:
        """The names of the language model's modules, and of all their parent modules."""
        paths = (name.split(".") for name in self.tensors if not self.is_tower(name))
        return {".".join(path[:end]) for path in paths for end in range(1, len(path))}

    @cached_property
    def _layers(self) -> list[re.Match[str]]:
        return [layer for name in self._modules if (layer := _IN_A_LAYER.fullmatch(name))]

    @cached_property
    def _prefixes(self) -> set[str]:
        """What comes before the list of layers in the checkpoint's names, such as `model.`."""
        return {layer[1] for layer in self._layers if not layer[1].startswith("mtp.")}

    @cached_property
    def _in_layers(self) -> set[tuple[str, str]]:
        return {(layer[2], layer[3]) for layer in self._layers}

    @cached_property
    def _has_experts(self) -> bool:
        return any("expert" in name or "moe" in name for name in self.tensors)

    def _has_prefix(self, module: str) -> bool:
        if layer := _IN_A_LAYER.fullmatch(module):
            return self._takes_prefix(layer[1])
        prefix, dot, leaf = module.rpartition(".")
        if leaf == "embed_tokens":
            return self._takes_prefix(prefix + dot)
        is_exact = self.tensors and not (self._is_multimodal or self.pools)
        return not is_exact or module in _HEADS or module in self._modules

    def _takes_prefix(self, prefix: str) -> bool:
        known, kind = self._prefixes, str(self.config.get("model_type"))
        if prefix == "model." or prefix in known:
            return True
        if prefix in _MULTIMODAL_PREFIXES:
            return self._is_multimodal or kind.startswith(_TAKES_MULTIMODAL_NAMES)
        if self.pools and _POOLING_ROOT.sub("", prefix) in {
            _POOLING_ROOT.sub("", p) for p in known
        }:
            return True
        if self._is_multimodal and not known & {"model.", *_MULTIMODAL_PREFIXES}:
            return True  # each such architecture renames modules in its own way
        return not known and (self.pools or prefix not in ("", "model.model."))

    def _has_module(self, module: str) -> bool:
        layer = _IN_A_LAYER.fullmatch(module)
        if not (layer and self._layers):
            return True
        if "experts" in module.split(".") and not self._has_experts:
            return False
        # Checkpoints store experts in many forms, so only the block that holds them is compared.
        inside = re.sub(r"(^|\.)experts(\..*)?$", "", layer[3])
        if self.config.get("model_type") == "gpt_oss":
            inside = re.sub(r"^attn\.", "self_attn.", inside)
        return not inside or (layer[2], inside) in self._in_layers

    def _is_excluded(self, module: str) -> bool:
        """Whether --lora-target-modules excludes the module. A fused layer counts as a whole."""
        chosen, leaf = self.arguments.values("--lora-target-modules"), module.rpartition(".")[2]
        group = next(
            (each for each in _FUSED if leaf in each), (leaf,) if leaf in _NEVER_FUSED else ()
        )
        if not (chosen and group) or "experts" in module.split("."):
            return False
        return not any(name.rpartition(".")[2] in group for name in chosen)


def _no_effect(modules: Collection[str]) -> str:
    return f"vLLM would load its tensors for {name_some(modules)} to no effect"
