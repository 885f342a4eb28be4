"""Identifies the conversation that a request belongs to, for the PrefixAware routing policy.

Only the content is hashed, so the result is the same when a client moves `cache_control` from one
block to another, or turns a string into a block.
"""

import hashlib
import re
from collections.abc import Iterator

import msgspec
from msgspec import Raw

from shardlift_operator.proxy.body_info import BodyInfo, Buffer
from shardlift_operator.proxy.json_body import WINDOW_BYTES, short_text, with_stand_ins

_INSTRUCTIONS, _PROMPTS = ("instructions", "system"), ("messages", "prompt", "input")
_ITEMS = 16
"""How many messages, and how many blocks of each, are looked at."""
_SYSTEM_BYTES = 256 << 10
_OPENING_CHARACTERS = 1024
_OPENING = re.compile(
    rb"(?:\\u....|\\.|[\xc0-\xff][\x80-\xbf]{1,3}|.){0,%d}+" % _OPENING_CHARACTERS, re.DOTALL
)
_BILLING_LINE = re.compile(rb"x-anthropic-billing-header[^\\]*+(?:\\n)*+")
"""A line that Claude Code puts before the system prompt. Its value changes on each request."""


class _Item(msgspec.Struct):
    """A message, or a block of a message's content."""

    role: Raw = Raw()
    content: Raw = Raw()
    text: Raw = Raw()
    source: Raw = Raw()
    image_url: Raw = Raw()


_ITEM = msgspec.json.Decoder(_Item)
_FIRST_ITEMS = msgspec.json.Decoder(
    msgspec.defstruct("First", [(f"item{n}", Raw, Raw()) for n in range(_ITEMS)], array_like=True)
)


def read_affinity(data: Buffer, body_info: BodyInfo) -> bytes | None:
    """Returns a digest that all turns of a conversation share, or None if there is no prompt."""
    fields, view = body_info.fields, memoryview(data)
    digest = hashlib.blake2b(body_info.model.encode(errors="replace"), digest_size=16)
    if key := short_text(data, fields.get("prompt_cache_key")):
        digest.update(key.encode(errors="replace"))
        return digest.digest()
    if not (prompts := [view[slice(*fields[name])] for name in _PROMPTS if name in fields]):
        return None
    instructions = [view[slice(*fields[name])] for name in _INSTRUCTIONS if name in fields]
    system, opening = _split(prompts[0])
    for text in (text for content in (*instructions, *system) for text in _texts(content)):
        billing = _BILLING_LINE.match(text)
        digest.update(text[billing.end() if billing else 0 :][:_SYSTEM_BYTES])
    for text in _texts(opening):
        if match := _OPENING.match(text):
            digest.update(match[0])
    return digest.digest()


def _split(prompt: memoryview) -> tuple[list[memoryview], memoryview]:
    """Returns the contents of the system messages, and the content of the first user message.

    If there is no user message, the whole prompt takes its place.
    """
    system: list[memoryview] = []
    for message in _items(prompt):
        role = bytes(memoryview(message.role)[:16])
        if role == b'"user"':
            return system, memoryview(message.content)
        if role in (b'"system"', b'"developer"'):
            system.append(memoryview(message.content))
    return system, prompt


def _texts(content: memoryview) -> Iterator[memoryview]:
    """Yields the text of a string, or of each block in a list of blocks, without the quotes."""
    values = [memoryview(b.text or b.source or b.image_url or b.content) for b in _items(content)]
    for value in values or [content]:
        yield value[1:-1]


def _items(value: memoryview) -> list[_Item]:
    """Returns the first objects of a JSON list, or nothing for other values, such as token ids."""
    if bytes(value[:1]) != b"[":
        return []
    try:
        try:
            first = _FIRST_ITEMS.decode(value)
        except msgspec.DecodeError:
            if len(value) > WINDOW_BYTES:  # copying it would cost more than affinity saves
                return []
            first = _FIRST_ITEMS.decode(with_stand_ins(value))
        return [_ITEM.decode(item) for item in msgspec.structs.astuple(first) if item]
    except (ValueError, msgspec.DecodeError, RecursionError):
        return []
