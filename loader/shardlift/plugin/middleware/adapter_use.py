"""Tracks which requests use a LoRA adapter, so that the adapter can be replaced between requests.

vLLM identifies the adapters in a batch by name, so the old and the new weights of one name must
never run together. During a replacement, new requests for that name are held until the earlier ones
have finished.
"""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field

from shardlift.plugin.middleware.asgi import Message, Receive

_POLL_SECONDS = 0.01
_ADAPTER_HEADER = b"x-amzn-sagemaker-adapter-identifier"
"""On /invocations, vLLM uses this header in place of the body's `model`."""


@dataclass(frozen=True, eq=False)
class _Request:
    has_adapter_header: bool
    chunks: list[bytes] = field(default_factory=list)

    def may_use(self, name: str) -> bool:
        """Whether this request may use the named adapter.

        When in doubt it returns True, which only makes a request or an adapter change wait.
        """
        if self.has_adapter_header:
            return True
        body = b"".join(self.chunks)
        try:
            return bool(json.loads(body)["model"] == name)  # the same parser as vLLM's
        except (ValueError, KeyError, TypeError, RecursionError):  # not JSON, perhaps a form
            return name.encode() in body


class AdapterUse:
    """Keeps the bodies of running requests, and parses them only while an adapter changes."""

    def __init__(self) -> None:
        self._running: set[_Request] = set()
        self._held: dict[str, asyncio.Event] = {}

    @contextlib.contextmanager
    def watching(self, headers: dict[bytes, bytes], receive: Receive) -> Iterator[Receive]:
        """Tracks one request, and yields the `receive` that the app must use for it.

        That `receive` holds back the end of the body while the request's adapter is paused.
        """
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
        """Holds an adapter's new requests during the block, which starts after its running ones."""
        self._held[name] = hold = asyncio.Event()
        try:
            await self.outlast(name)
            yield
        finally:
            del self._held[name]
            hold.set()

    async def outlast(self, name: str) -> None:
        """Waits until the requests that are using the adapter at this moment have ended."""
        users = {request for request in self._running if request.may_use(name)}
        while users & self._running:
            await asyncio.sleep(_POLL_SECONDS)

    def _hold_on(self, request: _Request) -> asyncio.Event | None:
        holds = (hold for name, hold in self._held.items() if request.may_use(name))
        return next(holds, None)
