"""Shardlift's only parser of vLLM's arguments. It reads a command line as `vllm serve` does.

vLLM reads in two passes. The first takes out every `--flag.key=value`, merges those of one spelling
into a JSON object, and puts the objects at the end of the line. The second is argparse: a unique
prefix stands for a flag, and the last use of a flag wins.

Parsing never fails. A flag that `flag_table` lacks keeps its own spelling, and words that belong to
no flag are set aside, so that a newer engine's command line can be read too.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from shardlift.contract.flag_table import RELEASES
from shardlift.contract.flags import (
    DEEPEST_JSON,
    Flag,
    candidates,
    flags_of,
    parse_json,
    parse_size,
)
from shardlift.errors import ShardliftError

SPECULATIVE_CONFIG = "--speculative-config"
SPECULATIVE_SHORTHANDS = {
    "--spec-method": "method",
    "--spec-model": "model",
    "--spec-tokens": "num_speculative_tokens",
}
_LAYOUT_SWITCHES = {
    "--allow-deprecated-quantization",
    "--enable-eplb",
    "--enable-expert-parallel",
    "--language-model-only",
    "--mm-encoder-only",
}
_LAYOUT_OPTIONS = {
    "--convert",
    "--eplb-config",
    "--expert-placement-strategy",
    "--hf-overrides",
    "--limit-mm-per-prompt",  # a limit of 0 drops that modality's encoder
    "--mm-encoder-tp-mode",
    "--model-class-overrides",
    "--model-impl",
    "--quantization",
    "--quantization-config",
    "--runner",
}
_MTP_LAYOUT_KEYS = ("draft_enable_eplb", "draft_tensor_parallel_size", "quantization")


@dataclass(frozen=True)
class Argument:
    """One use of a flag."""

    flag: Flag
    known: bool
    spelling: str
    """The flag as it was written, without its value."""
    on: bool = True
    values: tuple[str, ...] = ()
    positions: tuple[int, ...] = ()
    """The positions of this use's words in the command line."""
    dotted: tuple[tuple[str, str], ...] = ()
    """The keys and values that `values` was merged from, if it was given key by key."""


@dataclass(frozen=True)
class EngineArguments:
    """A parsed command line. Look a flag up by its first long name, however the line spells it."""

    words: tuple[str, ...]
    given: tuple[Argument, ...]
    """The uses of flags, in the order in which vLLM applies them."""
    strays: tuple[int, ...]
    """The positions of words that are neither a flag nor a flag's value."""

    def __contains__(self, flag: str) -> bool:
        return bool(self.uses(flag))

    def uses(self, flag: str) -> list[Argument]:
        return [argument for argument in self.given if argument.flag.name == flag]

    def is_on(self, flag: str) -> bool:
        return any(last.on for last in self.uses(flag)[-1:])

    def values(self, flag: str) -> tuple[str, ...]:
        last = self.uses(flag)[-1:]
        return tuple(v for use in last for v in use.values if not use.flag.is_unset_by(v))

    def value(self, flag: str) -> str | None:
        return next(iter(self.values(flag)), None)

    def parsed(self, flag: str) -> Any:
        """Returns the flag's value in its own type, or None if it is absent or unreadable."""
        if (text := self.value(flag)) is not None:
            with suppress(ValueError, OverflowError):
                return self.uses(flag)[-1].flag.parse(text)
        return None

    def integer(self, flag: str) -> int | None:
        value = self.parsed(flag)
        return value if isinstance(value, int) and value.bit_length() < 64 else None

    def number(self, flag: str) -> float | None:
        return value if isinstance(value := self.parsed(flag), int | float) else None

    def json(self, flag: str) -> dict[str, Any]:
        return value if isinstance(value := self.parsed(flag), dict) else {}

    def speculative_config(self) -> dict[str, Any]:
        """Returns --speculative-config, with its shorthands such as --spec-method merged in."""
        config = {k.replace("-", "_"): v for k, v in self.json(SPECULATIVE_CONFIG).items()}
        config |= {key: self.parsed(f) for f, key in SPECULATIVE_SHORTHANDS.items() if f in self}
        return {key: value for key, value in config.items() if value is not None}

    def without(self, *flags: str) -> tuple[str, ...]:
        dropped = {at for flag in flags for use in self.uses(flag) for at in use.positions}
        return tuple(word for at, word in enumerate(self.words) if at not in dropped)


def read_arguments(words: Sequence[str], release: str | None = None) -> EngineArguments:
    """Parses a command line as `release` does. By default, the flags of all `RELEASES` count."""
    releases = (release,) if release else RELEASES[::-1]
    plain, objects = _take_out_dotted(list(_normalized(words)))
    given: list[Argument] = []
    strays: list[int] = []
    wants_value = False
    for position, word in plain:
        if argument := _as_flag(word, releases):
            given.append(replace(argument, positions=(position,)))
            wants_value = argument.flag.kind != "switch" and not argument.values
        elif wants_value:
            last = given[-1]
            values, positions = (*last.values, word), (*last.positions, position)
            given[-1] = replace(last, values=values, positions=positions)
            wants_value = last.flag.takes_many
        else:
            strays.append(position)
    for spelling, keys in objects.items():
        if argument := _as_flag(spelling, releases):
            values = (*argument.values, *keys.merged())
            dotted, positions = tuple(keys.pairs), tuple(keys.positions)
            given.append(replace(argument, values=values, positions=positions, dotted=dotted))
        else:
            strays += keys.positions
    return EngineArguments(tuple(words), tuple(given), tuple(sorted(strays)))


def refuse_reserved(words: Sequence[str], fixes: Mapping[str, str]) -> None:
    """Raises if any spelling of a flag in `fixes` is used. Its value says what to do instead."""
    for argument in read_arguments(words).given:
        if fix := fixes.get(argument.flag.name):
            message = f"{argument.spelling} cannot be given to vLLM here: {fix}."
            raise ShardliftError(message, "InvalidArguments")


def layout_arguments(engine_args: Sequence[str], *, has_draft: bool = False) -> tuple[str, ...]:
    """Returns the arguments that change tensors, in a canonical spelling and order.

    Two command lines that mean the same layout give the same result, so they share shards. The
    result is part of an artifact's key. `has_draft` says that a separate draft model will be added.
    """
    arguments = read_arguments(engine_args)
    chosen = [flag for flag in _LAYOUT_SWITCHES if arguments.is_on(flag)]
    chosen += [word for flag in _LAYOUT_OPTIONS for word in _canonical_words(arguments, flag)]
    config = arguments.speculative_config()
    if _uses_own_mtp_layers(config) and not has_draft:
        layout = {"method": "mtp"} | {key: config[key] for key in _MTP_LAYOUT_KEYS if key in config}
        chosen.append(f"{SPECULATIVE_CONFIG}={_canonical(json.dumps(layout))}")
    return tuple(sorted(chosen))


def wants_mtp(layout_args: Sequence[str]) -> bool:
    """Whether the engine drafts with the checkpoint's own multi-token prediction layers."""
    return _uses_own_mtp_layers(read_arguments(layout_args).speculative_config())


def _uses_own_mtp_layers(config: Mapping[str, Any]) -> bool:
    is_mtp = str(config.get("method")).rpartition("_")[2] == "mtp"
    return is_mtp and not config.keys() & {"model", "subfolder"}


def _canonical_words(arguments: EngineArguments, flag: str) -> list[str]:
    # Keys that were given one by one stay separate, since the keys of stored artifacts depend on
    # that form.
    latest = {
        key: value
        for use in arguments.uses(flag)
        for key, value in use.dotted or [("", value) for value in use.values]
    }
    words = sorted(f"{flag}{key}={_canonical(value)}" for key, value in latest.items())
    if read_arguments(words).json(flag) == arguments.json(flag):
        return words
    # The order of the keys mattered, so sorting them would change the meaning.
    return [f"{flag}={_canonical(json.dumps(arguments.json(flag)))}"]


def _canonical(value: str) -> str:
    try:
        return json.dumps(parse_json(value), sort_keys=True, separators=(",", ":"))
    except ValueError:
        return value


def _normalized(words: Sequence[str]) -> Iterator[tuple[int, str]]:
    for position, word in enumerate(words):
        if name := re.match(r"--[^.=]*", word):
            yield position, name[0].replace("_", "-") + word[name.end() :]
        elif word.startswith("-O") and word != "-O":
            yield position, "--optimization-level"
            yield position, word[2:].removeprefix("=")
        elif word == "-O" and set(words[position + 1 : position + 2]) & set("0123"):
            yield position, "--optimization-level"
        else:
            yield position, word


@dataclass
class _DottedKeys:
    pairs: list[tuple[str, str]] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    lacks_value: bool = False

    def merged(self) -> tuple[str, ...]:
        merged: dict[str, Any] = {}
        for keys, text in self.pairs:
            value: Any = text.split(",") if keys.endswith("+") else _dotted_value(text)
            for key in reversed(keys.removesuffix("+").split(".", DEEPEST_JSON + 1)[1:]):
                value = {key: value}
            _merge(merged, value)
        return () if self.lacks_value else (json.dumps(merged),)


def _take_out_dotted(
    words: list[tuple[int, str]],
) -> tuple[list[tuple[int, str]], dict[str, _DottedKeys]]:
    plain = []
    objects: dict[str, _DottedKeys] = {}
    remaining = iter(words)
    for position, word in remaining:
        name, equals, value = word.partition("=")
        spelling, dot, path = name.partition(".")
        if not (word.startswith("-") and dot):
            plain.append((position, word))
            continue
        keys = objects.setdefault(spelling, _DottedKeys())
        keys.positions.append(position)
        if not equals and (following := next(remaining, None)):
            keys.positions.append(following[0])
            value = following[1]
        elif not equals:
            keys.lacks_value = True
        keys.pairs.append((dot + path, value))
    return plain, objects


def _dotted_value(text: str) -> Any:
    for parse in (parse_json, parse_size):
        with suppress(ValueError, OverflowError):
            return parse(text)
    return text


def _merge(into: dict[str, Any], update: Mapping[str, Any]) -> None:
    for key, value in update.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value)
        elif isinstance(value, list) and isinstance(into.get(key), list):
            into[key] += value
        else:
            into[key] = value


def _as_flag(word: str, releases: Sequence[str]) -> Argument | None:
    """Returns the flag that a word names, with any attached value. None if the word is a value."""
    if not word.startswith("-") or word == "-":
        return None
    spelling, equals, value = word.partition("=")
    for release in releases:
        flags = flags_of(release)
        meanings = [(name, [value] if equals else []) for name in candidates(spelling, release)]
        if spelling not in flags and word[:2] in flags:  # a short flag with its value, as in -qfp8
            meanings.append((word[:2], [word[2:]]))
        if len(meanings) == 1:
            [(name, values)] = meanings
            return Argument(
                flags[name], True, spelling, name not in flags[name].negatives, (*values,)
            )
    if " " in spelling or re.fullmatch(r"-\d+|-\d*\.\d+", word):
        return None
    return Argument(
        Flag(spelling, takes_many=True), False, spelling, True, (value,) if equals else ()
    )
