"""Finds what vLLM would refuse or silently misread in a command line, for any model. No I/O."""

import json
import math
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from itertools import islice

from shardlift.contract.arguments import Argument, EngineArguments, read_arguments
from shardlift.contract.flag_table import RELEASES
from shardlift.contract.flags import candidates, flags_of

_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "size": "a whole number, such as 8192 or 8K",
    "length": "a whole number, such as 8192 or 8K",
}
_JSON_KINDS = ("json", "config", "json-or-text")
_FREE_TEXT = ("--chat-template", "--api-key", "--hf-token")
_NOT_OBJECTS = ("--allowed-headers", "--allowed-methods", "--allowed-origins")
_PLUGIN_OF = {
    "--tool-call-parser": "--tool-parser-plugin",
    "--reasoning-parser": "--reasoning-parser-plugin",
}
_NEEDS = {
    "--enable-auto-tool-choice": "--tool-call-parser",
    "--enable-log-outputs": "--enable-log-requests",
    "--enable-eplb": "--enable-expert-parallel",
}
_COUNTS = (
    "--api-server-count",
    "--block-size",
    "--decode-context-parallel-size",
    "--max-num-batched-tokens",
    "--max-num-seqs",
)
_DASHES = "\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}"
_QUOTES = "'\"\N{LEFT SINGLE QUOTATION MARK}\N{LEFT DOUBLE QUOTATION MARK}"
_MOST_PROBLEMS = 8
_MOST_WORDS_LOOKED_AT = 16
_LONGEST_QUOTE = 160
_MOST_CHOICES_SHOWN = 12


@dataclass(frozen=True)
class ArgumentProblem:
    message: str
    certain: bool = True
    """False if a newer vLLM, or one with plugins, might accept what the known releases refuse."""


@lru_cache(maxsize=256)
def argument_problems(
    words: tuple[str, ...], releases: tuple[str, ...] = RELEASES
) -> tuple[ArgumentProblem, ...]:
    """Returns the problems of a command line, or none if any of `releases` accepts it.

    The problems are those of the release that has the fewest.
    """
    found = (_problems(read_arguments(words, each), each) for each in releases[::-1])
    return min((tuple(islice(each, _MOST_PROBLEMS)) for each in found), key=len)


def quoted(value: object) -> str:
    """Quotes a user's text for a message, on one line and cut to a limited length."""
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that suggests the closest of `choices`, or says what to choose from."""
    names = {choice.lower(): choice for choice in choices}
    if like := get_close_matches(word.lower()[:_LONGEST_QUOTE], names, 1, 0.75):
        return f"Did you mean {names[like[0]]}?"
    few = len(names) <= _MOST_CHOICES_SHOWN
    return f"Use one of {', '.join(names.values())}." if few else "See `vllm serve --help=all`."


def as_words(word: str) -> list[str]:
    """Splits text that was pasted as one argument as a shell would, and repairs its dashes."""
    text = re.sub(f"(?<!\\S)[{_DASHES}]+", "--", word).replace("\ufeff", "").replace("\u200b", "")
    text = re.sub(r"\\(\s|$)", " ", text).replace("\N{NO-BREAK SPACE}", " ")
    if unquoted_json := re.fullmatch(r"\s*(-[-\w.]+)[\s=]+([{\[].*[}\]])\s*", text, re.DOTALL):
        return [*unquoted_json.groups()]
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def _problems(arguments: EngineArguments, release: str) -> Iterator[ArgumentProblem]:
    # A mistyped word makes its neighbours look wrong too, so it is reported alone.
    if mistyped := [*_pasted(arguments, release)] or [*_strays(arguments, release)]:
        yield from map(ArgumentProblem, mistyped)
        return
    for argument in arguments.given:
        if not argument.known:
            yield _unknown(argument.spelling, release)
        elif problem := _value_problem(argument, arguments):
            yield problem
    yield from map(ArgumentProblem, _conflicts(arguments))


def _pasted(arguments: EngineArguments, release: str) -> Iterator[str]:
    """Reports words that would be valid flags only if a shell had split or trimmed them."""
    free = {at for flag in _FREE_TEXT for use in arguments.uses(flag) for at in use.positions}
    trimmed = (*_JSON_KINDS, *_EXPECTED)  # spaces around JSON and numbers do no harm
    harmless = {at for use in arguments.given if use.flag.kind in trimmed for at in use.positions}
    for position, word in enumerate(arguments.words):
        repaired = as_words(word)
        flags = [each for each in repaired[:_MOST_WORDS_LOOKED_AT] if _is_flag(each, release)]
        if position in arguments.strays or (flags and not word.startswith("-")):
            wrong = bool(flags) and (position not in free or repaired[0] == flags[0])
        else:
            padded = word != word.strip() and position not in harmless
            spaced = bool(flags) and re.search(r"\s", word.partition("=")[0]) is not None
            wrong = position not in free and (padded or spaced or len(flags) > 1)
        if wrong and repaired != [word]:
            yield (
                f"vLLM would read {quoted(word)} as one word, just as it is, since no shell splits "
                f"or trims it. Write {quoted(repaired)}."
            )


def _is_flag(word: str, release: str) -> bool:
    spelling = re.split(r"[=.]", word)[0].replace("_", "-")
    named = re.fullmatch(r"--?[a-z][-a-z0-9]*", spelling) and candidates(spelling, release)
    return bool(named or re.fullmatch(r"-O\d", word))


def _strays(arguments: EngineArguments, release: str) -> Iterator[str]:
    """Reports the first word that is neither a flag nor a flag's value."""
    for position in arguments.strays[:1]:
        word = arguments.words[position]
        before = next((use for use in arguments.given if position - 1 in use.positions), None)
        spelling = "--" + re.split(r"[=.:\s]", word.lstrip("-"))[0].replace("_", "-")
        if spelling in flags_of(release):
            fix = f"Did you mean {spelling}?"
        elif before and before.flag.kind == "switch" and word.strip("\\ "):
            fix = _switch_advice(before)
        elif before and word.strip("\\ "):
            fix = f"{before.spelling} takes one value: join its parts, or remove this one."
        else:
            fix = "Give only the flags of `vllm serve` and their values."
        yield f"{quoted(word)} is neither a flag nor a flag's value. {fix}"


def _switch_advice(argument: Argument) -> str:
    flag = argument.flag
    off = f"write {flag.negatives[0]}" if flag.negatives else "leave it out"
    return f"{flag.name} takes no value: write it alone, or {off} to turn it off."


def _unknown(spelling: str, release: str) -> ArgumentProblem:
    meanings = candidates(spelling, release)
    if len(meanings) > 1:
        shown = ", ".join(meanings[:_MOST_CHOICES_SHOWN])
        return ArgumentProblem(
            f"{quoted(spelling)} could mean {shown}. Write it out.", certain=False
        )
    fix = suggestion(f"--{spelling.lstrip('-')}", flags_of(release))
    if spelling == "--task":
        fix = "Set the model's task (model.task) instead."
    elif spelling in ("--rope-scaling", "--rope-theta"):
        fix = "Set rope_parameters in --hf-overrides."
    return ArgumentProblem(f"vLLM {release} has no flag {quoted(spelling)}. {fix}", certain=False)


def _value_problem(argument: Argument, arguments: EngineArguments) -> ArgumentProblem | None:
    flag = argument.flag
    if flag.kind == "switch":
        return ArgumentProblem(_switch_advice(argument)) if argument.values else None
    if not argument.values and not flag.value_optional:
        return ArgumentProblem(
            f"{flag.name} needs a value. Give it as the next argument, or after a =."
        )
    for text in [text for _, text in argument.dotted if text.startswith("'")] or argument.values:
        if text[:1] and text[0] in _QUOTES and flag.name not in _FREE_TEXT:
            return ArgumentProblem(
                f"the quotes around the value of {flag.name} would reach vLLM, since no shell "
                f"removes them. Write {quoted(f'{flag.name}={text[1:-1]}')}."
                if not argument.dotted
                else f"the quotes in {quoted(text)} would become part of {flag.name}. Remove them."
            )
        try:
            value = flag.parse(text)
        except (ValueError, OverflowError) as error:
            if flag.kind in _JSON_KINDS:
                return _not_json(flag.name, text, f" ({error})")
            return ArgumentProblem(f"{flag.name} takes {_EXPECTED[flag.kind]}, not {quoted(text)}.")
        if problem := _refused_value(argument, value, text, arguments):
            return problem
    return None


def _not_json(flag: str, text: str, cause: str = "") -> ArgumentProblem:
    return ArgumentProblem(
        f"{flag} takes a JSON object, and {quoted(text)} is not one{cause}. Put keys and text in "
        f"double quotes, or give each key as {flag}.KEY=VALUE."
    )


def _refused_value(
    argument: Argument, value: object, text: str, arguments: EngineArguments
) -> ArgumentProblem | None:
    flag = argument.flag
    if flag.is_unset_by(text):
        return None
    if flag.kind in _JSON_KINDS:
        if not isinstance(value, dict):
            takes_it = flag.name in (*_NOT_OBJECTS, "--pt-load-map-location") or text == "null"
            return None if takes_it else _not_json(flag.name, text)
        # vLLM accepts - for _ only in the keys of --speculative-config, whose kind is json.
        keys = [key.replace("-", "_") if flag.kind == "json" else key for key in value]
        for key in keys:
            if flag.choices and key not in flag.choices:
                fix = suggestion(key, flag.choices)
                return ArgumentProblem(
                    f"{flag.name} has no key {quoted(key)}. {fix}", certain=False
                )
        return None
    chosen = str(value).upper() if flag.name == "--attention-backend" else str(value)
    if flag.name == "--reasoning-parser" and chosen.lower() == "none":
        return None
    if flag.choices and text and chosen not in flag.choices:
        if _PLUGIN_OF.get(flag.name, "") in arguments:
            return None
        fix = suggestion(text, flag.choices)
        return ArgumentProblem(f"{flag.name} cannot be {quoted(text)}. {fix}", certain=False)
    return None


def _conflicts(arguments: EngineArguments) -> Iterator[str]:
    for name in dict.fromkeys(use.flag.name for use in arguments.given if use.dotted):
        if len(arguments.uses(name)) > 1:
            yield (
                f"{name} is given in several forms, and vLLM would keep only the last that has "
                "dotted keys. Give all its keys in one JSON object."
            )
    for flag, needed in _NEEDS.items():
        if arguments.is_on(flag) and not arguments.is_on(needed):
            yield f"{flag} works only with {needed}. Add that too."
    for flag in _COUNTS:
        if (count := arguments.integer(flag)) is not None and count < 1:
            yield f"{flag} must be at least 1, not {count}."
    share = arguments.number("--gpu-memory-utilization")
    if share is not None and not 0 < share <= 1:
        yield f"--gpu-memory-utilization is a share from 0 to 1, such as 0.9, not {share:g}."
    tokens = arguments.integer("--max-num-batched-tokens") or math.inf
    if tokens < (sequences := arguments.integer("--max-num-seqs") or 0):
        yield f"--max-num-batched-tokens must be at least --max-num-seqs, which is {sequences}."
