"""Checks that a checkpoint has the files that it needs beside its weights, or that it refers to.

vLLM stops if some of these are missing, but silently does without others: it then tokenizes every
prompt to nothing, or pools the wrong token. Only files that are stored with the shards count.
"""

import codecs
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from posixpath import basename, dirname
from typing import Any

from shardlift.contract.arguments import EngineArguments
from shardlift.contract.model import ModelSettings
from shardlift.contract.model_tasks import POOLING_TASKS
from shardlift.errors import ShardliftError
from shardlift.sources.checkpoint import ADAPTER_CONFIG_FILE, CONFIG_FILE, MODULES_FILE, Checkpoint
from shardlift.sources.model_config import Config, text_config
from shardlift.sources.model_kinds import architecture_of
from shardlift.sources.sentence_modules import check_modules
from shardlift.sources.snapshot import MAX_LISTING_BYTES
from shardlift.sources.tensors import name_some, refuse_pointer

_TOKENIZER_CONFIG = "tokenizer_config.json"
_VOCABULARIES = (
    *("tokenizer.json", "tokenizer.*.json", "tokenizer.model*", "tekken.json", "vocab.txt"),
    *("*.model", "*.spm", "*.tiktoken"),
)
_NEEDS_NO_VOCABULARY = re.compile(r"(ByT5|Canine|Perceiver|Dia)Tokenizer")
_NEEDS_NO_MERGES = re.compile(r".*CTCTokenizer|(Vits|Mgpstr|Wav2Vec2)Tokenizer")
_IN_TRANSFORMERS = re.compile(
    r"(Bert|CodeLlama|Cohere|Gemma|GPT2|GPTNeoX|Llama|PreTrained|Qwen2|(XLM)?Roberta|T5)Tokenizer"
)
"""Tokenizer classes of which checkpoints ship a copy, though transformers has its own."""
_NAMED_VOCABULARY = re.compile(rb"""["']vocab_file["']\s*:\s*["']([\w.-]{1,200})["']""")
_PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")
# Families that vLLM serves through transformers' own processor. It has built-in ones for others.
_NEEDS_PROCESSOR = re.compile(
    r"(Aria|Blip2|Cohere2Vision|Gemma\d\w*|Glm4v\w*|GlmAsr|GraniteSpeech|Idefics3|InternVL|Lfm2Vl"
    r"|Llama4|Llava\w*|Mistral3|PaliGemma|Qwen\d\w*|SmolVLM|Whisper)ForConditionalGeneration"
)
_TOWERS = ("vision_config", "audio_config", "encoder_config", "thinker_config", "num_mel_bins")
_QUANTIZATION_FILES = ("quantize_config.json", "quant_config.json", "quantization_config.json")
_MODELOPT_FILE = "hf_quant_config.json"
_QUANTIZED_TENSORS = (".qweight", ".weight_packed", ".weight_scale", ".weight_scale_inv")
_READ_BY_THE_ENGINE = (
    *_VOCABULARIES,
    *_PROCESSOR_CONFIGS,
    *_QUANTIZATION_FILES,
    *(CONFIG_FILE, ADAPTER_CONFIG_FILE, MODULES_FILE, _TOKENIZER_CONFIG, _MODELOPT_FILE),
    *("*/*", "chat_template.*"),  # the subfolders that are stored hold modules and templates
    *("vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json"),
    *("generation_config.json", "video_preprocessor_config.json", "sentence_bert_config.json"),
)
_PARSED_BYTES = 256 << 10
"""The largest JSON file that is parsed. Of a larger one, such as a vocabulary, the ends are read.
"""
_END_BYTES = 256
_FILES_AT_ONCE = 8


def check_files(
    model: Checkpoint, config: Config, settings: ModelSettings, arguments: EngineArguments
) -> None:
    """Raises an error if a file that serving needs is missing or damaged.

    `config` is the checkpoint's config, with the user's overrides.
    """
    check_whole(model)
    tokenizer = model.settings_in(_TOKENIZER_CONFIG)
    if not ("--tokenizer" in arguments or arguments.is_on("--skip-tokenizer-init")):
        _check_tokenizer(model, tokenizer, trusted=settings.trust_remote_code)
        if not settings.trust_remote_code and _tokenizer_is_code(model, tokenizer, arguments):
            raise _code_needed(model)
        _check_chat_template(model, tokenizer, arguments)
    _check_processor(model, config, arguments)
    _check_quantization(model, config, arguments)
    if settings.task in POOLING_TASKS:
        check_modules(model, pooling_given="--pooler-config" in arguments)
    if settings.trust_remote_code:
        _check_code(model, config)


def check_whole(model: Checkpoint) -> None:
    """Raises an error if a file that the engine reads is empty, cut short or otherwise malformed.

    Safetensors files are left out, since their headers are checked when they are listed.
    """
    snapshot = model.snapshot

    def check(path: str) -> None:
        size = snapshot.entries[path].size
        if not size:
            if not path.endswith((".txt", ".jinja")):
                raise snapshot.broken(f"{path} is empty")
            return
        start = snapshot.read(path, 0, min(size, _END_BYTES))
        refuse_pointer(f"{snapshot.uri}/{path}", start)
        if not path.endswith(".json"):
            return
        if start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise snapshot.broken(
                f"{path} starts with a byte order mark, which transformers cannot read",
                "Save it as plain UTF-8",
            )
        if size <= _PARSED_BYTES:
            snapshot.read_json(path, object)
        elif not snapshot.read(path, size - _END_BYTES, _END_BYTES).rstrip().endswith(b"}"):
            raise snapshot.broken(f"{path} is cut short")

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        pickles = [path for path in model.weights.files if path.endswith(".bin")]
        list(pool.map(check, _matching(model.side_files, _READ_BY_THE_ENGINE) + pickles))


def _check_tokenizer(model: Checkpoint, settings: Config, *, trusted: bool) -> None:
    files, kind = model.side_files, str(settings.get("tokenizer_class"))
    if _matching(files, _VOCABULARIES, top=True) or _NEEDS_NO_VOCABULARY.match(kind):
        return
    fix = "Copy the tokenizer's files from the model that it was trained from"
    if code := [path for path in _code_files(settings.get("auto_map")) if path in files]:
        named = _NAMED_VOCABULARY.search(model.snapshot.read_listing(code[0]))
        if named and (name := named[1].decode()) not in files:
            raise model.snapshot.lacks(f"{name}, the tokenizer that {code[0]} reads", fix)
        if trusted:
            return
        if "vocab.json" not in files:
            raise _code_needed(model)
    if "vocab.json" in files:
        if "merges.txt" not in files and not _NEEDS_NO_MERGES.match(kind):
            raise model.snapshot.lacks(
                "merges.txt, the other half of its tokenizer's vocab.json", fix
            )
        return
    elsewhere = _matching(tuple(model.snapshot.entries), _VOCABULARIES)
    if too_large := [path for path in elsewhere if not dirname(path) and path[0] != "."]:
        raise model.snapshot.broken(
            f"its tokenizer, {name_some(too_large)}, is larger than the limit of "
            f"{MAX_LISTING_BYTES >> 20} MiB",
            "Name the tokenizer with the engine argument --tokenizer",
        )
    if folders := {dirname(path) for path in elsewhere} - {""}:
        fix = f"Move the files from {name_some(folders)}/ to the folder of config.json"
    raise model.snapshot.lacks("a tokenizer (tokenizer.json, tokenizer.model or a vocabulary)", fix)


def _tokenizer_is_code(model: Checkpoint, settings: Config, arguments: EngineArguments) -> bool:
    """Whether the tokenizer's class is the checkpoint's own, and nothing can stand in for it."""
    auto_map = settings.get("auto_map")
    named = auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map
    paths = named if isinstance(named, list) else [named]
    own = {str(path).rpartition(".")[2].removesuffix("Fast") for path in paths if path}
    kind = str(settings.get("tokenizer_class") or "").removesuffix("Fast")
    is_own = own and (not kind or kind in own) and not _IN_TRANSFORMERS.fullmatch(kind)
    if not is_own or arguments.value("--tokenizer-mode") not in (None, "auto", "hf", "slow"):
        return False
    # For most model types transformers then reads tokenizer.json, but it has no default for Llama.
    return "tokenizer.json" not in model.side_files or model.config.get("model_type") == "llama"


def _code_needed(model: Checkpoint) -> ShardliftError:
    return ShardliftError(
        f"The tokenizer of {model.snapshot.uri} is Python code that comes with it (see auto_map in "
        f"{_TOKENIZER_CONFIG}). To trust remote code, set model.trustRemoteCode "
        "(--trust-remote-code). Or name another tokenizer with the engine argument --tokenizer.",
        "RemoteCodeNeeded",
    )


def _check_chat_template(model: Checkpoint, settings: Config, arguments: EngineArguments) -> None:
    template = str(settings.get("chat_template", ""))
    named = re.fullmatch(r"""\s*(?:\{%-?\s*include\s+["'])?([\w./-]+\.jinja)["'\s%}-]*""", template)
    # A chat_template.jinja takes the place of the config's template, whatever that names.
    if (
        named
        and "chat_template.jinja" not in model.side_files
        and "--chat-template" not in arguments
    ):
        what = f"{named[1]}, the chat template that {_TOKENIZER_CONFIG} names"
        raise model.snapshot.lacks(what, "Save the template as chat_template.jinja")


def _check_processor(model: Checkpoint, config: Config, arguments: EngineArguments) -> None:
    is_multimodal = any(config.get(key) for key in _TOWERS)
    if not (is_multimodal and _NEEDS_PROCESSOR.fullmatch(architecture_of(config))):
        return
    limits = arguments.json("--limit-mm-per-prompt").values()
    is_text_only = arguments.is_on("--language-model-only") or (limits and not any(limits))
    has_another = "auto_map" in config or arguments.value("--tokenizer-mode") == "mistral"
    if not (is_text_only or has_another or set(_PROCESSOR_CONFIGS) & set(model.side_files)):
        what = f"{_PROCESSOR_CONFIGS[0]}, which says how to prepare images or sound"
        raise model.snapshot.lacks(what, "Copy it from the model that it was trained from")


def _check_quantization(model: Checkpoint, config: Config, arguments: EngineArguments) -> None:
    quantized = next((n for n in model.weights.tensors if n.endswith(_QUANTIZED_TENSORS)), None)
    keys = [key for level in (config, text_config(config)) for key in level if level[key]]
    is_stated = any("quantiz" in key or "compression" in key for key in keys)
    is_given = arguments.value("--quantization") or "--quantization-config" in arguments
    if not quantized or is_stated or is_given or _MODELOPT_FILE in model.side_files:
        return
    fix = "Copy the config files that the quantizer wrote"
    if old := _matching(model.side_files, _QUANTIZATION_FILES):
        fix = f"vLLM reads {old[0]} only with the engine argument --quantization, such as gptq"
    what = (
        f"{_MODELOPT_FILE}, or a quantization_config in {CONFIG_FILE}, although it has quantized "
        f"tensors such as {quantized[:200]}"
    )
    raise model.snapshot.lacks(what, fix)


def _check_code(model: Checkpoint, config: Config) -> None:
    configs = {name: model.settings_in(name) for name in (_TOKENIZER_CONFIG, *_PROCESSOR_CONFIGS)}
    wanted = [
        (path, f"the auto_map of {name} names")
        for name, settings in ({CONFIG_FILE: config} | configs).items()
        for path in _code_files(settings.get("auto_map"))
    ]
    seen = set()
    for path, why in wanted:  # the list grows by each file's imports
        if path in seen:
            continue
        seen.add(path)
        if path not in model.side_files:
            fix = "Copy the model's .py files, or serve it without trusting remote code"
            raise model.snapshot.lacks(f"{path}, which {why}", fix)
        code = model.snapshot.read_listing(path)
        imports = re.findall(rb"^[ \t]*from[ \t]+\.(\w+)[ \t]+import", code, re.MULTILINE)
        wanted += [(f"{module.decode()}.py", f"{path} imports") for module in imports]


def _code_files(auto_map: Any) -> Iterator[str]:
    """Yields the checkpoint's own Python files that an auto_map names.

    A value is module.Class, or a pair of them. OWNER/NAME--module.Class is in another repository on
    the hub, and is skipped.
    """
    for value in auto_map.values() if isinstance(auto_map, dict) else [auto_map]:
        # Of a slow and a fast tokenizer, the fast one is loaded.
        for name in [each for each in (value if isinstance(value, list) else [value]) if each][-1:]:
            if isinstance(name, str) and "." in name and "--" not in name:
                yield f"{name.rpartition('.')[0][:200]}.py"


def _matching(paths: tuple[str, ...], patterns: tuple[str, ...], *, top: bool = False) -> list[str]:
    return [
        path
        for path in paths
        if not (top and dirname(path))
        and any(fnmatchcase(path if "/" in each else basename(path), each) for each in patterns)
    ]
