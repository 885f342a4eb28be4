"""Queries the real parser of `vllm serve`. An engine's Python runs it, so it imports only vLLM.

`vllm_parser.py QUESTION ANSWER` reads and writes JSON files. See `flag_table.ask_vllm`.
"""

import argparse
import contextlib
import dataclasses
import functools
import io
import json
import sys
from itertools import chain
from pathlib import Path
from typing import get_args

KINDS = {
    "int": "int",
    "float": "float",
    "human_readable_int": "size",
    "human_readable_int_or_auto": "length",
    "loads": "json",
    "parse_dataclass": "config",
    "union_dict_and_str": "json-or-text",
}
CHOICES_DEPEND_ON_THE_DEVICE = {"--mm-processor-device"}


def build_parsers():
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    vllm.platforms._current_platform = CpuPlatform()  # a CUDA build finds no device by itself
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    top = FlexibleArgumentParser()
    return top, ServeSubcommand().subparser_init(top.add_subparsers(dest="subparser"))


def converters(convert):
    """Returns a flag's type conversion function, and the functions that it wraps."""
    if convert is None:
        return []
    cells = getattr(convert, "__closure__", None) or ()
    return [convert, *(inner for cell in cells for inner in converters(cell.cell_contents))]


def kind_of(action):
    if action.nargs == 0:
        return "switch"
    names = [each.__name__ for each in converters(action.type)]
    if names == ["<lambda>"] and action.type("A-b") == "a_b":
        return "name"
    return next((KINDS[name] for name in names if name in KINDS), "text")


@functools.cache
def checked_later():
    """Returns the valid values of flags that vLLM checks at start-up, and not in its parser."""
    from vllm.config.cache import CacheDType
    from vllm.config.speculative import SpeculativeMethod
    from vllm.model_executor.layers.quantization import QUANTIZATION_METHODS
    from vllm.reasoning import ReasoningParserManager
    from vllm.tool_parsers import ToolParserManager
    from vllm.transformers_utils.config import ConfigFormat
    from vllm.v1.attention.backends.registry import AttentionBackendEnum

    return {
        "--attention-backend": ["AUTO", *AttentionBackendEnum.__members__],
        "--config-format": get_args(ConfigFormat),
        "--kv-cache-dtype": get_args(CacheDType),
        "--optimization-level": range(4),
        "--quantization": QUANTIZATION_METHODS,
        "--reasoning-parser": ["none", *ReasoningParserManager.list_registered()],
        "--spec-method": get_args(SpeculativeMethod),
        "--tool-call-parser": ToolParserManager.list_registered(),
    }


def keys_of(action):
    """Returns the keys that a flag's JSON object may have, if vLLM refuses all others."""
    from vllm.config import SpeculativeConfig

    defaults = [getattr(each, "__defaults__", None) or () for each in converters(action.type)]
    classes = [SpeculativeConfig] if action.dest == "speculative_config" else chain(*defaults)
    for each in classes:
        if getattr(each, "__pydantic_config__", {}).get("extra") == "forbid":
            return [field.name for field in dataclasses.fields(each)]
    return ()


def describe(serve, action):
    spellings = [name for name, each in serve._option_string_actions.items() if each is action]
    negatives = sorted(getattr(action, "negative_option_strings", ()))
    names = sorted((s for s in spellings if s not in negatives), key=lambda s: s[1] != "-")
    choices = action.choices or checked_later().get(names[0]) or keys_of(action)
    if names[0] in CHOICES_DEPEND_ON_THE_DEVICE:
        choices = ()
    return {
        "names": names,
        "negatives": negatives,
        "kind": kind_of(action),
        "count": action.nargs if action.nargs in ("+", "?") else "",
        "nullable": any(each.__name__ == "_optional_type" for each in converters(action.type)),
        "choices": sorted(str(choice) for choice in choices if choice is not None),
    }


def parse(top, words):
    """Returns the parsed arguments, or None if vLLM refuses the command line."""
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return top.parse_args(["serve", *words])
    except (SystemExit, IndexError):
        return None


def length_of(top, words):
    """Returns the context length that vLLM chooses, or None if it refuses the requested one."""
    from vllm.engine.arg_utils import EngineArgs

    parsed = parse(top, words)
    parsed.model = parsed.model_tag
    try:
        return EngineArgs.from_cli_args(parsed).create_model_config().max_model_len
    except ValueError as error:
        if "VLLM_ALLOW_LONG_MAX_MODEL_LEN" not in str(error):
            raise
        return None


def main(question_file, answer_file):
    import vllm

    question = json.loads(Path(question_file).read_text())
    top, serve = build_parsers()
    lengths = [length_of(top, words) for words in question["lengths"]]
    flags = {action: describe(serve, action) for action in serve._actions if action.option_strings}
    names = {action.dest: flag["names"][0] for action, flag in flags.items()}
    for action in flags:
        action.default = argparse.SUPPRESS  # so that only the flags that were given come back
    serve.usage, top.usage = "serve", "vllm"  # formatting them would take most of the time
    parsed = [parse(top, ["the-model", *words]) for words in question["lines"]]
    answer = {
        "release": ".".join(vllm.__version__.split(".")[:2]),
        "flags": list(flags.values()),
        "parsed": [
            each and {names[dest]: value for dest, value in vars(each).items() if dest in names}
            for each in parsed
        ],
        "lengths": lengths,
    }
    Path(answer_file).write_text(json.dumps(answer, default=repr))


if __name__ == "__main__":
    main(*sys.argv[1:])
