"""Reads a model's API keys, one per line, and checks requests against them.

A container gets the keys' Secret twice: as an environment variable and as a file. The variable
makes the kubelet refuse to start the container without the Secret, and report why. The file follows
changes to the Secret, and is read for each request. While the file is missing, as when the Secret
has been deleted, the keys that were last seen stay valid.

This module is safe to import in the engine's image.
"""

import contextlib
import functools
import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from shardlift.contract.layout import key_file_variable
from shardlift.errors import ShardliftError


@dataclass
class ApiKeys:
    text: str = field(default="", repr=False)
    file: str | None = None

    @classmethod
    def from_environment(cls, variable: str) -> Self:
        return cls(os.environ.get(variable, ""), os.environ.get(key_file_variable(variable)))

    @property
    def required(self) -> bool:
        """Whether requests need a key.

        True even while the Secret is empty, because removing the last key must not let everyone in.
        """
        return bool(self.text or self.file)

    def current(self) -> tuple[str, ...]:
        if self.file:
            with contextlib.suppress(OSError):
                self.text = os.fsdecode(Path(self.file).read_bytes())
        return _keys_in(self.text)

    def admits(self, authorization: bytes) -> bool:
        """Whether a request with this Authorization header is allowed."""
        if not self.required:
            return True
        scheme, _, token = authorization.partition(b" ")
        return scheme.lower() == b"bearer" and _digest(token.strip()) in _digests(self.current())

    def refuse_empty(self) -> None:
        if self.required and not self.current():
            raise ShardliftError(
                "the API key is blank, so every request would be refused. Put one or more keys, "
                "one a line, in the Secret that engine.apiKeySecretRef names.",
                "SecretMissing",
            )


@functools.lru_cache(maxsize=4)
def _keys_in(text: str) -> tuple[str, ...]:
    # Files that were joined with `cat` can have a byte order mark on any line.
    return tuple(filter(None, (line.strip() for line in text.replace("\ufeff", "").splitlines())))


@functools.lru_cache(maxsize=4)
def _digests(keys: tuple[str, ...]) -> frozenset[bytes]:
    """Returns the keys' digests. Unlike comparing keys, looking up a digest leaks no timing."""
    return frozenset(_digest(os.fsencode(key)) for key in keys)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()
