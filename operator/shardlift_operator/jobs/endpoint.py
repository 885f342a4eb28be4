"""A client for bulk work against an OpenAI-compatible server: it waits, retries and backs off."""

import asyncio
import json
import logging
import random
import re
import threading
import time
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import aiohttp

from shardlift.container.api_keys import ApiKeys
from shardlift.errors import ShardliftError
from shardlift_operator.jobs.upload import as_form
from shardlift_operator.jobs.window import Window

Json = dict[str, Any]
Result = TypeVar("Result")

_ATTEMPTS = 5
_CONCURRENT_ATTEMPTS = 3
"""After this many failures of a request, its further attempts take turns with others like it.

A request that crashes a replica also fails all the requests that run beside it.
"""
_LONGEST_PAUSE = 15.0
_REQUEST_SECONDS = 3600
_SECRET_SYNC_SECONDS = 180
"""The longest gap between a changed Secret reaching the server's pod and reaching this one."""
# The share of requests that close their connection. A Service balances connections, not requests,
# so a new replica would sit idle if all connections were kept.
_CLOSE_CHANCE = 1 / 8
_UNREACHABLE, _DROPPED = -1, 0
_NOT_THE_REQUESTS_FAULT = (_UNREACHABLE, 429, 502, 503)
_KEY_REFUSED = (401, 403)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EndpointConfig:
    """The URL of an OpenAI-compatible server, the model to ask for, and the keys to send."""

    url: str
    model: str
    api_keys: ApiKeys = field(default_factory=ApiKeys)
    outage_timeout_seconds: float = 900
    """How long the server may go without answering anything, as while it wakes from zero."""


@dataclass(frozen=True)
class EndpointReply:
    """The server's reply to one request, or the connection error that took its place."""

    status: int
    """The HTTP status: 0 if the connection broke, and -1 if none could be made."""
    body: Json
    retry_after: float = 0

    @property
    def ok(self) -> bool:
        return self.status == 200 and not self.body.get("error")

    @property
    def is_outage(self) -> bool:
        """Whether any other request would have met the same reply.

        `replica_failed` is no outage: Shardlift's proxy answers it for a request that replicas took
        and dropped.
        """
        error = self.body.get("error")
        dropped = isinstance(error, dict) and error.get("code") == "replica_failed"
        return self.status in _NOT_THE_REQUESTS_FAULT and not dropped

    @property
    def message(self) -> str:
        error = self.body.get("error") or self.body
        if isinstance(error, dict):
            error = error.get("message") or error.get("detail") or json.dumps(error)
        return str(error)[:1000]


def base_url(url: str) -> str:
    """Returns the server's root URL, whether or not the user's URL goes on to /v1."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in parts.netloc:
        raise ShardliftError(
            "the endpoint must be a URL like http://localhost:8000, with no password in it",
            "InvalidEndpoint",
        )
    return re.sub(
        r"/v1(/(chat/completions|completions|embeddings|rerank|score))?$", "", url.rstrip("/")
    )


class EndpointClient:
    """A blocking, thread-safe client. All callers share one event loop and one concurrency limit.

    A request that the server rejects comes back as an EndpointReply. A problem that would fail
    every request alike (a wrong key, a missing model, a server that stays down) is raised.
    Once the client has been closed, waiting and later calls raise CancelledError.
    """

    def __init__(self, server: EndpointConfig, concurrency: int) -> None:
        self.server = server
        self._url = base_url(server.url)
        self._window = Window(concurrency)
        self._turn = asyncio.Lock()
        self._failing_since: float | None = None
        self._accepted_key: str | None = None
        self._closed, self._lock = False, threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._session = self._wait(self._connect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def get(self, path: str) -> EndpointReply:
        return self._wait(self._ask(path, None))

    def post_all(self, calls: Sequence[tuple[str, Json]]) -> list[EndpointReply]:
        """Sends each body to its path, for this server's model. Replies keep the calls' order."""
        return self._wait(self._ask_all(calls))

    def require_all(self, path: str, bodies: Sequence[Json], purpose: str) -> list[Json]:
        """Posts each body, and returns the replies' bodies. Raises if any request fails.

        `purpose` completes the error message "MODEL at URL cannot ...".
        """
        replies = self.post_all([(path, body) for body in bodies])
        for reply in replies:
            if not reply.ok:
                raise ShardliftError(
                    f"{self.server.model} at {self._url} cannot {purpose}: "
                    f"{path} answered {reply.status}, {reply.message}",
                    "RequestRejected",
                    transient=reply.status == _DROPPED or reply.status >= 500,
                )
        return [reply.body for reply in replies]

    def check_model(self) -> None:
        """Raises if the server lists its models, and the configured one is not among them."""
        listing = self.get("/v1/models")
        served = [str(model.get("id")) for model in listing.body.get("data", [])]
        if served and self.server.model not in served:
            raise ShardliftError(
                f"{self._url} does not serve {self.server.model}. Use one of: {', '.join(served)}",
                "ModelNotServed",
            )

    def _wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        with self._lock:
            if self._closed:
                work.close()
                raise CancelledError
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        return future.result()

    async def _connect(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            # vLLM closes an idle connection after 5 s.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
            timeout=aiohttp.ClientTimeout(total=_REQUEST_SECONDS, sock_connect=10),
        )

    async def _disconnect(self) -> None:
        unfinished = asyncio.all_tasks() - {asyncio.current_task()}
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        await self._session.close()

    async def _ask_all(self, calls: Sequence[tuple[str, Json]]) -> list[EndpointReply]:
        model = {"model": self.server.model}
        return await asyncio.gather(*(self._ask(path, body | model) for path, body in calls))

    async def _ask(self, path: str, body: Json | None) -> EndpointReply:
        """Sends one request, and retries it with exponential backoff."""
        tries = faults = 0
        refused_since: float | None = None
        while True:
            await self._window.enter(first=tries > 0)
            try:
                async with self._turn if faults >= _CONCURRENT_ATTEMPTS else nullcontext():
                    sent_at = time.monotonic()
                    reply = await self._send_with_a_key(path, body)
                self._refuse_missing_model(reply)
                if reply.status in _KEY_REFUSED:
                    refused_since = refused_since or sent_at
                    self._note_refusal(reply, refused_since)
                elif reply.is_outage:
                    self._note_outage(reply)
                    if reply.status == 429:
                        self._window.shrink(sent_at)
                elif reply.status in (_DROPPED, 408) or reply.status >= 500:
                    faults += 1
                    if faults == _ATTEMPTS:
                        return reply
                else:
                    self._failing_since = None
                    self._window.grow()
                    return reply
                # Keep the slot during the pause, or the next row would be sent in its place.
                pause = min(_LONGEST_PAUSE, 0.25 * 2 ** min(tries, 10)) * random.uniform(0.5, 1)
                await asyncio.sleep(
                    min(max(pause, reply.retry_after), self.server.outage_timeout_seconds)
                )
                tries += 1
            finally:
                self._window.leave()

    async def _send_with_a_key(self, path: str, body: Json | None) -> EndpointReply:
        """Sends the request with each key in turn, until one is not refused.

        The key that last worked comes first, since the server may not have the newer ones yet.
        """
        keys = dict.fromkeys(filter(None, (self._accepted_key, *self.server.api_keys.current())))
        for key in keys or [""]:
            reply = await self._send(path, body, key)
            if reply.status not in _KEY_REFUSED:
                self._accepted_key = key if reply.ok else self._accepted_key
                break
        return reply

    async def _send(self, path: str, body: Json | None, key: str) -> EndpointReply:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if random.random() < _CLOSE_CHANCE:
            headers["Connection"] = "close"
        form = as_form(body) if body and path.startswith("/v1/audio/") else None
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                self._url + path,
                json=None if form else body,
                data=form,
                headers=headers,
                allow_redirects=False,
            ) as response:
                return _read_reply(response.status, response.headers, await response.read())
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return EndpointReply(_UNREACHABLE, {"error": {"message": str(error)}})
        except (aiohttp.ClientError, TimeoutError) as error:
            return EndpointReply(
                _DROPPED, {"error": {"message": f"no answer ({type(error).__name__})"}}
            )

    def _note_refusal(self, reply: EndpointReply, since: float) -> None:
        """Raises for a refused key, unless a changed Secret may still be on its way to a pod."""
        keys = self.server.api_keys
        if not keys.file or time.monotonic() - since > _SECRET_SYNC_SECONDS:
            raise ShardliftError(
                f"{self._url} answered {reply.status}: the API key is "
                f"{'wrong' if keys.current() else 'missing'}. Give the server's own key",
                "Unauthorized",
                # Workers on a Ray cluster have no key file. A new run sends them the new keys.
                transient=bool(keys.file and self._accepted_key),
            )

    def _refuse_missing_model(self, reply: EndpointReply) -> None:
        if reply.status == 404 and f"`{self.server.model}` does not exist" in reply.message:
            raise ShardliftError(
                f"{self._url} does not serve {self.server.model}. Check the model's name",
                "ModelNotServed",
            )

    def _note_outage(self, reply: EndpointReply) -> None:
        """Records that the server is unavailable, and raises once that outlasts the timeout."""
        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
            if reply.status != 429:
                log.info("Waiting for %s: %s", self._url, reply.message)
        elif now - self._failing_since > self.server.outage_timeout_seconds:
            raise ShardliftError(
                f"{self._url} has answered nothing for {self.server.outage_timeout_seconds:.0f} s "
                f"({reply.message}). Check that the server is up, then run again",
                "EndpointUnavailable",
                transient=True,
            )


def _read_reply(status: int, headers: Mapping[str, str], content: bytes) -> EndpointReply:
    try:
        body = json.loads(content)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        text = content[:200].decode(errors="replace")
        body = {"error": {"message": f"HTTP {status} with no JSON object: {text!r}"}}
    retry_after = headers.get("Retry-After", "")
    return EndpointReply(
        status, body, float(retry_after) if re.fullmatch(r"\d+\.?\d*", retry_after) else 0
    )
