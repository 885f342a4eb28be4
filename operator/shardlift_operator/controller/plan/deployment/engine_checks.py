"""Finds what vLLM would refuse or misread in a deployment's spec, with the cause and the fix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from shardlift.contract.argument_checks import argument_problems, as_words, quoted, suggestion
from shardlift.contract.arguments import (
    SPECULATIVE_CONFIG,
    SPECULATIVE_SHORTHANDS,
    EngineArguments,
    read_arguments,
    wants_mtp,
)
from shardlift.contract.flag_table import RELEASES
from shardlift.contract.flags import flags_of, known_release
from shardlift.contract.model import ModelFacts
from shardlift.contract.store_variables import BUCKET_SCHEMES
from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.api.engine_args import RESERVED_FLAGS

INVALID_ARGUMENTS = "InvalidEngineArguments"
_STOCK_IMAGE = re.compile(
    r"(?:.*/)?vllm/vllm-openai:v(\d+\.\d+\.\d+)(?:-(?:cu\d+|x86_64|aarch64|ubuntu\d+))*(?:@.*)?"
)
_PLUGIN_VARIABLES = ("VLLM_PLUGINS", "PYTHONPATH")
_ALLOW_LONG = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"
_OUR_SCHEMES = ("hf://", "pvc://", "store://")
_WITHOUT_DRAFT = ("ngram", "ngram_gpu", "suffix")
_WITH_DRAFT = ("draft_model", "eagle", "eagle3", "dflash")
_NEED_A_COUNT = ("ngram", "ngram_gpu", "draft_model")  # other drafts' configs can hold one
_CHECKPOINT_FORMATS = {"awq", "compressed-tensors", "fp8", "gptq"}
_MOST_PASTED_WORDS = 16
_EXAMPLE = """--speculative-config={"method": "draft_model", "num_speculative_tokens": 4}"""


@dataclass(frozen=True)
class Objection:
    """One mistake in a spec, with a condition's reason and a message that gives the fix."""

    reason: str
    message: str
    certain: bool = True
    """False if an unknown vLLM release, or one with plugins, might accept the spec."""


@dataclass(frozen=True)
class EngineSetup:
    """The image, arguments and environment of a spec's engine, with the chart's defaults."""

    image: str | None
    """The engine's image. None outside the cluster, where any known release may be meant."""
    args: tuple[str, ...]
    env: Mapping[str, str | None] = field(default_factory=dict)
    """The environment variables. A value that comes from a Secret or a ConfigMap is None."""

    @property
    def release(self) -> str | None:
        """The vLLM release, if the image is a stock image of a known release."""
        stock = _STOCK_IMAGE.fullmatch(self.image or "")
        return known_release(stock[1]) if stock else None

    @property
    def releases(self) -> tuple[str, ...]:
        return (self.release,) if self.release else RELEASES

    @property
    def is_known(self) -> bool:
        """Whether Shardlift's table of vLLM flags lists every flag that this engine accepts."""
        has_plugins = any(self.env.get(name, "") != "" for name in _PLUGIN_VARIABLES)
        return (self.image is None or self.release is not None) and not has_plugins

    def refuses(self, objection: Objection) -> bool:
        """Whether the objection is sure to apply to this engine, and so is more than a warning."""
        return objection.certain or self.is_known


def engine_setup(
    spec: DeploymentSpec, image: str | None, args: Sequence[str], env: Mapping[str, str]
) -> EngineSetup:
    own = {each.name: None if each.value_from else each.value or "" for each in spec.engine.env}
    return EngineSetup(spec.engine.image or image, tuple(args), {**env, **own})


def objections_to(
    spec: DeploymentSpec, engine: EngineSetup, facts: ModelFacts | None
) -> list[Objection]:
    """Returns the mistakes in a spec. Without `facts`, checks against the model are skipped."""
    found = _argument_objections(spec, engine)
    if facts and not any(map(engine.refuses, found)):
        found += _model_objections(spec, engine, facts)
    return found


def _argument_objections(spec: DeploymentSpec, engine: EngineSetup) -> list[Objection]:
    problems, words = argument_problems(engine.args, engine.releases), spec.engine.args
    if any(problem.certain for problem in problems):
        words = [word for typed in words for word in _flag_as_meant(typed)]
    # A reserved flag is reported first and alone, so that no other message quotes a key or a token.
    for argument in read_arguments(words, engine.release).given:
        if fix := RESERVED_FLAGS.get(argument.flag.name):
            spelled = (
                "" if argument.spelling == argument.flag.name else f" (as {argument.spelling})"
            )
            message = f"engine.args must not hold {argument.flag.name}{spelled}: {fix} instead."
            return [Objection(INVALID_ARGUMENTS, message)]
    from_chart = engine.args[: len(engine.args) - len(spec.engine.args)]
    inherited, objections = argument_problems(from_chart, engine.releases), []
    for problem in problems:
        where = "the chart's engine.args" if problem in inherited else "engine.args"
        message = f"{where}: {problem.message}"
        objections.append(Objection(INVALID_ARGUMENTS, message, problem.certain))
    if any(objection.certain for objection in objections):
        return objections
    arguments = read_arguments(engine.args, engine.release)
    return [*objections, *_speculation(spec, arguments, engine), *_files(arguments)]


def _model_objections(
    spec: DeploymentSpec, engine: EngineSetup, facts: ModelFacts
) -> list[Objection]:
    arguments = read_arguments(engine.args, engine.release)
    if "--hf-config-path" in arguments:
        return []  # vLLM will read a different config from the one that the facts came from
    unsuited = _unsuited(spec, facts, arguments)
    return [
        *_length(spec, engine, facts, arguments),
        *_context(spec, facts, arguments),
        *(Objection(INVALID_ARGUMENTS, message, certain=False) for message in unsuited),
    ]


def _unsuited(spec: DeploymentSpec, facts: ModelFacts, arguments: EngineArguments) -> Iterator[str]:
    """Yields a message for each argument that does not suit the model."""
    source = spec.model.source
    if facts.mtp_layers == 0 and not spec.model.draft and wants_mtp(arguments.words):
        yield (
            f"{SPECULATIVE_CONFIG} asks for MTP layers, and {source} has none. Use "
            'model.draft.source, or the method "ngram".'
        )
    if facts.has_experts is False and arguments.is_on("--enable-expert-parallel"):
        yield f"{source} has no experts. Remove --enable-expert-parallel."
    method = arguments.value("--quantization") or ""
    asked = method.removeprefix("auto_").removesuffix("_marlin")
    if asked != facts.quantization and {asked, facts.quantization} <= _CHECKPOINT_FORMATS:
        yield f"{source} is quantized as {facts.quantization}, not {method}. Remove --quantization."
    length = spec.model.max_length or (facts.length_limit and facts.max_length) or 0
    in_one_step = any(not use.on for use in arguments.uses("--enable-chunked-prefill")[-1:])
    if in_one_step and (arguments.integer("--max-num-batched-tokens") or length) < length:
        yield (
            f"without chunked prefill, --max-num-batched-tokens must be at least the model's "
            f"length, {length}. Raise it, or lower model.maxLength."
        )


def _flag_as_meant(word: str) -> list[str]:
    """Splits an argument in which a flag and further words were pasted as one string."""
    words = as_words(word)[:_MOST_PASTED_WORDS]
    return words if words and words[0].startswith("-") else [word]


def _files(arguments: EngineArguments) -> Iterator[Objection]:
    for flag in ("--tokenizer", "--hf-config-path", "--generation-config", "--chat-template"):
        if (value := arguments.value(flag) or "").startswith(_OUR_SCHEMES):
            yield Objection(
                INVALID_ARGUMENTS,
                f"vLLM cannot read {quoted(value)}, the value of {flag}. Put those files beside "
                "the weights in model.source, and remove the argument.",
            )
    if arguments.value("--config-format") == "mistral":
        yield Objection(
            INVALID_ARGUMENTS,
            "--config-format mistral needs params.json, but the engine is given the model's "
            "config.json. Remove the argument.",
        )


def _speculation(
    spec: DeploymentSpec, arguments: EngineArguments, engine: EngineSetup
) -> Iterator[Objection]:
    config = arguments.speculative_config()
    if message := _draft_mistake(spec, arguments) or _count_mistake(spec, arguments):
        yield Objection(INVALID_ARGUMENTS, message)
    methods = [m for each in engine.releases for m in flags_of(each)["--spec-method"].choices]
    if (method := config.get("method", "mtp")) not in methods and "--spec-method" not in arguments:
        fix = suggestion(str(method), [m for m in methods if not m.endswith("_mtp")])
        message = f"{SPECULATIVE_CONFIG} has no method {quoted(method)}. {fix}"
        yield Objection(INVALID_ARGUMENTS, message, certain=False)


def _draft_mistake(spec: DeploymentSpec, arguments: EngineArguments) -> str | None:
    config = arguments.speculative_config()
    method, model = config.get("method"), config.get("model")
    for flag, key in SPECULATIVE_SHORTHANDS.items():
        if arguments.value(flag) and key in arguments.json(SPECULATIVE_CONFIG):
            return f'{flag} and the key "{key}" of {SPECULATIVE_CONFIG} overlap. Remove one.'
    if spec.model.draft is None:
        if str(model).startswith((*_OUR_SCHEMES, *BUCKET_SCHEMES)):
            return (
                f"vLLM cannot read {quoted(model)}, the model in {SPECULATIVE_CONFIG}. Remove "
                "that key, and give the draft as model.draft.source."
            )
        if config and not config.keys() & {"model", "subfolder"} and method in (None, *_WITH_DRAFT):
            return (
                f"{SPECULATIVE_CONFIG} names no draft model. Set model.draft.source, or a method "
                'that needs none, such as "mtp" or "ngram".'
            )
    elif named := config.keys() & {"model", "subfolder"}:
        return f'model.draft gives the draft, so remove "{min(named)}" from {SPECULATIVE_CONFIG}.'
    elif method in _WITHOUT_DRAFT:
        return f'the method "{method}" uses no draft. Remove model.draft, or change the method.'
    elif not config.keys() & {"method", "num_speculative_tokens"}:
        return f"model.draft needs to be told how to speculate. Add to engine.args: {_EXAMPLE}"
    return None


def _count_mistake(spec: DeploymentSpec, arguments: EngineArguments) -> str | None:
    config, tensor = arguments.speculative_config(), spec.parallelism.tensor
    tokens = config.get("num_speculative_tokens")
    missing = tokens is None and config.get("method") in _NEED_A_COUNT
    if missing or (tokens is not None and not re.fullmatch(r"0*[1-9]\d*(\.0)?", str(tokens))):
        return f'{SPECULATIVE_CONFIG} needs "num_speculative_tokens", a whole number such as 4.'
    if "tensor_parallel_size" in config:
        return f'in {SPECULATIVE_CONFIG}, the draft\'s degree is "draft_tensor_parallel_size".'
    if str(config.get("draft_tensor_parallel_size", 1)) not in ("1", str(tensor)):
        return f'"draft_tensor_parallel_size" must be 1, or equal parallelism.tensor ({tensor}).'
    return None


def _length(
    spec: DeploymentSpec, engine: EngineSetup, facts: ModelFacts, arguments: EngineArguments
) -> Iterator[Objection]:
    asked, limit = spec.model.max_length, facts.length_limit
    allowed = engine.env.get(_ALLOW_LONG, "0")
    if not (asked and limit and asked > limit) or "--max-model-len" in arguments:
        return
    if allowed is None or allowed.strip().lower() in ("1", "true"):
        return
    yield Objection(
        "LengthOverLimit",
        f"model.maxLength is {asked}, but {spec.model.source} takes at most {limit} tokens. Lower "
        "it. A model that was trained to be extended needs both max_position_embeddings and "
        f"rope_parameters in --hf-overrides. {_ALLOW_LONG}=1 in engine.env lifts the limit, at "
        "the risk of wrong answers.",
    )


def _context(
    spec: DeploymentSpec, facts: ModelFacts, arguments: EngineArguments
) -> Iterator[Objection]:
    tensor, prefill = spec.parallelism.tensor, spec.parallelism.context
    decode = arguments.integer("--decode-context-parallel-size") or 1
    sizes = _decode_context_sizes(facts, tensor, prefill)
    if decode not in sizes:
        heads = "" if facts.latent_size else f" and {facts.kv_heads} KV heads"
        yield Objection(
            "InvalidDegree",
            f"--decode-context-parallel-size cannot be {decode} with parallelism.tensor {tensor}, "
            f"parallelism.context {prefill}{heads}. Use one of {', '.join(map(str, sizes))}.",
        )
    if prefill > 1 and (cause := _prefill_context_obstacle(spec, facts, arguments, decode)):
        message = f"vLLM cannot split a prompt over GPUs {cause}. Set parallelism.context: 1."
        yield Objection("InvalidDegree", message, certain=False)


def _decode_context_sizes(facts: ModelFacts, tensor: int, prefill: int) -> list[int]:
    if prefill > 1:
        return sorted({1, prefill, tensor * prefill})
    # Only ranks that would otherwise hold copies of the same KV heads can split the tokens.
    shapes = filter(None, (facts.full_heads, facts.sliding_heads))
    heads = 1 if facts.latent_size else min([facts.kv_heads, *(each.count for each in shapes)])
    copies = max(tensor // max(heads, 1), 1)
    return [size for size in range(1, copies + 1) if tensor % size == 0]


def _prefill_context_obstacle(
    spec: DeploymentSpec, facts: ModelFacts, arguments: EngineArguments, decode: int
) -> str | None:
    method = str(arguments.speculative_config().get("method", "a draft"))
    if not facts.latent_size:
        return f"for {facts.architecture}: only models with latent attention (MLA) allow it"
    if spec.model.adapters:
        return "together with model.adapters"
    if arguments.speculative_config() and not method.endswith(("mtp", "dspark")):
        return f"while it speculates with {quoted(method)}"
    if decode > 1 and facts.weight_parts and not facts.index_bytes:
        return "together with --decode-context-parallel-size, unless attention is sparse"
    return None
