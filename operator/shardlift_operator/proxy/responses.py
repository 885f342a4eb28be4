"""Finds the replica that has a stored response of the Responses API.

Each replica keeps its own responses, in memory.
"""

import re
import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import aiohttp

from shardlift_operator.proxy import paths
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.replica import ProxyReplica
from shardlift_operator.proxy.replica_queries import first_found, query_replica

_REMEMBERED = 16_384
_ASK_SECONDS = 5
_FIRST_ID = re.compile(rb'"id":\s*"(%b)"' % paths.RESPONSE_ID.pattern.encode())
_OPENING_BYTES = 1024


class ResponseLocation(NamedTuple):
    backend: ProxyBackend
    replica: ProxyReplica


class ResponseDirectory:
    """Remembers the responses that passed through this proxy, and asks the replicas for others."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        # The API key is part of the index, since a client may choose its response's id.
        self._locations: dict[tuple[str, str], ResponseLocation] = {}

    def note(self, key: str, location: ResponseLocation, first_piece: bytes) -> None:
        """Remembers which replica has the response whose answer begins with `first_piece`."""
        if match := _FIRST_ID.search(first_piece, 0, _OPENING_BYTES):
            self._locations[key, match[1].decode()] = location
            if len(self._locations) > _REMEMBERED:
                del self._locations[next(iter(self._locations))]

    async def find(
        self,
        key: str,
        response: str,
        backends: Collection[ProxyBackend],
        headers_for: Callable[[ProxyBackend], Mapping[str, str]],
    ) -> ResponseLocation | None:
        """Returns the ready replica of these backends that has the response, if there is one."""
        if not paths.RESPONSE_ID.fullmatch(response):
            return None
        known = self._locations.get((key, response))
        if known and known.backend in backends and known.replica in known.backend.replicas:
            return known

        async def ask_one(location: ResponseLocation) -> ResponseLocation | None:
            path, headers = f"{paths.RESPONSES}/{response}", headers_for(location.backend)
            reply = await query_replica(
                self._session, location.replica, path, headers, _ASK_SECONDS
            )
            return location if reply and reply.status == 200 else None

        now = time.monotonic()
        return await first_found(
            ask_one(ResponseLocation(b, r)) for b in backends for r in b.reachable(now)
        )
