"""Which replica has a response of the Responses API. Each keeps its own, in memory."""

import re
import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import aiohttp

from shardlift_operator.proxy import paths
from shardlift_operator.proxy.backend import Backend
from shardlift_operator.proxy.questions import ask, first_found
from shardlift_operator.proxy.replica import Replica

_REMEMBERED = 16_384
_ASK_SECONDS = 5
_FIRST_ID = re.compile(rb'"id":\s*"(%b)"' % paths.RESPONSE_ID.pattern.encode())
_OPENING_BYTES = 1024


class Holder(NamedTuple):
    backend: Backend
    replica: Replica


class ResponseDirectory:
    """Remembers the responses that passed through this proxy, and asks the replicas for others."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        # By key too, since a client may choose its response's id.
        self._holders: dict[tuple[str, str], Holder] = {}

    def note(self, key: str, holder: Holder, first_piece: bytes) -> None:
        if match := _FIRST_ID.search(first_piece, 0, _OPENING_BYTES):
            self._holders[key, match[1].decode()] = holder
            if len(self._holders) > _REMEMBERED:
                del self._holders[next(iter(self._holders))]

    async def find(
        self,
        key: str,
        response: str,
        backends: Collection[Backend],
        headers_for: Callable[[Backend], Mapping[str, str]],
    ) -> Holder | None:
        """The ready replica of these backends that has the response, if there is one."""
        if not paths.RESPONSE_ID.fullmatch(response):
            return None
        known = self._holders.get((key, response))
        if known and known.backend in backends and known.replica in known.backend.replicas:
            return known

        async def ask_one(holder: Holder) -> Holder | None:
            path, headers = f"{paths.RESPONSES}/{response}", headers_for(holder.backend)
            reply = await ask(self._session, holder.replica, path, headers, _ASK_SECONDS)
            return holder if reply and reply.status == 200 else None

        now = time.monotonic()
        return await first_found(ask_one(Holder(b, r)) for b in backends for r in b.reachable(now))
