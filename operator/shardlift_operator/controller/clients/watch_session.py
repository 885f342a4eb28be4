"""The HTTP session that kopf's watches use.

kopf decodes whole pages and lines with `json.loads`, and stops at the first that fails. One
tenant's object could thus fill the operator's memory, or stop it for all tenants. So this session
filters what kopf reads. Each watch event is cut down with `bounded`. Each list is left to the
`relist` callback, which limits pages by size and finds the objects that have been deleted.

This relies on kopf reading a list with `json()` and a watch with `content.iter_chunked()`.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import aiohttp
from pydantic_core import to_json
from yarl import URL

from shardlift_operator.controller.clients.decoding import bounded, decode
from shardlift_operator.controller.clients.kubernetes import ROUTES, Kubernetes

Relist = Callable[[str, str | None], Awaitable[int]]
"""A callback that reads all objects of a kind in a namespace, and returns the list's version."""

_KINDS = {plural: kind for kind, (_, plural) in ROUTES.items()}
_START_OVER = b'{"type":"ERROR","object":{"code":410}}\n'
_SILENCE_SECONDS = 70
"""How long a watch may be silent before it is reopened. The server sends a bookmark each minute."""
log = logging.getLogger(__name__)


def watch_session(api: Kubernetes, relist: Relist) -> aiohttp.ClientSession:
    """Returns a session that bounds kopf's watch events, and hands its lists to `relist`."""

    class Response(aiohttp.ClientResponse):
        async def start(self, connection: Any) -> aiohttp.ClientResponse:
            await super().start(connection)
            if self.ok and "watch" in self.url.query:
                self.content = _Events(self.content)  # type: ignore[assignment]
            return self

        async def json(self, **options: Any) -> Any:
            kind = _KINDS.get(self.url.name)
            if not (self.ok and kind):
                return await super().json(**options)
            self.close()
            version = await relist(kind, _namespace(self.url))
            return {"metadata": {"resourceVersion": str(version)}, "items": []}

    return api.new_session(response_class=Response)


def _namespace(url: URL) -> str | None:
    return url.parent.name if url.parent.parent.name == "namespaces" else None


class _Events:
    """Wraps a watch's response stream, and limits the size of each event in it."""

    def __init__(self, stream: aiohttp.StreamReader) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def iter_chunked(self, _: int) -> AsyncIterator[bytes]:
        async for line in self._lines():
            event = decode(line)
            kind, item = event["type"], event["object"]
            if kind == "ERROR":
                # kopf would stop for any error but a 410, after which it lists again.
                if item.get("code") != 410:
                    log.warning("a watch was ended: %s", item.get("message"))
                    await asyncio.sleep(item.get("details", {}).get("retryAfterSeconds", 1))
                if item.get("code") != 429:
                    yield _START_OVER
                return
            yield b'{"type":%b,"object":%b}\n' % (to_json(kind), bounded(item))
            await asyncio.sleep(0)  # a buffer full of large events must not hold up the loop

    async def _lines(self) -> AsyncIterator[bytes]:
        """Yields the stream's lines at any length. aiohttp's own `readline` refuses long ones."""
        pieces: list[bytes] = []
        while chunk := await self._next_chunk():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield b"".join([*pieces, end])
                pieces.clear()
            pieces.append(rest)

    async def _next_chunk(self) -> bytes:
        async with asyncio.timeout(_SILENCE_SECONDS):  # kopf then opens the watch again
            return await self._stream.readany()
