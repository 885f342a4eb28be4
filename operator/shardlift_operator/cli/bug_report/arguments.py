"""Removes free text from vLLM's arguments. Flags, numbers and names of backends stay."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from shardlift.contract.flag_table import RELEASES
from shardlift.contract.flags import candidates, flags_of
from shardlift_operator.cli.bug_report.credentials import names_a_credential
from shardlift_operator.controller.clients.decoding import decode

Remove = Callable[[str], str]
"""A function that takes a private value and returns the text that replaces it."""

_FLAG = re.compile(r"(--?[A-Za-z][-\w.+]*)(?:(=|\s+)(.*))?", re.DOTALL)
_LITERAL = re.compile(r"-?[\d.]+(e-?\d+)?[kKmMgGtT]?|[Tt]rue|[Ff]alse|None|auto|")
_PLAIN_NAME = re.compile(r"[-\w./+,]{1,128}", re.ASCII)
_PUBLIC_SETTING = re.compile(
    r"(^|[-_.])(architectures|backend|cls|connector|convert|dtype|format|impl|method|middleware"
    r"|mode|model|ops|parser|policy|q|quantization|revision|role|runner|tag|tokenizer|type"
    r"|served_model_name|host)$"
)


def is_public_setting(name: str, value: str) -> bool:
    """Whether a flag or a JSON field only names a model or picks one of vLLM's implementations."""
    return bool(_PUBLIC_SETTING.search(name) and _PLAIN_NAME.fullmatch(value))


def redact_arguments(words: Iterable[str], remove: Remove) -> Iterator[str]:
    """Yields vLLM's arguments with their private values replaced by `remove`.

    The words are handled one by one instead of being parsed, because a report matters most when
    vLLM cannot parse them.
    """
    flag, awaits_credential = "", False
    for word in words:
        found = _FLAG.fullmatch(word)
        if not found or (awaits_credential and not _known_spellings(found[1])):
            yield _value(flag, word, remove)
            awaits_credential = False
            continue
        flag, separator, value = found.groups()
        awaits_credential = value is None and _takes_a_credential(flag)
        yield word if value is None else flag + separator + _value(flag, value, remove)


@cache
def _known_spellings(flag: str) -> dict[str, tuple[str, ...]]:
    """Returns the vLLM flags that `flag` names or abbreviates, each with its allowed values."""
    return {
        name: flags_of(release)[name].choices
        for release in RELEASES
        for name in candidates(flag.replace("_", "-"), release)
    }


def _takes_a_credential(flag: str) -> bool:
    return any(map(names_a_credential, [flag, *_known_spellings(flag)]))


def _value(flag: str, text: str, remove: Remove) -> str:
    """Returns a flag's value if it is safe to show, and otherwise its redacted form."""
    if _takes_a_credential(flag):
        return remove(text)
    is_choice = any(text in choices for choices in _known_spellings(flag).values())
    if is_choice or _LITERAL.fullmatch(text) or is_public_setting(flag, text):
        return text
    try:
        parsed = decode(text.encode())
    except ValueError:
        return remove(text)
    return json.dumps(_json_value(flag, parsed, remove))


def _json_value(name: str, value: Any, remove: Remove) -> Any:
    if isinstance(value, dict):
        inherited = name if names_a_credential(name) else ""
        return {key: _json_value(inherited or key, each, remove) for key, each in value.items()}
    if isinstance(value, list):
        return [_json_value(name, each, remove) for each in value]
    if names_a_credential(name) or (isinstance(value, str) and not is_public_setting(name, value)):
        return remove(str(value))
    return value
