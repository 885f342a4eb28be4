"""Keeps recent requests' token counts, for a proxy that disconnected before it received them.

A replica cannot tell how much of a response its proxy has read, so every request with an id is
recorded. The proxy's query may reach a different API process than the request did. So each process
writes its own file of fixed-size records, which all processes read. A process that has enough
records overwrites its oldest.
"""

import asyncio
import contextlib
import os
import re
import struct
import tempfile
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from shardlift.contract.admission import USAGE_WAIT_SECONDS, TokenUsage

KEPT_REQUESTS = 16_384
"""How many ended requests each API process remembers."""
_ID = re.compile(rb"[0-9a-fA-F]{32}")
_RECORD = struct.Struct("<32scIIx")
"""One record: a request's id, its state and its two token counts.

The bytes on either side of an id are not hex digits, so a file can be searched for an id.
"""
_RUNNING, _ENDED, _UNKNOWN = b">", b".", b"?"
_PREFIX = "usage-"
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class LedgerSlot:
    """The position of one request's record in a ledger file."""

    request_id: bytes
    offset: int


@dataclass(frozen=True)
class RecordedUsage:
    usage: TokenUsage
    has_ended: bool


class UsageLedger:
    """Writes this process's ledger file, and finds requests in the files of all API processes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file, _ = tempfile.mkstemp(prefix=_PREFIX, dir=folder)
        self._size = 0
        self._ended: deque[int] = deque()

    def open(self, request_id: bytes) -> LedgerSlot | None:
        """Records a request as running. Returns None if the id is malformed."""
        if not _ID.fullmatch(request_id):
            return None
        if len(self._ended) > KEPT_REQUESTS:
            entry = LedgerSlot(request_id, self._ended.popleft())
        else:
            entry = LedgerSlot(request_id, self._size)
            self._size += _RECORD.size
        self._write(entry, _RUNNING, 0, 0)
        return entry

    def update(self, entry: LedgerSlot, usage: TokenUsage | None, *, has_ended: bool) -> None:
        if usage is None:
            self._write(entry, _UNKNOWN, 0, 0)
        else:
            state = _ENDED if has_ended else _RUNNING
            self._write(entry, state, usage.prompt_tokens, usage.completion_tokens)
        if has_ended:
            self._ended.append(entry.offset)

    async def read(self, request_id: bytes) -> RecordedUsage | None:
        """Returns a request's counts, after waiting up to USAGE_WAIT_SECONDS for it to end.

        Returns None if there are no counts for that id.
        """
        if not _ID.fullmatch(request_id):
            return None
        for path in self._folder.glob(f"{_PREFIX}*"):
            if (offset := path.read_bytes().rfind(request_id)) >= 0:
                return await _await_end(path, LedgerSlot(request_id, offset))
        return None

    def _write(self, entry: LedgerSlot, state: bytes, prompt: int, completion: int) -> None:
        record = _RECORD.pack(entry.request_id, state, prompt, completion)
        with contextlib.suppress(OSError):  # a full disk must not fail the request
            os.pwrite(self._file, record, entry.offset)


async def _await_end(path: Path, entry: LedgerSlot) -> RecordedUsage | None:
    deadline = time.monotonic() + USAGE_WAIT_SECONDS
    while (reading := _read(path, entry)) and not reading.has_ended and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    # Read once more, since another process may have been in the middle of its last write.
    return _read(path, entry)


def _read(path: Path, entry: LedgerSlot) -> RecordedUsage | None:
    with path.open("rb", buffering=0) as file:
        record = os.pread(file.fileno(), _RECORD.size, entry.offset)
    request_id, state, prompt, completion = _RECORD.unpack(record.ljust(_RECORD.size, b"\0"))
    if request_id != entry.request_id or state not in (_RUNNING, _ENDED):
        return None
    return RecordedUsage(
        TokenUsage(prompt_tokens=prompt, completion_tokens=completion), state == _ENDED
    )
