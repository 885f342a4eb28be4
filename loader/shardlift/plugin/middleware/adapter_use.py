"""Which requests use an adapter, so that it can be replaced between them.

vLLM tells the adapters of a batch apart by name. So the old and the new weights of one name must
never run together: requests that name it are held until those before them have finished.
"""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field

from shardlift.plugin.middleware.asgi import Message, Receive

_LOOK_SECONDS = 0.01
_ADAPTER_HEADER = b"x-amzn-sagemaker-adapter-identifier"
"""On /invocations, vLLM takes this in place of the body's `model`."""


@dataclass(frozen=True, eq=False)
class _Request:
    has_adapter_header: bool
    chunks: list[bytes] = field(default_factory=list)

    def may_use(self, name: str) -> bool:
        """Errs towards True, which only makes a request or a change of adapters wait."""
        if self.has_adapter_header:
            return True
        body = b"".join(self.chunks)
        try:
            return bool(json.loads(body)["model"] == name)  # the same parser as vLLM's
        except (ValueError, KeyError, TypeError, RecursionError):  # a form, perhaps
            return name.encode() in body


class AdapterUse:
    """Bodies are looked into only while an adapter changes."""

    def __init__(self) -> None:
        self._running: set[_Request] = set()
        self._held: dict[str, asyncio.Event] = {}

    @contextlib.contextmanager
    def watching(self, headers: dict[bytes, bytes], receive: Receive) -> Iterator[Receive]:
        request = _Request(_ADAPTER_HEADER in headers)

        async def receive_in_turn() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                request.chunks.append(message.get("body", b""))
                if not message.get("more_body"):
                    while hold := self._hold_on(request):
                        await hold.wait()
                    self._running.add(request)
            return message

        try:
            yield receive_in_turn
        finally:
            self._running.discard(request)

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
        users = {request for request in self._running if request.may_use(name)}
        while users & self._running:
            await asyncio.sleep(_LOOK_SECONDS)

    def _hold_on(self, request: _Request) -> asyncio.Event | None:
        holds = (hold for name, hold in self._held.items() if request.may_use(name))
        return next(holds, None)
