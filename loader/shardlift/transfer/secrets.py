"""Reads credentials from Kubernetes Secrets, and removes them from error messages.

The kubelet sets environment variables once, but keeps a mounted Secret up to date. So a pod gets
the store's Secret in both ways: the variables give settings of any kind, and the files give the
current credentials, which can be rotated.
"""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from shardlift.contract import store_variables as variables
from shardlift.contract.tasks import SOURCE_PREFIX

_SIGNED = re.compile(r"(?i:credential|signature|security-token|\bsig)(?:=|:(?=\S))\S+")
_QUOTE_LENGTH = 600  # long enough for a cloud's full role, action and resource names


def trimmed(value: str | None) -> str | None:
    """Returns `value` without a byte order mark or surrounding whitespace, or None if it is empty.

    A Secret that was made from files keeps their byte order marks and line ends.
    """
    return (value or "").removeprefix("\ufeff").strip() or None


def mounted_value(file: Path) -> str | None:
    """Returns the trimmed text of a mounted Secret's file, or None if it is absent or empty."""
    with contextlib.suppress(FileNotFoundError):
        return trimmed(os.fsdecode(file.read_bytes()))
    return None


def source_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the entries of the source's own Secret: the SOURCE_* variables, less the prefix."""
    return {
        name.removeprefix(SOURCE_PREFIX): value
        for name, value in environment.items()
        if name.startswith(SOURCE_PREFIX)
    }


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """Returns a store's error text with credentials and signatures hidden, as one short line.

    The text is worth showing because it says what is missing, but some stores quote the key or the
    signature in it.
    """
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![\w-]){re.escape(secret)}(?![\w-])", "[hidden]", text)
    text = _SIGNED.sub("[hidden]", text)
    return "".join(filter(str.isprintable, " ".join(text.split())))[:_QUOTE_LENGTH].rstrip(".")


@dataclass(frozen=True)
class StoreSecret:
    """The Secret that holds the store's credentials, and the folder where it is mounted."""

    name: str
    namespace: str
    folder: Path

    @classmethod
    def from_environment(cls, environment: Mapping[str, str], *keys: str) -> Self | None:
        """Returns the Secret that is mounted in this pod.

        Returns None outside a pod, or if the user's own variables override any of `keys`.
        """
        overridden = any(
            environment.get(key) != environment.get(variables.SECRET_PREFIX + key) for key in keys
        )
        if overridden or variables.SECRET_FOLDER not in environment:
            return None
        return cls(
            environment[variables.SECRET_NAME],
            environment[variables.NAMESPACE],
            Path(environment[variables.SECRET_FOLDER]),
        )

    def __str__(self) -> str:
        return f"the Secret {self.name} in the namespace {self.namespace}"
