"""Reads a JSON body as the engine does, without building its values.

msgspec checks the whole body and leaves each field's value in place, so that a body costs little
more memory than its own size.
"""

import asyncio
import codecs
import json
import re

import msgspec

from shardlift_operator.proxy.body_info import (
    MOST_FIELDS,
    NAME_BYTES,
    BodyInfo,
    BodySpan,
    Buffer,
    model_missing,
    model_repeated,
)
from shardlift_operator.proxy.refusal import Refusal

_UP_TO_VALUE = re.compile(rb'[^"]*+"(?:[^"\\]++|\\.)*+"[\s:]*+')
"""Matches from the end of one value to the start of the next, in an object known to be valid."""
_STAND_INS = {b"NaN": b"0e0", b"Infinity": b"1e000000", b"\\ud": b"\\ue", b"\\uD": b"\\ue"}
"""Same-length replacements for what the engine's parser accepts and msgspec does not.

Those are NaN, Infinity and lone surrogates.
"""
_LONGEST_ORIGINAL = max(map(len, _STAND_INS))
WINDOW_BYTES = 1 << 20


class _Name:
    """A field's name. No two are equal, so a dictionary keeps a repeated field twice."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


class _FieldDecoder:
    """Gives the name and the length of each of an object's fields, and stops at too many."""

    def __init__(self) -> None:
        self._decoder = msgspec.json.Decoder(dict[_Name, msgspec.Raw], dec_hook=self._name)
        self._count = 0

    def decode(self, text: memoryview | bytes | bytearray) -> list[tuple[str, int]]:
        self._count = 0
        return [(name.text, len(value)) for name, value in self._decoder.decode(text).items()]

    def _name(self, kind: type, text: str) -> _Name:
        self._count += 1
        if self._count > MOST_FIELDS or len(text) > NAME_BYTES:
            raise Refusal(
                400,
                "invalid_body",
                f"The body has over {MOST_FIELDS} fields, or a field's name is over {NAME_BYTES} "
                "characters. Send only the fields that the route takes.",
            )
        return _Name(text)


_DECODER = _FieldDecoder()


async def read_json(data: Buffer, size: int, copying: asyncio.Lock) -> BodyInfo:
    """Finds a JSON body's top-level fields, and reads those that routing needs.

    Raises a Refusal unless the body is an object with at most one `model`. A large body that needs
    `with_stand_ins` is copied while the lock `copying` is held, to bound memory.
    """
    at = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
    fields: dict[str, BodySpan] = {}
    for name, length in await _field_lengths(memoryview(data)[at:size], copying):
        if name == "model" and name in fields:
            raise model_repeated()
        start = match.end() if (match := _UP_TO_VALUE.match(data, at)) else at
        at = start + length
        fields[name] = BodySpan(start, at)
    model, stream = fields.get("model"), fields.get("stream")
    return BodyInfo(
        model=short_text(data, model),
        span=model or BodySpan(0, 0),
        is_stream=stream is not None and data[stream.start : stream.start + 4] == b"true",
        previous_response=short_text(data, fields.get("previous_response_id")),
        fields=fields,
    )


def short_text(data: Buffer, span: BodySpan | None) -> str:
    """Returns the JSON string at `span`, or "" if it is no string or is over NAME_BYTES."""
    if span is None or span.end - span.start > NAME_BYTES or data[span.start] != ord('"'):
        return ""
    try:
        quoted = data[span.start : span.end].decode(errors="surrogatepass")
        return str(json.loads(quoted)) if "\\" in quoted else quoted[1:-1]
    except ValueError:
        return ""


def with_stand_ins(text: memoryview) -> bytes:
    """Returns a copy with NaN, Infinity and surrogates replaced by valid JSON of equal length."""
    copy = bytes(text)
    for original, stand_in in _STAND_INS.items():
        copy = copy.replace(original, stand_in)
    return copy


async def _field_lengths(text: memoryview, copying: asyncio.Lock) -> list[tuple[str, int]]:
    try:
        try:
            return _DECODER.decode(text)
        except msgspec.ValidationError:
            raise model_missing("The body is not a JSON object.") from None
        except msgspec.DecodeError:
            if len(text) <= WINDOW_BYTES:
                return _DECODER.decode(with_stand_ins(text))
            async with copying:
                return _DECODER.decode(await _copy_with_stand_ins(text))
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise model_missing(f"The body cannot be read: {cause}.") from None


async def _copy_with_stand_ins(text: memoryview) -> bytearray:
    """Does the same as `with_stand_ins`, in steps between which other requests go on."""
    copy = bytearray()
    for start in range(0, len(text), WINDOW_BYTES):
        await asyncio.sleep(0)
        overlap = max(start - _LONGEST_ORIGINAL, 0)
        copy += text[start : start + WINDOW_BYTES]
        copy[overlap:] = with_stand_ins(memoryview(copy[overlap:]))
    return copy
