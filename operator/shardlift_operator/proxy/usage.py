"""Counts an answer's tokens as it passes, with no more than a search in each piece."""

import json
import re

from shardlift.contract.door import USAGE_MARK

_USAGE = re.compile(rb'"usage"\s{0,8}:\s{0,8}\{')
_OPENING_BYTES, _OBJECT_BYTES = 32, 2048
_EVENT_END, _LAST_EVENT = b"\n\n", b"data: [DONE]\n\n"
_DECODER = json.JSONDecoder()


class TokenCount:
    def __init__(self, is_stream: bool, has_note: bool) -> None:
        self._is_stream = is_stream
        self._has_note = has_note
        self._in_note = False
        self._events = 0
        self._last = b""
        self._rest = b""
        """The end of the last piece, if a usage object may have begun in it."""
        self._prompt: int | None = None
        self._completion: int | None = None

    @property
    def prompt(self) -> int:
        return self._prompt or 0

    @property
    def completion(self) -> int:
        """If nobody said, then one for each of a stream's events."""
        if self._completion is not None or not self._is_stream:
            return self._completion or 0
        return self._events - self._last.endswith(_LAST_EVENT)

    def read(self, piece: bytes) -> bytes:
        """The part of the piece that is for the client."""
        if self._rest or not piece.endswith(_EVENT_END) or _USAGE.search(piece):
            self._search(self._rest + piece)
        if self._has_note and (self._in_note or piece.find(USAGE_MARK) >= 0):
            piece = b"" if self._in_note else piece.partition(USAGE_MARK)[0]
            self._in_note = True
        if self._is_stream and piece:
            self._events += piece.count(_EVENT_END)
            self._last = piece
        return piece

    def _search(self, text: bytes) -> None:
        self._rest = b"" if text.endswith(_EVENT_END) else text[-_OPENING_BYTES:]
        for match in _USAGE.finditer(text):
            candidate = text[match.end() - 1 : match.end() + _OBJECT_BYTES]
            try:
                usage, _ = _DECODER.raw_decode(candidate.decode("latin-1"))
            except (ValueError, RecursionError):
                if len(candidate) <= _OBJECT_BYTES:
                    self._rest = text[match.start() :]
                continue
            self._prompt = _first(usage, "prompt_tokens", "input_tokens", otherwise=self._prompt)
            self._completion = _first(
                usage, "completion_tokens", "output_tokens", otherwise=self._completion
            )
            if self._prompt is None and self._completion is None:  # as a reranker's is
                self._prompt = _first(usage, "total_tokens", otherwise=None)


def _first(usage: dict[str, object], *names: str, otherwise: int | None) -> int | None:
    counts = (usage.get(name) for name in names)
    return next((n for n in counts if isinstance(n, int) and 0 <= n < 1 << 32), otherwise)
