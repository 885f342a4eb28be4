"""The proxy's two ports: one for clients, one for the operator, Prometheus and the kubelet.

Both are served by the same loop, so a proxy that hangs also fails its liveness probe.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence

import aiohttp
from aiohttp import web

from shardlift.container.api_keys import ApiKeys
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.clients import Clients
from shardlift_operator.proxy.front import Front
from shardlift_operator.proxy.metrics import Metrics
from shardlift_operator.proxy.protocol import (
    DEMAND_PATH,
    HEALTH_PATH,
    LONG_POLL_SECONDS,
    METRICS_PATH,
    Demand,
    ProxyTask,
)


class Control(web.Server):
    def __init__(self, catalog: Catalog, metrics: Metrics, upkeep: asyncio.Task[None]) -> None:
        super().__init__(self._handle, handler_cancellation=True, access_log=None)
        self._catalog = catalog
        self._metrics = metrics
        self._upkeep = upkeep

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        if request.path == HEALTH_PATH:
            return web.Response(status=500 if self._upkeep.done() else 200)
        if request.path == METRICS_PATH:
            waiting = {name: backend.waiting for name, backend in self._catalog.backends.items()}
            kind = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
            return web.Response(body=self._metrics.page(waiting), headers=kind)
        if request.path != DEMAND_PATH:
            return web.Response(status=404)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LONG_POLL_SECONDS):
                while _is_known(self._catalog.demand(), request.query):
                    await self._catalog.next_change()
        return web.json_response(text=self._catalog.demand().model_dump_json())


def _is_known(demand: Demand, query: Mapping[str, str]) -> bool:
    if "version" in query:
        return query["version"] == demand.version
    return query.get("held") == str(demand.held)


@contextlib.asynccontextmanager
async def serving(task: ProxyTask, model_keys: Sequence[ApiKeys]) -> AsyncIterator[None]:
    """On leaving, requests that are held or under way get their time to finish."""
    async with contextlib.AsyncExitStack() as stack:
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )
        await stack.enter_async_context(session)
        catalog, metrics = Catalog(task, session), Metrics()
        stack.callback(catalog.close)
        upkeep = asyncio.create_task(catalog.keep_up())
        stack.callback(upkeep.cancel)
        control = web.ServerRunner(Control(catalog, metrics, upkeep), shutdown_timeout=0.1)
        await control.setup()
        stack.push_async_callback(control.cleanup)
        clients = Clients(task, Front(task, catalog, metrics, model_keys).handle)
        await stack.enter_async_context(clients.listening())
        await web.TCPSite(control, task.host, task.control_port).start()
        yield
