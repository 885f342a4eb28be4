"""Finds the token counts in an answer.

A replica gives the engine's counts in a header, or in a usage suffix after a stream's last event.
Without either, as when the replica dies, they must come from the answer's own text. That text is
searched in batches of many pieces, so that each piece costs little.
"""

import contextlib
import json
import re

from shardlift.contract.admission import USAGE_MARK, TokenUsage

_TOKEN_IDS = re.compile(rb'"(prompt_)?token_ids":\[([\d,]+)')
_USAGE = re.compile(rb'"usage"\s{0,8}:\s{0,8}\{')
_OPENING_BYTES, _OBJECT_BYTES, _BATCH_BYTES = 32, 2048, 8192
_OBJECTS = 3
"""How many usage objects at the end of a batch are parsed.

An answer may quote a request that has any number of them, and the answer's own come last.
"""
_EVENT_END, _LAST_EVENT = b"\n\n", b"data: [DONE]\n\n"
_MARK = ord(USAGE_MARK)
_DECODER = json.JSONDecoder()


class TokenCount:
    """Counts the tokens of one answer, and removes the usage suffix that is for the proxy alone."""

    def __init__(self, is_stream: bool, has_suffix: bool) -> None:
        self._is_stream = is_stream
        self._has_suffix = has_suffix
        self._in_suffix = False
        self._batch = bytearray()
        self._rest = b""
        """The end of the last batch, in which a usage object may have begun."""
        self._events = self._prompt_ids = self._completion_ids = 0
        self._is_given = False
        self._prompt: int | None = None
        self._completion: int | None = None

    @property
    def is_final(self) -> bool:
        """Whether the replica has given the engine's counts."""
        return self._is_given or self._in_suffix

    def give(self, usage: bytes) -> None:
        """Takes the counts from a header, so that the body need not be searched."""
        with contextlib.suppress(ValueError):
            given = TokenUsage.model_validate_json(usage)
            self._prompt, self._completion = given.prompt_tokens, given.completion_tokens
            self._is_given = True

    def read(self, piece: bytes) -> bytes:
        """Takes in a piece of the answer, and returns the part of it that is for the client."""
        if self._is_given:
            return piece
        self._batch += piece
        if len(self._batch) > _BATCH_BYTES:
            self._search()
        if self._has_suffix and (self._in_suffix or _MARK in piece):
            piece = b"" if self._in_suffix else piece.partition(USAGE_MARK)[0]
            self._in_suffix = True
        return piece

    def totals(self) -> tuple[int, int]:
        """Returns the numbers of prompt tokens and of completion tokens.

        For a stream that gave no usage, the token ids that it listed are counted. Without those,
        each event counts as one completion token.
        """
        self._search()
        seen = self._completion_ids or self._events
        completion = seen if self._completion is None else self._completion
        return self._prompt or self._prompt_ids, completion

    def _search(self) -> None:
        if self._is_stream:
            self._events += self._batch.count(_EVENT_END) - (_LAST_EVENT in self._batch)
            if b'token_ids":[' in self._batch:
                self._count_ids()
        text, self._batch = self._rest + self._batch, bytearray()
        self._rest = text[-_OPENING_BYTES:]
        for match in list(_USAGE.finditer(text))[-_OBJECTS:]:
            candidate = text[match.end() - 1 : match.end() + _OBJECT_BYTES]
            try:
                self._note(_DECODER.raw_decode(candidate.decode("latin-1"))[0])
            except (ValueError, RecursionError):
                if len(candidate) <= _OBJECT_BYTES:
                    self._rest = text[match.start() :]

    def _count_ids(self) -> None:
        for of_prompt, ids in _TOKEN_IDS.findall(self._batch):
            if of_prompt:
                self._prompt_ids += ids.count(b",") + 1
            else:
                self._completion_ids += ids.count(b",") + 1

    def _note(self, usage: dict[str, object]) -> None:
        self._prompt = _first(usage, "prompt_tokens", "input_tokens", otherwise=self._prompt)
        self._completion = _first(
            usage, "completion_tokens", "output_tokens", otherwise=self._completion
        )
        if self._prompt is None and self._completion is None:  # a reranker gives only a total
            self._prompt = _first(usage, "total_tokens", otherwise=None)


def _first(usage: dict[str, object], *names: str, otherwise: int | None) -> int | None:
    for name in names:
        if isinstance(count := usage.get(name), int) and 0 <= count < 1 << 32:
            return count
    return otherwise
