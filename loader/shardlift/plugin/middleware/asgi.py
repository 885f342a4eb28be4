"""The ASGI types and helpers that the middleware uses."""

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]
Header = tuple[bytes, bytes]

START, BODY = "http.response.start", "http.response.body"
CLOSE = (b"connection", b"close")


async def respond(
    scope: Message, send: Send, status: int, body: bytes = b"", *headers: Header
) -> None:
    """Sends a complete response without calling vLLM. A WebSocket is closed instead."""
    if scope["type"] == "websocket":
        await send({"type": "websocket.close", "code": 1008})
        return
    length = (b"content-length", str(len(body)).encode())
    kind = [(b"content-type", b"application/json")] if body else []
    await send({"type": START, "status": status, "headers": [*kind, length, *headers]})
    await send({"type": BODY, "body": body})
