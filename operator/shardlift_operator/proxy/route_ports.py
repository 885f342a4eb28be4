"""Opens and closes the ports of an activator or a router, one for each of its routes.

A port and its connections belong to one backend for as long as they are open, whatever the routes
say later. When a route is removed, its port stops as a whole proxy does at SIGTERM: it goes on
accepting requests for a short time, and finishes those that it has. Other ports are not affected.
"""

import asyncio
import contextlib
import functools
import logging
from collections.abc import AsyncIterator
from typing import NoReturn

from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.clients import ClientServer, ConnectionLimit
from shardlift_operator.proxy.root_handler import RootHandler

_RETRY_SECONDS = 1
log = logging.getLogger("shardlift.proxy")


class RoutePorts:
    """Opens a port for each route, and drains and closes the ports of removed routes."""

    def __init__(
        self, task: ProxyTask, catalog: Catalog, root: RootHandler, limit: ConnectionLimit
    ) -> None:
        self._task = task
        self._catalog = catalog
        self._root = root
        self._limit = limit
        self._removals: dict[tuple[int, ProxyBackend], asyncio.Event] = {}
        """For each port of the current routes, the event that tells it to stop."""
        self._serving: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        """Follows the routes during the block. On exit, all ports finish their requests."""
        # The ports are opened first, since the pod counts as ready as soon as the block begins.
        for attempted in self._follow_routes():
            await attempted.wait()
        following = asyncio.create_task(self._follow_changes())
        try:
            yield
            following.cancel()
            for removal in self._removals.values():
                removal.set()
            await asyncio.gather(*self._serving)
        finally:
            for task in (following, *self._serving):
                task.cancel()
            await asyncio.wait([following, *self._serving])

    async def _follow_changes(self) -> NoReturn:
        while True:
            self._follow_routes()
            routes = self._catalog.routes
            while routes is self._catalog.routes:
                await self._catalog.next_change()

    def _follow_routes(self) -> list[asyncio.Event]:
        """Starts and stops ports. Returns events that are set once each new port has been tried."""
        catalog, attempts = self._catalog, []
        wanted = {(r.port, catalog.backends[r.deployment]) for r in catalog.routes.routes if r.port}
        for gone in self._removals.keys() - wanted:
            self._removals.pop(gone).set()
        for port, backend in wanted - self._removals.keys():
            removal = self._removals[port, backend] = asyncio.Event()
            attempts.append(attempted := asyncio.Event())
            task = asyncio.create_task(self._serve(port, backend, attempted, removal))
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)
        return attempts

    async def _serve(
        self, port: int, backend: ProxyBackend, attempted: asyncio.Event, removal: asyncio.Event
    ) -> None:
        """Serves one port until `removal` is set. While the port is taken, it is tried again."""
        handler = functools.partial(self._root.handle, backend=backend)
        server, name = ClientServer(self._task, handler, self._limit), backend.full_name
        # The port is reported as open until its last request has ended, so `report` closes last.
        async with contextlib.AsyncExitStack() as report, contextlib.AsyncExitStack() as listening:
            while not removal.is_set():
                try:
                    await listening.enter_async_context(server.listening(port))
                except OSError as error:
                    if not attempted.is_set():
                        log.warning("cannot open port %d for %s: %s", port, name, error)
                        report.enter_context(self._catalog.blocked_port(port))
                    attempted.set()
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    log.info("taking requests for %s on port %d", name, port)
                    await report.aclose()
                    report.enter_context(self._catalog.open_port(port, backend))
                    attempted.set()
                    await removal.wait()
