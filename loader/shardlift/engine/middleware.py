"""ASGI middleware in front of vLLM's routes: the API key, the door, draining, and control.

The server sends `100 Continue` when the app first reads a request's body. So a request that waits
here, before the app is called, has not been sent yet and can still go elsewhere.
"""

import asyncio
import hmac
import json
import os

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.door import AWAY, DECLINED_HEADER, FULL, OFFER_HEADER
from shardlift.contract.layout import GATEWAY_KEY_VARIABLE
from shardlift.engine.front.adapter_use import AdapterUse
from shardlift.engine.front.answers import Answer
from shardlift.engine.front.asgi import CLOSE, START, App, Message, Receive, Send, respond
from shardlift.engine.front.control import CONTROL_PATH, SECRET_HEADER, answer_order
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
        self._adapter_use = AdapterUse()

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

        path = scope["path"].removeprefix(scope.get("root_path") or "")
        headers = dict(scope["headers"])
        offer, is_ours = headers.get(OFFER_HEADER.encode()), self._is_from_launcher(headers)
        if is_ours and path == CONTROL_PATH:
            return await answer_order(scope, receive, send, self._adapter_use)
        if not is_ours and self._is_for_another(offer):
            return await _decline(scope, send, AWAY)
        if path in OPEN_PATHS:
            return await self._app(scope, receive, send_with_notice)
        if not self._admits(scope, headers.get(b"authorization", b"")):
            challenge = (b"www-authenticate", b"Bearer")
            return await respond(scope, send_with_notice, 401, _REFUSAL, challenge)
        self._traffic.enter()
        try:
            if self._settings.pooled and not is_ours and self._traffic.is_away():
                return await _decline(scope, send_with_notice, AWAY)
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
            if self._settings.late_adapters:
                with self._adapter_use.watching(receive) as receive_in_turn:
                    await self._app(scope, receive_in_turn, answer.send)
            else:
                await self._app(scope, receive, answer.send)
        finally:
            await answer.end()

    def _is_from_launcher(self, headers: dict[bytes, bytes]) -> bool:
        given = headers.get(SECRET_HEADER.encode(), b"")
        return hmac.compare_digest(given, self._settings.secret.encode())

    def _is_for_another(self, offer: bytes | None) -> bool:
        if offer is None:
            return self._settings.pooled
        ours = self._settings.deployment
        return ours is not None and offer != ours.encode()

    def _admits(self, scope: Message, authorization: bytes) -> bool:
        if scope.get("method") == "OPTIONS":  # browsers send no key with these
            return True
        return any(keys.admits(authorization) for keys in self._keys)


async def _decline(scope: Message, send: Send, why: str) -> None:
    await respond(scope, send, 503, b"", (DECLINED_HEADER.encode(), why.encode()), CLOSE)
