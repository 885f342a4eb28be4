"""Checks that vLLM would load a LoRA adapter onto a model, and apply all of it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, compress

from shardlift.artifact.header import TensorEntry
from shardlift.contract.arguments import EngineArguments
from shardlift.contract.model import ModelFacts, Task
from shardlift.contract.model_tasks import POOLING_TASKS
from shardlift.errors import ShardliftError
from shardlift.sources.adapter_targets import Targets
from shardlift.sources.adapter_values import value_problems
from shardlift.sources.checkpoint import ADAPTER_CONFIG_FILE, Checkpoint
from shardlift.sources.facts import is_float
from shardlift.sources.model_config import Config
from shardlift.sources.pickles import saved_shapes
from shardlift.sources.tensors import name_some

_LARGEST_RANK = 512
_PEFT_PREFIX = "base_model.model."
_SAMPLE_BYTES, _READS_AT_ONCE = 4096, 16
_HEADS = ("classifier", "score")
_MERGE = "Merge it into its base model with merge_and_unload(), and serve the result"
_UNSUPPORTED = {
    "use_dora": "DoRA",
    "lora_bias": "a bias in its LoRA layers",
    "alora_invocation_tokens": "activated LoRA",
    "layer_replication": "replicated layers",
    "use_bdlora": "block-diagonal LoRA",
    "use_qalora": "QA-LoRA",
    "trainable_token_indices": "trained tokens",
}
# Other initializations, such as PiSSA and LoftQ, change the base model's weights as well.
_PLAIN_INITS = ("gaussian", "eva", "orthogonal", "mica", "lora_ga")
_LORA_TENSOR = re.compile(r"(.+)\.lora_(?:([AB])\.weight|embedding_([AB]))")
_HEAD_TENSOR = re.compile(r"(.*\.)?(classifier|score)\.(weight|bias)")
_SKIPPED_TENSORS = (".embed_tokens.base_layer.weight", ".lm_head.base_layer.weight")
_IN_A_LAYER = re.compile(r"(?:^|\.)(?:layers?|h|blocks)\.(\d{1,6})\.(.+)")
_TOWER = re.compile(r"vis|audio|speech|encoder|projector|connector|mtp")
_READS_HIDDEN_STATE = ("self_attn.q_proj", "self_attn.v_proj", "mlp.gate_proj", "mlp.up_proj")


@dataclass(frozen=True)
class AdapterBase:
    """The model that adapters are served on."""

    facts: ModelFacts
    tensors: Mapping[str, TensorEntry]
    """The checkpoint's tensors. Empty when its format does not list them."""
    task: Task
    config: Config
    arguments: EngineArguments

    @property
    def max_rank(self) -> int | None:
        return self.arguments.integer("--max-lora-rank")


@dataclass(frozen=True)
class _Place:
    """A module's name without its prefix, which differs between an adapter and its model."""

    in_tower: bool
    """Whether the module is outside the language model's own layers, as a vision encoder is."""
    layer: int
    module: str


def check_adapter(adapter: Checkpoint, base: AdapterBase) -> None:
    """Raises `InvalidAdapter` if vLLM would refuse the adapter, or silently ignore part of it."""
    # Only the first problem is taken, so each check may rely on those before it.
    for cause, fix in chain(
        _setting_problems(adapter.config, base), _tensor_problems(adapter, base)
    ):
        message = f"The adapter {adapter.snapshot.uri} cannot be served: {cause}. {fix}."
        raise ShardliftError(message, "InvalidAdapter")


def largest_rank(adapter: Checkpoint) -> int:
    """Returns the largest LoRA rank of an adapter that has passed `check_adapter`."""
    return max(rank for rank in _ranks(adapter.config) if isinstance(rank, int))


def _ranks(config: Config) -> list[object]:
    patterns = config.get("rank_pattern")
    return [config.get("r"), *(patterns.values() if isinstance(patterns, dict) else ())]


def _setting_problems(config: Config, base: AdapterBase) -> Iterator[tuple[str, str]]:
    if (kind := str(config.get("peft_type") or "LORA").upper()[:64]) != "LORA":
        yield f"its peft_type is {kind}, and vLLM takes only LORA", "Train it as a LoRA adapter"
    ranks = _ranks(config)
    valid = [rank for rank in ranks if isinstance(rank, int) and rank > 0]
    is_scaled = isinstance(config.get("lora_alpha"), int | float)
    if valid != ranks or not is_scaled or "target_modules" not in config:
        cause = f"{ADAPTER_CONFIG_FILE} needs a positive r, a lora_alpha and target_modules"
        yield cause, "Use the file that PEFT saved"
    if max(valid) > _LARGEST_RANK:
        yield f"its rank is {max(valid)}, and vLLM takes up to {_LARGEST_RANK}", _MERGE
    if base.max_rank and max(valid) > base.max_rank:
        cause = f"its rank is {max(valid)}, above --max-lora-rank={base.max_rank}"
        yield cause, "Remove that argument, and it is set to fit"
    listed = config.get("modules_to_save") or []
    saved = [str(name) for name in (listed if isinstance(listed, list) else [listed])]
    if whole := set(saved) - set(_HEADS):
        yield f"vLLM cannot load the modules_to_save that it has ({name_some(whole)})", _MERGE
    for key, feature in _UNSUPPORTED.items():
        if config.get(key):
            yield f"it uses {feature} ({key}), which vLLM lacks", _MERGE
    if (bias := config.get("bias", "none")) != "none":
        yield f"it trains biases (bias is {str(bias)[:64]}), which vLLM cannot load", _MERGE
    init = config.get("init_lora_weights")
    if isinstance(init, str) and init.lower() not in _PLAIN_INITS:
        cause = f"its init_lora_weights, {init[:64]}, changes the base model too"
        yield cause, "Save it as plain LoRA, with path_initial_model_for_weight_conversion"


def _tensor_problems(adapter: Checkpoint, base: AdapterBase) -> Iterator[tuple[str, str]]:
    config, weights = adapter.config, adapter.weights
    gather = "Under DeepSpeed or FSDP, gather the weights before saving"
    if not weights.tensors and weights.files[0].endswith(".safetensors"):
        yield f"{weights.files[0]} holds no tensors", gather
    modules: dict[str, dict[str, tuple[int, ...]]] = defaultdict(dict)
    names: dict[str, dict[str, str]] = defaultdict(dict)
    has_head = False
    listed = {name: tensor.shape for name, tensor in weights.tensors.items()}
    for name, shape in (listed or saved_shapes(adapter.snapshot, weights.files[0])).items():
        if lora := _LORA_TENSOR.fullmatch(name):
            modules[_module(lora)][lora[2] or lora[3]] = shape
            names[_module(lora)][lora[2] or lora[3]] = name
        elif _HEAD_TENSOR.fullmatch(name):
            has_head = True
            if base.task not in ("Rerank", "Classify"):
                cause = f"its modules_to_save is a classifier's head, and the task is {base.task}"
                yield cause, _MERGE
        elif not name.endswith(_SKIPPED_TENSORS):
            fix = "Save it with PEFT's save_pretrained and save_embedding_layers=False, or merge it"
            yield f"vLLM does not take {name[:200]} for a LoRA weight", fix
    if halves := [name for name, shapes in modules.items() if len(shapes) == 1]:
        yield f"it has only one of lora_A and lora_B for {name_some(halves)}", "Save it again"
    if empty := [name for name, shapes in modules.items() if not all(map(all, shapes.values()))]:
        yield f"its tensors for {name_some(empty)} are empty", gather
    for name, shapes in modules.items():
        # vLLM scales by the stated rank. Stacked experts have a multiple of it.
        if "experts" not in name and shapes["A"][:1] not in [(rank,) for rank in _ranks(config)]:
            cause = f"{name[:200]} has another rank than {ADAPTER_CONFIG_FILE} states"
            yield cause, "Use the file that was saved with these weights"

    trained_on = str(config.get("base_model_name_or_path") or "the model that it was trained on")
    for cause in _misfits(modules, base):
        yield f"it was made for another model: {cause}", f"Serve it on {trained_on[:200]}"
    targets = Targets(base.tensors, base.config, base.arguments, base.task in POOLING_TASKS)
    yield from targets.problems(modules)
    if trained := _trained(adapter, {name for name in modules if targets.ignores(name)}):
        yield targets.tower_problem(trained)
    if modules and not has_head:
        if applied := {name: each for name, each in names.items() if targets.applies(name)}:
            yield from value_problems(adapter, applied)
        else:
            yield targets.idle_problem(modules)


def _module(tensor: re.Match[str]) -> str:
    """Returns the module that a LoRA tensor is for, as vLLM reads the tensor's name."""
    name = tensor[1]
    return name.replace(_PEFT_PREFIX, "") if name.startswith(_PEFT_PREFIX) else name


def _trained(adapter: Checkpoint, modules: Collection[str]) -> list[str]:
    """Returns those of the modules whose lora_B does not begin with only zeros.

    Training on text alone leaves lora_B zero in any encoder layer that target_modules matched.
    """
    halves = {
        _module(lora): tensor
        for name, tensor in adapter.weights.tensors.items()
        if (lora := _LORA_TENSOR.fullmatch(name)) and lora[2] == "B" and _module(lora) in modules
    }

    def has_values(tensor: TensorEntry) -> bool:
        length = min(tensor.size, _SAMPLE_BYTES)
        return any(adapter.snapshot.read(adapter.weights.files[0], tensor.offset, length))

    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        return list(compress(halves, pool.map(has_values, halves.values())))


def _misfits(
    modules: Mapping[str, Mapping[str, tuple[int, ...]]], base: AdapterBase
) -> Iterator[str]:
    """Yields each sign that the adapter was made for another model than `base`."""
    # Shapes are compared as sets, since GPT-2's layers and all embeddings are stored transposed.
    known: dict[_Place | None, set[frozenset[int]]] = defaultdict(set)
    for name, tensor in base.tensors.items():
        if name.endswith(".weight") and is_float(tensor) and len(tensor.shape) == 2:
            known[_place(name.removesuffix(".weight"))].add(frozenset(tensor.shape))
    layers, hidden = base.facts.layers, base.facts.hidden_size
    for name, shapes in modules.items():
        place = _place(name)
        if not place or "experts" in name or any(len(shape) != 2 for shape in shapes.values()):
            continue  # experts may be stacked in one tensor
        inputs, outputs = shapes["A"][1], shapes["B"][0]
        if known[place]:
            if frozenset((inputs, outputs)) not in known[place]:
                yield f"{name[:200]} is {outputs} by {inputs}, and this model's has another shape"
        # The model's tensor is quantized or not listed, so only the config can be compared.
        elif not place.in_tower:
            if place.layer >= layers and (base.tensors or layers > 1):
                yield f"it changes {name[:200]}, and this model has {layers} layers"
            if place.module in _READS_HIDDEN_STATE and hidden not in (0, inputs):
                yield f"its hidden size is {inputs}, and this model's is {hidden}"
    parts = {part for name in base.tensors for part in name.split(".")}
    targets = {name.rpartition(".")[2] for name in modules if "experts" not in name} - {"lm_head"}
    if parts and targets and not targets & parts:
        yield f"this model has no {name_some(targets)}"


def _place(module: str) -> _Place | None:
    in_tower = bool(_TOWER.search(module))
    if layer := _IN_A_LAYER.search(module):
        return _Place(in_tower, int(layer[1]), layer[2])
    leaf = module.rpartition(".")[2]
    return _Place(in_tower, 0, leaf) if leaf in ("embed_tokens", "lm_head") else None
