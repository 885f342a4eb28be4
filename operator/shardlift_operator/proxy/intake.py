"""Admits a request within the buffer budget, and reads and parses its body."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator

from aiohttp import web

from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.proxy import paths
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.body import RequestBody
from shardlift_operator.proxy.body_info import BodyInfo, model_missing
from shardlift_operator.proxy.buffer_budget import BufferBudget
from shardlift_operator.proxy.callers import Caller
from shardlift_operator.proxy.delivery import Delivery, ProxyContext
from shardlift_operator.proxy.form_body import read_form
from shardlift_operator.proxy.json_body import read_json
from shardlift_operator.proxy.request_record import RequestRecord


class Intake:
    """Reads request bodies into memory, within the proxy's limits."""

    def __init__(self, task: ProxyTask, shared: ProxyContext) -> None:
        self._shared = shared
        self._limit = task.max_body_bytes
        self._copying = asyncio.Lock()
        catalog = shared.catalog

        def is_shared() -> bool:
            return len(catalog.routes.keys if task.is_gateway else catalog.backends) > 1

        self._budget = BufferBudget(task.max_held, task.max_held_bytes, is_shared)

    @contextlib.asynccontextmanager
    async def reading(
        self,
        request: web.BaseRequest,
        record: RequestRecord,
        caller: Caller,
        backend: ProxyBackend | None = None,
    ) -> AsyncIterator[Delivery]:
        """Reads the body, and yields the request's Delivery. Leaving the block frees its budget.

        `backend` is that of the request's port, in an activator or a router. There the budget is
        shared among the deployments, and in a gateway among the API keys.
        """
        is_post = request.method == "POST"
        owner = backend.full_name if backend else record.key
        reservation = self._budget.reserve(owner, must_fit=is_post or request.body_exists)
        body = RequestBody(self._budget, reservation)
        set_waiting = functools.partial(self._budget.set_waiting, reservation)
        # A body that waits unread counts as demand, except in a gateway, which cannot yet know its
        # model.
        count_unread = backend.count_waiting if backend and is_post else lambda change: None
        try:
            await body.read(request, self._limit, count_unread)
            yield Delivery(self._shared, request, record, caller, body, set_waiting)
        finally:
            set_waiting(False)
            body.release()

    async def read_body_info(self, request: web.BaseRequest, body: RequestBody) -> BodyInfo:
        """Parses the body as the engine will: the route says whether it is a form or JSON."""
        if request.path not in paths.FORMS:
            return await read_json(body.data, body.size, self._copying)
        kinds = [value for name, value in request.raw_headers if name.lower() == b"content-type"]
        if len(kinds) != 1:
            raise model_missing("The request does not have exactly one Content-Type.")
        return await read_form(body.data, body.size, kinds[0])
