"""Records in the store that shards did not fit an engine, so that later engines do not try them.

A record lies beside the start-up caches, under the same key. If it cannot be read or written, a
replica only starts more slowly.
"""

import logging
from typing import Literal

from pydantic import ValidationError

from shardlift.contract.record import Record
from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location

_MAX_BYTES = 1 << 14

log = logging.getLogger(__name__)


class Mismatch(Record):
    """The stored record of how the shards differ from what the engine expected."""

    format_version: Literal[1] = 1
    difference: str


def note_name(key: str) -> str:
    return f"mismatch-{key}.json"


def recall(uri: str, key: str) -> str | None:
    """Returns the difference that is recorded for `key`, or None if no record can be read."""
    try:
        note = open_location(uri).read(note_name(key), 0, _MAX_BYTES)
        return Mismatch.model_validate_json(note).difference
    except (ShardliftError, ValidationError):
        return None


def remember(uri: str, key: str, difference: str) -> None:
    """Records the difference for `key`. A failure is only logged."""
    try:
        note = Mismatch(difference=difference).model_dump_json()
        open_location(uri).write(note_name(key), note.encode())
    except ShardliftError as error:
        log.warning("could not note the mismatch, so later replicas will start slower: %s", error)
