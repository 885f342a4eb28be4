"""Reads AWS access keys from environment variables or from a mounted Secret."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from shardlift.transfer.secrets import mounted_value, trimmed

KEY_ID, SECRET_KEY, TOKEN = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"


@dataclass(frozen=True)
class Keys:
    key_id: str = field(repr=False)
    secret_key: str = field(repr=False)
    token: str | None = field(repr=False)

    @classmethod
    def found_by(cls, look_up: Callable[[str], str | None]) -> Self | None:
        """Returns the keys that `look_up` gives by variable name, or None if it has no key ID."""
        key_id = trimmed(look_up(KEY_ID))
        if key_id is None:
            return None
        return cls(key_id, trimmed(look_up(SECRET_KEY)) or "", trimmed(look_up(TOKEN)))


def mounted_keys(folder: Path) -> Keys | None:
    """Returns the keys in a mounted Secret, or None if it has none.

    The files are read until two readings agree, since the kubelet may replace them between the
    reads of any two files.
    """

    def read() -> Keys | None:
        return Keys.found_by(lambda name: mounted_value(folder / name))

    keys = read()
    while (again := read()) != keys:
        keys = again
    return keys
