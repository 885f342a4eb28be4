"""What a request is about: its model, and the conversation that it belongs to."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from shardlift_operator.proxy.scanning import (
    Buffer,
    Fields,
    JsonScanner,
    Malformed,
    Scan,
    Span,
    boundary_of,
    feed,
    model_parts,
)

_OPENING_CHARACTERS = 1024
_OPENING = re.compile(
    rb"(?:\\u....|\\.|[\xc0-\xff][\x80-\xbf]{1,3}|.){0,%d}+" % (_OPENING_CHARACTERS + 1), re.DOTALL
)
"""A value's first characters, and the quote before them."""
_MODEL_BYTES = 4096
_INSTRUCTIONS, _PROMPTS = ("instructions", "system"), ("messages", "prompt", "input")
_NAMES = frozenset({"model", "prompt_cache_key", *_INSTRUCTIONS, *_PROMPTS})


@dataclass(frozen=True)
class Subject:
    model: str = ""
    """Empty if the body names none, or cannot be read."""
    span: Span = Span(0, 0)  # noqa: RUF009
    named_twice: bool = False
    is_form: bool = False
    fields: Fields = field(default_factory=dict)

    def spell(self, model: str) -> bytes:
        """What stands in `span` to name another model."""
        return (model if self.is_form else json.dumps(model)).encode()


def read_subject(data: Buffer, size: int, content_type: str) -> Scan[Subject]:
    try:
        if boundary := boundary_of(content_type):
            if not (spans := (yield from model_parts(data, size, boundary))):
                return Subject()
            start, end = spans[-1]
            model = data[start : min(end, start + _MODEL_BYTES)].decode(errors="replace")
            return Subject(model, spans[-1], len(spans) > 1, is_form=True)
        scanner = JsonScanner(data, size)
        fields = yield from scanner.top_level(_NAMES)
    except Malformed:
        return Subject()
    if not (spans := fields.get("model", [])):
        return Subject(fields=fields)
    return Subject(scanner.text(spans[-1]), spans[-1], len(spans) > 1, fields=fields)


def read_affinity(data: Buffer, size: int, subject: Subject) -> Scan[bytes | None]:
    """A digest that every turn of a conversation shares. None if there is no prompt."""
    scanner, fields = JsonScanner(data, size), subject.fields
    digest = hashlib.blake2b(subject.model.encode(errors="replace"), digest_size=16)
    for span in fields.get("prompt_cache_key", ()):
        if key := scanner.text(span):
            digest.update(key.encode(errors="replace"))
            return digest.digest()
    if not (prompts := [fields[name][0] for name in _PROMPTS if name in fields]):
        return None
    for name in _INSTRUCTIONS:
        for span in fields.get(name, ()):
            yield from feed(data, span, digest.update)
    try:
        opening = yield from _first_user_message(scanner, prompts[0], digest.update)
    except Malformed:  # a list of strings or of tokens
        opening = prompts[0]
    if match := _OPENING.match(data, *opening):
        digest.update(match[0])
    return digest.digest()


def _first_user_message(
    scanner: JsonScanner, prompt: Span, on_system: Callable[[bytes], None]
) -> Scan[Span]:
    if scanner.data[prompt.start] != ord("["):
        return prompt
    at = prompt.start + 1
    while message := (yield from scanner.next_value(at)):
        fields = yield from scanner.fields(message.start, ("role", "content"))
        if "role" in fields and "content" in fields:
            role, content = scanner.text(fields["role"][0]), fields["content"][0]
            if role == "user":
                return content
            if role in ("system", "developer"):
                yield from feed(scanner.data, content, on_system)
        at = message.end
    return prompt
