"""ASGI middleware in front of vLLM's routes: the API key, the door, and draining.

The server sends `100 Continue` when the app first reads a request's body. So a request that waits
here, before the app is called, has not been sent yet and can still go elsewhere.
"""

import asyncio
import json
import os

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.door import AWAY, DECLINED_HEADER, FULL, OFFER_HEADER
from shardlift.contract.layout import GATEWAY_KEY_VARIABLE
from shardlift.engine.front.answers import Answer
from shardlift.engine.front.asgi import CLOSE, START, App, Message, Receive, Send, respond
from shardlift.engine.front.door import Door
from shardlift.engine.front.settings import Settings
from shardlift.engine.front.traffic import Traffic

OPEN_PATHS = frozenset({"/health", "/metrics", "/metrics/", "/ping", "/version"})
"""vLLM guards a few prefixes and leaves /invocations, /pooling, /score and more open."""
KEEP_ALIVE_SECONDS = 5.5
"""vLLM closes an idle connection after 5 s."""
_REFUSAL = json.dumps(
    {
        "error": {
            "message": "The API key is missing or wrong. Send it as: Authorization: Bearer KEY",
            "type": "invalid_request_error",
            "param": None,
            "code": "invalid_api_key",
        }
    }
).encode()


class Middleware:
    def __init__(self, app: App) -> None:
        self._app = app
        self._settings = settings = Settings.from_environment()
        self._keys = [settings.keys]
        if file := os.environ.get(GATEWAY_KEY_VARIABLE):
            self._keys.append(ApiKeys(file=file))
        self._traffic = Traffic(settings.folder)
        self._door = Door(settings.slots)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        closing = False

        async def send_with_notice(message: Message) -> None:
            nonlocal closing
            if message["type"] == START and self._traffic.is_draining():
                closing = True
                kept = [h for h in message.get("headers", ()) if h[0].lower() != b"connection"]
                message = {**message, "headers": [*kept, CLOSE]}
            await send(message)

        if scope["path"].removeprefix(scope.get("root_path") or "") in OPEN_PATHS:
            return await self._app(scope, receive, send_with_notice)
        headers = dict(scope["headers"])
        offer = headers.get(OFFER_HEADER.encode())
        if self._is_for_another(offer):
            return await _decline(scope, send, AWAY)
        if not self._admits(scope, headers.get(b"authorization", b"")):
            challenge = (b"www-authenticate", b"Bearer")
            return await respond(scope, send_with_notice, 401, _REFUSAL, challenge)
        self._traffic.enter()
        try:
            await self._pass_on(scope, receive, send_with_notice, offered=offer is not None)
        finally:
            if not closing and self._traffic.is_draining():
                # This client was never told to go elsewhere, and may use its connection again.
                asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS, self._traffic.leave)
            else:
                self._traffic.leave()

    async def _pass_on(self, scope: Message, receive: Receive, send: Send, offered: bool) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        if offered and not self._settings.by_priority and not await self._door.wait_for_room():
            return await _decline(scope, send, FULL)
        answer = Answer(self._door, scope, send, offered)
        try:
            await self._app(scope, receive, answer.send)
        finally:
            await answer.end()

    def _is_for_another(self, offer: bytes | None) -> bool:
        ours = self._settings.deployment
        return offer is not None and ours is not None and offer != ours.encode()

    def _admits(self, scope: Message, authorization: bytes) -> bool:
        if scope.get("method") == "OPTIONS":  # browsers send no key with these
            return True
        return any(keys.admits(authorization) for keys in self._keys)


async def _decline(scope: Message, send: Send, why: str) -> None:
    await respond(scope, send, 503, b"", (DECLINED_HEADER.encode(), why.encode()), CLOSE)
