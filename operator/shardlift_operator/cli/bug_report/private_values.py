"""Removes the private values that were found in objects from logs and messages that quote them."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

REMOVED = "[removed]"
SHORTEST = 6
"""The shortest value that is searched for. Values such as 1, true and INFO match all over a log."""
_PHRASE_WORDS = 4
_PREFIX_LENGTH = 12
_WORD = re.compile(r"\\[nrt]|([^\W_]+)")
"""Matches a word in group 1. An escaped line break separates words, as a real one does."""


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if word]


class PrivateValues:
    """A set of values to remove from text.

    A quoted value may be escaped, broken into lines or truncated, so values are compared word by
    word. A match is a whole short value, any four consecutive words of a value, or the beginning of
    a long word.
    """

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._phrases: set[tuple[str, ...]] = set()
        self._prefixes: set[str] = set()
        for value in values:
            if len(value) >= SHORTEST:
                encoded = () if re.search(r"\s", value) else (quote(value, safe=""),)
                for spelling in {value, json.dumps(value), *encoded, *value.splitlines()}:
                    self._add(spelling)
        self._first_words = {phrase[0] for phrase in self._phrases}

    def _add(self, text: str) -> None:
        words = _words(text)
        if words and len(text.strip()) >= SHORTEST:
            for start in range(max(len(words) - _PHRASE_WORDS, 0) + 1):
                self._phrases.add(tuple(words[start : start + _PHRASE_WORDS]))
        self._prefixes.update(w[:_PREFIX_LENGTH] for w in words if len(w) >= _PREFIX_LENGTH)

    def _words_matched(self, words: list[str], start: int) -> int:
        """Returns how many words from index `start` match a private value, or 0 if none does."""
        if words[start] in self._first_words:
            for count in range(min(_PHRASE_WORDS, len(words) - start), 0, -1):
                if tuple(words[start : start + count]) in self._phrases:
                    return count
        return int(words[start][:_PREFIX_LENGTH] in self._prefixes)

    def remove_from(self, text: str) -> str:
        words = _words(text)
        matches = [(at, n) for at in range(len(words)) if (n := self._words_matched(words, at))]
        if not matches:
            return text
        spans = [found.span() for found in _WORD.finditer(text) if found[1]]
        pieces: list[str] = []
        position, next_word = 0, -1
        for start, count in matches:
            if start > next_word:
                pieces += [text[position : spans[start][0]], REMOVED]
            next_word = max(next_word, start + count)
            position = spans[next_word - 1][1]
        return "".join([*pieces, text[position:]])
