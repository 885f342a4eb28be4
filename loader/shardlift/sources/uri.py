"""Parses the URI, folder or hub name that a user gives as a source."""

import re
from pathlib import Path

from shardlift.contract.model import Source
from shardlift.errors import ShardliftError

HUB_SCHEME = "hf://"
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


def parse_source(text: str, revision: str | None = None) -> Source:
    """Returns the source that `text` names. An existing folder wins over an equal hub name."""
    if "://" in text:
        return Source(uri=text.rstrip("/"), revision=revision)
    folder = Path(text).expanduser()
    if not folder.exists() and _HUB_NAME.fullmatch(text.rstrip("/")):
        return Source(uri=HUB_SCHEME + text.rstrip("/"), revision=revision)
    return Source(uri=str(folder.absolute()), revision=revision)


def hub_name(uri: str) -> str:
    """Returns the OWNER/MODEL of an hf:// URI, or raises an error if that is not a valid name."""
    name = uri.removeprefix(HUB_SCHEME).rstrip("/")
    if not _HUB_NAME.fullmatch(name) or ".." in name or "--" in name:
        raise ShardliftError(
            f"{uri} is not the name of a model on the hub. Write hf://OWNER/MODEL, and give a "
            "branch or commit as the revision.",
            "InvalidSource",
        )
    return name
