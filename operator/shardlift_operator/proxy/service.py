"""A route's Service, which stands in for its replicas while none is known to be ready."""

import asyncio
import contextlib
import time
from collections.abc import Callable

import aiohttp
from yarl import URL

from shardlift_operator.proxy.discovery import look_up
from shardlift_operator.proxy.replica import ProxyReplica
from shardlift_operator.proxy.upstream import CONNECT_SECONDS, UpstreamPool

_PROBE_SECONDS = 0.1
_DOWN_SECONDS = 1
_TIMEOUT = aiohttp.ClientTimeout(total=10, sock_connect=CONNECT_SECONDS)


class FallbackService:
    """A Kubernetes Service that is used like a single replica while its /health answers 200."""

    def __init__(
        self, url: str, session: aiohttp.ClientSession, on_probe: Callable[[], None]
    ) -> None:
        self.url = url
        self._url = URL(url)
        self._host = self._url.host or ""
        pool = UpstreamPool(self._host, self._url.port or 80, keeps_connections=False)
        self.replica = ProxyReplica(pool, self._url.raw_authority)
        self.is_up = False
        self._session = session
        self._on_probe = on_probe
        self._failed_at = float("-inf")
        self._probing: asyncio.Task[None] | None = None

    def is_down(self, now: float) -> bool:
        """Whether a probe of the Service failed in the last second, and none has passed since."""
        return not self.is_up and now - self._failed_at < _DOWN_SECONDS

    def probe_while(self, is_needed: Callable[[], bool]) -> None:
        """Probes the Service in the background, until it is up or `is_needed` returns False."""
        if not self.is_up and (self._probing is None or self._probing.done()):
            self._probing = asyncio.create_task(self._probe(is_needed))

    def close(self) -> None:
        if self._probing:
            self._probing.cancel()

    async def _probe(self, is_needed: Callable[[], bool]) -> None:
        while not self.is_up and is_needed():
            if await self._answers():
                # Resolved here, since a request's connect timeout is too short for slow DNS.
                self.replica.pool.address = min(await look_up(self._host) or {self._host})
                self.is_up = True
            else:
                self._failed_at = time.monotonic()
            self._on_probe()
            if not self.is_up:
                await asyncio.sleep(_PROBE_SECONDS)

    async def _answers(self) -> bool:
        with contextlib.suppress(TimeoutError, aiohttp.ClientError):
            async with self._session.get(
                self._url / "health",
                headers={"Connection": "close"},
                allow_redirects=False,
                timeout=_TIMEOUT,
            ) as answer:
                return answer.status == 200
        return False
