"""Reads a multipart form with the engine's own parser, python-multipart.

The engine's image may have another version of it. So a form is refused wherever versions, or
parsers in general, could disagree about its parts or their names.
"""

import asyncio
import logging
from dataclasses import dataclass, field

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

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

_WINDOW_BYTES = 16 << 10
"""How many bytes are parsed before other requests get a turn."""
_ASCII_CHARSETS = (b"us-ascii", b"iso-8859-1")

# The parser's warnings quote the body, which must not be logged.
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


@dataclass
class _Part:
    dispositions: list[bytes] = field(default_factory=list)
    name: bytes = b""
    is_file: bool = False
    opening: bytes = b""
    """The part's value, or the start of a long one. It is kept only for `model` and `stream`."""


class _Form:
    """Collects the parts that the parser reports."""

    def __init__(self, boundary: bytes) -> None:
        self.parts: list[_Part] = []
        self.has_ended = False
        self._header_name = self._header_value = b""
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin_part,
                "on_header_field": self._add_to_header_name,
                "on_header_value": self._add_to_header_value,
                "on_header_end": self._end_header,
                "on_headers_finished": self._name_part,
                "on_part_data": self._add_to_value,
                "on_end": self._end,
            },
        )

    def _begin_part(self) -> None:
        if len(self.parts) == MOST_FIELDS:
            raise _ambiguous(f"it has over {MOST_FIELDS} parts")
        self.parts.append(_Part())

    def _add_to_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _add_to_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self.parts[-1].dispositions.append(self._header_value)
        self._header_name = self._header_value = b""

    def _name_part(self) -> None:
        part = self.parts[-1]
        if len(part.dispositions) != 1:
            raise _ambiguous("a part does not have exactly one Content-Disposition")
        disposition = part.dispositions.pop()
        if not (name := _parameter(disposition, b"name")):
            raise _ambiguous("a part has no name")
        part.name, part.is_file = name, b"filename" in disposition.lower()

    def _add_to_value(self, data: bytes, start: int, end: int) -> None:
        part = self.parts[-1]
        if part.name in (b"model", b"stream") and len(part.opening) <= NAME_BYTES:
            part.opening += data[start:end]

    def _end(self) -> None:
        self.has_ended = True


async def read_form(data: Buffer, size: int, content_type: bytes) -> BodyInfo:
    """Reads a form's `model` and `stream` fields.

    Raises a Refusal unless the body is an unambiguous form with at most one `model`.
    """
    boundary = _parameter(content_type, b"boundary")
    if parse_options_header(content_type)[0] != b"multipart/form-data" or not boundary:
        raise model_missing("The Content-Type is not multipart/form-data with a boundary.")
    parts, ends = await _parse(data, size, boundary)
    is_stream = any(p.name == b"stream" and p.opening.lower() == b"true" for p in parts)
    named = [(part, end) for part, end in zip(parts, ends, strict=True) if part.name == b"model"]
    if len(named) > 1:
        raise model_repeated()
    if not named:
        return BodyInfo(is_form=True, is_stream=is_stream)
    [(part, end)] = named
    span = BodySpan(end - len(part.opening), end)
    if part.is_file or len(part.opening) > NAME_BYTES or data[span.start : end] != part.opening:
        raise _ambiguous("`model` is a file, or is too long for a name")
    model = _decode(part.opening, _parameter(content_type, b"charset"))
    return BodyInfo(model, span, is_form=True, is_stream=is_stream)


async def _parse(data: Buffer, size: int, boundary: bytes) -> tuple[list[_Part], list[int]]:
    """Returns the form's parts, and the offset at which the value of each ends."""
    delimiter = b"\n--" + boundary
    found = [0] if data[: len(delimiter) - 1] == delimiter[1:] else []
    try:
        form = _Form(boundary)
        for start in range(0, size, _WINDOW_BYTES):
            if start:
                await asyncio.sleep(0)
            form.parser.write(data[start : min(start + _WINDOW_BYTES, size)])
            at, edge = start, min(start + _WINDOW_BYTES + len(delimiter) - 1, size)
            while len(found) <= MOST_FIELDS + 1 and (at := data.find(delimiter, at, edge) + 1):
                found.append(at)
    except FormParserError:
        raise _ambiguous("a boundary or a part's header is malformed") from None
    if not form.has_ended:
        raise _ambiguous("it lacks its closing boundary")
    if len(found) != len(form.parts) + 1:
        raise _ambiguous("its boundary also occurs inside a part, or after the last")
    return form.parts, [at - len(b"\r\n") for at in found[1:]]


def _parameter(header: bytes, name: bytes) -> bytes | None:
    """Returns a header's parameter. Raises a Refusal if it is repeated, escaped or encoded."""
    value = parse_options_header(header)[1].get(name)
    pieces = (piece.partition(b"=") for piece in header.split(b";")[1:])
    plain = [
        text.strip().strip(b'"')
        for key, is_parameter, text in pieces
        if is_parameter and key.strip().lower().partition(b"*")[0] == name
    ]
    if plain != ([] if value is None else [value]) or set(value or b"") & set(b'\\"'):
        raise _ambiguous(f"a header's `{name.decode()}` is repeated, escaped or encoded")
    return value


def _decode(model: bytes, charset: bytes | None) -> str:
    """Decodes the model's name. Raises a Refusal unless it is UTF-8, or plain ASCII.

    Some versions of the engine's server decode names and values by the form's charset, so another
    charset could make them read another name.
    """
    given = (charset or b"utf-8").lower()
    try:
        if given in (b"utf-8", b"utf8", *_ASCII_CHARSETS):
            return model.decode("ascii" if given in _ASCII_CHARSETS else "utf-8")
    except UnicodeDecodeError:
        pass
    raise _ambiguous("it is not in UTF-8")


def _ambiguous(cause: str) -> Refusal:
    return Refusal(
        400,
        "invalid_form",
        f"The form is ambiguous: {cause}. Let an HTTP library build it, such as `curl -F`.",
    )
