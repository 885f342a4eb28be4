"""What an activator or a router does with a request: it checks the key, and passes it on.

Each port of such a proxy stands in front of one deployment, and takes any path.
"""

import contextlib
import time

from aiohttp import web

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.admission import USAGE_PATH
from shardlift_operator.proxy import cors, model_cards, paths, refusal
from shardlift_operator.proxy.accounting import ProxyAccounting
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.callers import PortCaller
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.delivery import REQUEST_ID
from shardlift_operator.proxy.intake import Intake
from shardlift_operator.proxy.request_record import RequestRecord


class ModelProxy:
    """Handles the requests for one deployment, in an activator or a router."""

    def __init__(
        self,
        catalog: Catalog,
        intake: Intake,
        accounting: ProxyAccounting,
        keys: ApiKeys,
    ) -> None:
        self._catalog = catalog
        self._intake = intake
        self._accounting = accounting
        self._keys = keys

    async def serve(
        self, request: web.BaseRequest, record: RequestRecord, backend: ProxyBackend
    ) -> web.Response | None:
        """Returns the proxy's own response, or None once a replica's has been passed on."""
        caller = PortCaller(self._catalog, request, backend)
        record.backend = backend.route.deployment
        if request.method == "GET" and request.path.startswith(USAGE_PATH):
            return await self._find_usage(backend, request.path.removeprefix(USAGE_PATH))
        is_admitted = any(map(self._keys.admits, caller.credentials))
        if request.method != "OPTIONS" and not is_admitted:
            raise refusal.wrong_key("the model's")
        async with self._intake.reading(request, record, caller, backend) as delivery:
            if response := paths.stored_response(request.method, request.rel_url.raw_path):
                await delivery.send_to_stored_response(response, [backend])
                return None
            if request.method == "POST":
                with contextlib.suppress(refusal.Refusal):  # the engine gets unparsable bodies too
                    delivery.body_info = await self._intake.read_body_info(request, delivery.body)
                name = delivery.body_info.model
                record.model = name if name in backend.route.names else ""
                await delivery.queue_and_send()
                return None
            if await delivery.send_if_ready(backend, backend.reachable(time.monotonic())):
                return None
        return self._answer_at_zero(request, backend)

    def _answer_at_zero(self, request: web.BaseRequest, backend: ProxyBackend) -> web.Response:
        """Answers a request that must not wake the model, when no replica has answered it."""
        if request.method == "OPTIONS":  # or a browser could never send the POST that wakes it
            return cors.preflight(request, ["*"])
        if request.path == paths.MODELS:
            return model_cards.listing(model_cards.card(n, [backend]) for n in backend.route.names)
        if backend.is_suspended:
            raise refusal.suspended()
        message = "No replica is ready. A POST request wakes the model."
        raise refusal.Refusal(503, "model_asleep", message)

    async def _find_usage(self, backend: ProxyBackend, request_id: str) -> web.Response:
        """Gives a request's token counts to a gateway in front, which does not know replicas."""
        replicas = backend.replicas if REQUEST_ID.fullmatch(request_id) else ()
        if reply := await self._accounting.find(request_id, replicas):
            return web.json_response(body=reply.body, status=reply.status)
        return web.Response(status=404)
