"""Keeps the token counts of recent requests, for a proxy that hung up before it got them.

A replica cannot tell how much of an answer its proxy has read, so every request with an id is
recorded. The proxy's question may reach another API process than the request did. So each process
writes a file of fixed-size records, which all of them read, and reuses its oldest record.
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

from shardlift.contract.door import USAGE_WAIT_SECONDS, Usage

KEPT_REQUESTS = 16_384
"""How many ended requests each API process remembers."""
_ID = re.compile(rb"[0-9a-fA-F]{32}")
_RECORD = struct.Struct("<32scIIx")
"""An id, its state and two counts. The bytes around an id are no digits, so it can be searched."""
_RUNNING, _ENDED, _UNKNOWN = b">", b".", b"?"
_PREFIX = "usage-"
_LOOK_SECONDS = 0.02


@dataclass(frozen=True)
class Entry:
    request_id: bytes
    offset: int


@dataclass(frozen=True)
class Reading:
    usage: Usage
    has_ended: bool


class UsageLedger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file, _ = tempfile.mkstemp(prefix=_PREFIX, dir=folder)
        self._size = 0
        self._ended: deque[int] = deque()

    def open(self, request_id: bytes) -> Entry | None:
        """Records a request as running. Returns None if the id is malformed."""
        if not _ID.fullmatch(request_id):
            return None
        if len(self._ended) > KEPT_REQUESTS:
            entry = Entry(request_id, self._ended.popleft())
        else:
            entry = Entry(request_id, self._size)
            self._size += _RECORD.size
        self._write(entry, _RUNNING, 0, 0)
        return entry

    def update(self, entry: Entry, usage: Usage | None, *, has_ended: bool) -> None:
        if usage is None:
            self._write(entry, _UNKNOWN, 0, 0)
        else:
            state = _ENDED if has_ended else _RUNNING
            self._write(entry, state, usage.prompt_tokens, usage.completion_tokens)
        if has_ended:
            self._ended.append(entry.offset)

    async def read(self, request_id: bytes) -> Reading | None:
        """Waits up to USAGE_WAIT_SECONDS for the request to end. None if there are no counts."""
        if not _ID.fullmatch(request_id):
            return None
        for path in self._folder.glob(f"{_PREFIX}*"):
            if (offset := path.read_bytes().rfind(request_id)) >= 0:
                return await _await_end(path, Entry(request_id, offset))
        return None

    def _write(self, entry: Entry, state: bytes, prompt: int, completion: int) -> None:
        record = _RECORD.pack(entry.request_id, state, prompt, completion)
        with contextlib.suppress(OSError):  # a full disk must not fail the request
            os.pwrite(self._file, record, entry.offset)


async def _await_end(path: Path, entry: Entry) -> Reading | None:
    deadline = time.monotonic() + USAGE_WAIT_SECONDS
    while (reading := _read(path, entry)) and not reading.has_ended and time.monotonic() < deadline:
        await asyncio.sleep(_LOOK_SECONDS)
    # Another process may have been in the middle of its last write.
    return _read(path, entry)


def _read(path: Path, entry: Entry) -> Reading | None:
    with path.open("rb", buffering=0) as file:
        record = os.pread(file.fileno(), _RECORD.size, entry.offset)
    request_id, state, prompt, completion = _RECORD.unpack(record.ljust(_RECORD.size, b"\0"))
    if request_id != entry.request_id or state not in (_RUNNING, _ENDED):
        return None
    return Reading(Usage(prompt_tokens=prompt, completion_tokens=completion), state == _ENDED)
