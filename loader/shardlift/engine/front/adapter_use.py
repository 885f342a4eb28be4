"""Which requests use an adapter, so that it can be replaced between them.

vLLM tells the adapters of a batch apart by name. So the old and the new weights of one name must
never run together: requests that name it are held until those before them have finished.
"""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterator

from shardlift.engine.front.asgi import Message, Receive

_LOOK_SECONDS = 0.01


def names_model(body: bytes, name: str) -> bool:
    try:
        return bool(json.loads(body)["model"] == name)
    except (ValueError, KeyError, TypeError, RecursionError):  # a form, perhaps
        return name.encode() in body


class AdapterUse:
    """Bodies are looked into only while an adapter changes."""

    def __init__(self) -> None:
        self._running: dict[object, list[bytes]] = {}
        self._held: dict[str, asyncio.Event] = {}

    @contextlib.contextmanager
    def watching(self, receive: Receive) -> Iterator[Receive]:
        request, chunks = object(), []

        async def receive_in_turn() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                chunks.append(message.get("body", b""))
                if not message.get("more_body"):
                    while hold := self._hold_on(chunks):
                        await hold.wait()
                    self._running[request] = chunks
            return message

        try:
            yield receive_in_turn
        finally:
            self._running.pop(request, None)

    @contextlib.asynccontextmanager
    async def paused(self, name: str) -> AsyncIterator[None]:
        self._held[name] = hold = asyncio.Event()
        try:
            await self.outlast(name)
            yield
        finally:
            del self._held[name]
            hold.set()

    async def outlast(self, name: str) -> None:
        """Returns when the requests that now use the adapter have ended."""
        users = {key for key, body in self._running.items() if names_model(b"".join(body), name)}
        while users & self._running.keys():
            await asyncio.sleep(_LOOK_SECONDS)

    def _hold_on(self, chunks: list[bytes]) -> asyncio.Event | None:
        holds = (hold for name, hold in self._held.items() if names_model(b"".join(chunks), name))
        return next(holds, None)
