"""Finds values in a body without parsing it.

A parser would take several times the body's memory, stall every stream meanwhile, and refuse
bodies that the engine accepts. This only follows quotes and brackets, and says where values lie.
Each scan is a generator that yields now and then, so that `finish` can let other work run.
"""

import asyncio
import functools
import json
import mmap
import re
from collections.abc import Callable, Collection, Generator
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")
Scan = Generator[None, None, Result]
Buffer = bytes | mmap.mmap

WINDOW_BYTES = 64 << 10
_STEP_BYTES = 64
"""What a turn of a Python loop costs, in bytes that a pattern would pass in that time."""
_NAME_BYTES = 4096
_PART_HEAD_BYTES = 8192

_IN_STRING = rb'(?:[^"\\]++|\\.)*+'
_STRING = re.compile(_IN_STRING, re.DOTALL)
_FLAT = rb'[^"\[\]{}]++|"%b"' % _IN_STRING
_NO_BRACKET = re.compile(rb"(?:%b)*+" % _FLAT, re.DOTALL)
_NEST = functools.reduce(
    lambda inner, _: rb"[\[{](?:%b|%b)*+[\]}]" % (_FLAT, inner), range(5), _FLAT
)
_USUAL_VALUE = re.compile(
    rb'[\s,:]*+(?:[\]}]|("%b"|%b|[^\s,:"\[\]{}]++(?=.)))' % (_IN_STRING, _NEST), re.DOTALL
)
"""One that is neither long nor deep, or the bracket after the last."""
_BARE = re.compile(rb'[^\s,:"\[\]{}]*+')
_GAP = re.compile(rb"[\s,:]*+")
_BOM = b"\xef\xbb\xbf"
_QUOTE, _OPENERS, _CLOSERS = ord('"'), b"[{", b"]}"
_BOUNDARY = re.compile(r';\s*boundary\s*=\s*(?:"([^"]+)"|([^\s;]+))', re.IGNORECASE)
_MODEL_PART = re.compile(
    rb"""^content-disposition:.*;\s*name(?:\s*=\s*"?model"?\s*(?:;|$)|\*)""",
    re.IGNORECASE | re.MULTILINE,
)


class Span(NamedTuple):
    start: int
    end: int


Fields = dict[str, list[Span]]
"""Where the values of a name are: the first two, if it is there more than once."""


class Malformed(ValueError):
    pass


async def finish(scan: Scan[Result]) -> Result:
    while True:
        try:
            next(scan)
        except StopIteration as done:
            result: Result = done.value
            return result
        await asyncio.sleep(0)


class JsonScanner:
    def __init__(self, data: Buffer, size: int) -> None:
        self.data = data
        self._size = size
        self._work = 0

    def top_level(self, names: Collection[str]) -> Scan[Fields]:
        start = yield from self._pass(_GAP, len(_BOM) if self.data[:3] == _BOM else 0)
        return (yield from self.fields(start, names))

    def fields(self, start: int, names: Collection[str]) -> Scan[Fields]:
        """Those of the object at `start`."""
        if self._byte(start) != ord("{"):
            raise Malformed
        found: Fields = {}
        at = start + 1
        while key := (yield from self.next_value(at)):
            value = yield from self.next_value(key.end)
            if value is None:
                raise Malformed
            if (name := self.text(key)) in names and len(found.setdefault(name, [])) < 2:
                found[name].append(value)
            at = value.end
        return found

    def next_value(self, at: int) -> Scan[Span | None]:
        """None at the end of the object or list that `at` is in."""
        usual = _USUAL_VALUE.match(self.data, at, min(at + WINDOW_BYTES, self._size))
        if self._has_worked(usual.end() - at if usual else WINDOW_BYTES):
            yield
        if usual:
            return Span(*usual.span(1)) if usual.lastindex else None
        start = yield from self._pass(_GAP, at)
        first = self._byte(start)
        if first in _CLOSERS:
            return None
        if first == _QUOTE:
            return Span(start, (yield from self._string_end(start)))
        if first in _OPENERS:
            return Span(start, (yield from self._nest_end(start)))
        return Span(start, (yield from self._pass(_BARE, start)))

    def text(self, span: Span) -> str:
        """A short string's value. Empty for anything else."""
        if span.end - span.start > _NAME_BYTES or self.data[span.start] != _QUOTE:
            return ""
        raw = self.data[span.start : span.end].decode(errors="replace")
        try:
            return str(json.loads(raw, strict=False)) if "\\" in raw else raw[1:-1]
        except ValueError:
            return ""

    def _string_end(self, start: int) -> Scan[int]:
        end = yield from self._pass(_STRING, start + 1)
        if self._byte(end) != _QUOTE:
            raise Malformed
        return end + 1

    def _nest_end(self, start: int) -> Scan[int]:
        depth, at = 1, start + 1
        while depth:
            at = yield from self._pass(_NO_BRACKET, at)
            if (byte := self._byte(at)) == _QUOTE:  # the string goes on past the window
                at = yield from self._string_end(at)
            else:
                depth, at = depth + (1 if byte in _OPENERS else -1), at + 1
        return at

    def _pass(self, pattern: re.Pattern[bytes], at: int) -> Scan[int]:
        """Where a run of `pattern` ends."""
        while True:
            edge = min(at + WINDOW_BYTES, self._size)
            match = pattern.match(self.data, at, edge)
            end = match.end() if match else at
            if self._has_worked(end - at):
                yield
            if edge == self._size or end < edge - 1:  # the edge may have split an escape
                return end
            at = end

    def _has_worked(self, passed: int) -> bool:
        """True once for each window's worth."""
        windows, self._work = divmod(self._work + passed + _STEP_BYTES, WINDOW_BYTES)
        return windows > 0

    def _byte(self, at: int) -> int:
        if at >= self._size:
            raise Malformed
        return self.data[at]


def boundary_of(content_type: str) -> bytes | None:
    if not content_type.lower().startswith("multipart/"):
        return None
    match = _BOUNDARY.search(content_type)
    return (match[1] or match[2]).encode(errors="surrogateescape") if match else None


def model_parts(data: Buffer, size: int, boundary: bytes) -> Scan[list[Span]]:
    """The values of a form's first two parts that are, or might be read as, `model`."""
    delimiter = b"\r\n--" + boundary
    opening = yield from _find(data, delimiter[2:], 0, size)
    at = opening + len(delimiter) - 2
    found: list[Span] = []
    while len(found) < 2 and data[at : at + 2] != b"--":
        head_end = data.find(b"\r\n\r\n", at, min(at + _PART_HEAD_BYTES, size))
        if head_end < 0:
            raise Malformed
        end = yield from _find(data, delimiter, head_end + 2, size)
        if _MODEL_PART.search(data[at:head_end]):
            found.append(Span(min(head_end + 4, end), end))
        at = end + len(delimiter)
        yield
    return found


def _find(data: Buffer, needle: bytes, start: int, size: int) -> Scan[int]:
    stride = 16 * WINDOW_BYTES  # a search is that much faster than a pattern
    for at in range(start, size, stride):
        if (found := data.find(needle, at, min(at + stride + len(needle), size))) >= 0:
            return found
        yield
    raise Malformed


def feed(data: Buffer, span: Span, consume: Callable[[bytes], None]) -> Scan[None]:
    for at in range(span.start, span.end, WINDOW_BYTES):
        if at > span.start:
            yield
        consume(data[at : min(at + WINDOW_BYTES, span.end)])
