"""Runs the proxy: its ports for clients, and one for the operator, Prometheus and the kubelet.

All are served by the same loop, so a proxy that hangs also fails its liveness probe.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

from shardlift.container.api_keys import ApiKeys
from shardlift_operator.contract.proxy import (
    DEMAND_PATH,
    HEALTH_PATH,
    LONG_POLL_SECONDS,
    METRICS_PATH,
    ProxyTask,
    text_digest,
)
from shardlift_operator.proxy.accounting import ProxyAccounting
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.clients import ClientServer, ConnectionLimit
from shardlift_operator.proxy.delivery import ProxyContext
from shardlift_operator.proxy.metrics import Metrics
from shardlift_operator.proxy.root_handler import RootHandler
from shardlift_operator.proxy.route_ports import RoutePorts

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SCRAPE_HEADER = "X-Prometheus-Scrape-Timeout-Seconds"
"""A header that identifies a scraper. Prometheus and the agents that work like it send it."""


class ControlServer(web.Server):
    """Serves the control port: liveness, metrics, and the operator's long poll for demand."""

    def __init__(self, catalog: Catalog, metrics: Metrics, upkeep: asyncio.Task[None]) -> None:
        super().__init__(self._handle, handler_cancellation=True, access_log=None)
        self._catalog = catalog
        self._metrics = metrics
        self._upkeep = upkeep

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path == HEALTH_PATH:
            return web.Response(status=500 if self._upkeep.done() else 200)
        if request.path == METRICS_PATH:
            return await self._send_metrics(request)
        if request.path != DEMAND_PATH:
            return web.Response(status=404)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LONG_POLL_SECONDS):
                while self._demand().headers["ETag"] == request.headers.get("If-None-Match"):
                    await self._catalog.next_change()
        return self._demand()

    def _demand(self) -> web.Response:
        text = self._catalog.demand().model_dump_json()
        return web.json_response(text=text, headers={"ETag": f'"{text_digest(text)}"'})

    async def _send_metrics(self, request: web.BaseRequest) -> web.StreamResponse:
        """Sends the metrics page in pieces, between which the clients' streams go on."""
        catalog = self._catalog
        current = {
            "key": {key.name for key in catalog.routes.keys},
            "model": catalog.model_names(),
            "backend": set(catalog.backends),
        }
        waiting = {name: backend.waiting for name, backend in catalog.backends.items()}
        scraper = request.remote if _SCRAPE_HEADER in request.headers else None
        response = web.StreamResponse(headers={"Content-Type": _METRICS_TYPE})
        await response.prepare(request)
        for piece in self._metrics.page(waiting, current, scraper):
            await response.write(piece.encode())
            await asyncio.sleep(0)
        return response


@contextlib.asynccontextmanager
async def serving(task: ProxyTask, model_keys: ApiKeys) -> AsyncIterator[None]:
    """Runs the proxy during the block. On exit, queued and running requests get time to finish."""
    async with contextlib.AsyncExitStack() as stack:
        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )
        await stack.enter_async_context(session)
        catalog, metrics = Catalog(task, session), Metrics()
        stack.callback(catalog.close)
        upkeep = asyncio.create_task(catalog.run_upkeep())
        stack.callback(upkeep.cancel)
        control = web.ServerRunner(ControlServer(catalog, metrics, upkeep), shutdown_timeout=0.1)
        await control.setup()
        stack.push_async_callback(control.cleanup)
        accounting = ProxyAccounting(session, metrics)
        stack.callback(accounting.close)
        root = RootHandler(task, ProxyContext(catalog, metrics, session), accounting, model_keys)
        limit = ConnectionLimit(task.max_connections)
        if task.is_gateway:
            clients = ClientServer(task, root.handle, limit).listening(task.port)
        else:
            clients = RoutePorts(task, catalog, root, limit).listening()
        await stack.enter_async_context(clients)
        await web.TCPSite(control, task.host, task.control_port).start()
        yield
