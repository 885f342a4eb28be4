"""ASGI middleware in front of vLLM's routes: API keys, admission, tokens, draining and control.

The server sends `100 Continue` when the app first reads a request's body. So a request that waits
here, before the app is called, has not been sent yet and can still go elsewhere.
"""

import asyncio
import hmac
import json
import os

from shardlift.container.api_keys import ApiKeys
from shardlift.container.middleware_settings import Settings
from shardlift.container.traffic import Traffic
from shardlift.contract.door import (
    AWAY,
    DECLINED_HEADER,
    FULL,
    OFFER_HEADER,
    REQUEST_ID_HEADER,
    USAGE_PATH,
)
from shardlift.contract.engine_control import CONTROL_PATH, SECRET_HEADER
from shardlift.contract.layout import GATEWAY_KEY_VARIABLE
from shardlift.plugin.middleware.accounting import Accounting
from shardlift.plugin.middleware.adapter_use import AdapterUse
from shardlift.plugin.middleware.answers import Answer
from shardlift.plugin.middleware.asgi import CLOSE, START, App, Message, Receive, Send, respond
from shardlift.plugin.middleware.control import answer_order
from shardlift.plugin.middleware.default_adapters import limit_default_adapters
from shardlift.plugin.middleware.door import Door
from shardlift.plugin.middleware.protocol_upgrades import ignore_unsupported_upgrades
from shardlift.plugin.middleware.responses import (
    RESPONSES_PATH,
    explaining_missing_responses,
    is_cancellation,
    store_is_off,
)
from shardlift.plugin.middleware.token_counts import TokenCounter
from shardlift.plugin.middleware.usage_ledger import UsageLedger

OPEN_PATHS = frozenset({"/health", "/metrics", "/metrics/", "/ping", "/version"})
"""vLLM guards a few prefixes and leaves /invocations, /pooling, /score and more open."""
KEEP_ALIVE_SECONDS = 5.5
"""vLLM closes an idle connection after 5 s."""
_REFUSAL = json.dumps(
    {
        "error": {
            "message": (
                "The API key is missing or wrong. "
                "Send it as `Authorization: Bearer KEY` or `x-api-key: KEY`."
            ),
            "type": "invalid_request_error",
            "param": None,
            "code": "invalid_api_key",
        }
    }
).encode()

# vLLM imports this module before it configures its server, but may make the middleware after that.
ignore_unsupported_upgrades()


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
        self._counter = TokenCounter()
        self._accounting = Accounting(self._counter, UsageLedger(settings.folder), self._traffic)
        self._is_attached = False

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if not self._is_attached:  # the app has its engine only now
            self._is_attached = True
            self._counter.attach(scope)
            limit_default_adapters(scope)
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
        if scope.get("method") == "GET" and path.startswith(USAGE_PATH):
            request_id = path.removeprefix(USAGE_PATH).encode(errors="replace")
            return await self._accounting.answer_question(scope, send_with_notice, request_id)
        if not is_ours and self._is_for_another(offer):
            return await _decline(scope, send, AWAY)
        if path in OPEN_PATHS:
            return await self._app(scope, receive, send_with_notice)
        if not self._admit(scope, headers):
            challenge = (b"www-authenticate", b"Bearer")
            return await respond(scope, send_with_notice, 401, _REFUSAL, challenge)
        self._traffic.enter()
        try:
            if self._settings.pooled and not is_ours and self._traffic.is_away():
                return await _decline(scope, send_with_notice, AWAY)
            reply: Send = send_with_notice
            if path.startswith(RESPONSES_PATH) and store_is_off():
                reply = explaining_missing_responses(scope, reply)
            if scope.get("method") == "POST" and not is_cancellation(path):
                await self._pass_on(scope, receive, reply, headers)
            else:  # these add no work, so they need not wait while the engine is full
                await self._app(scope, receive, reply)
        finally:
            if not closing and self._traffic.is_draining():
                # This client was never told to go elsewhere, and may use its connection again.
                asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS, self._traffic.leave)
            else:
                self._traffic.leave()

    async def _pass_on(
        self, scope: Message, receive: Receive, send: Send, headers: dict[bytes, bytes]
    ) -> None:
        offered = OFFER_HEADER.encode() in headers
        if offered and not self._settings.by_priority and not await self._door.wait_for_room():
            return await _decline(scope, send, FULL)
        request_id = headers.get(REQUEST_ID_HEADER.encode(), b"") if offered else b""
        with self._accounting.account(scope, request_id) as account:
            if self._settings.late_adapters:
                receive = account.held.enter_context(self._adapter_use.watching(headers, receive))
            answer = Answer(self._door, scope, send, account.tally, offered)
            try:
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

    def _admit(self, scope: Message, headers: dict[bytes, bytes]) -> bool:
        """Checks the key. One from `x-api-key` is passed on as a bearer token, for vLLM's check."""
        if scope.get("method") == "OPTIONS":  # browsers send no key with these
            return True
        authorization, api_key = headers.get(b"authorization", b""), headers.get(b"x-api-key")
        if api_key and not (authorization and self._opens(authorization)):
            authorization = b"Bearer " + api_key
            kept = [header for header in scope["headers"] if header[0] != b"authorization"]
            scope["headers"] = [*kept, (b"authorization", authorization)]
        return self._opens(authorization)

    def _opens(self, authorization: bytes) -> bool:
        return any(keys.admits(authorization) for keys in self._keys)


async def _decline(scope: Message, send: Send, why: str) -> None:
    await respond(scope, send, 503, b"", (DECLINED_HEADER.encode(), why.encode()), CLOSE)
