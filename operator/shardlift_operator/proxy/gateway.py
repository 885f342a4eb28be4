"""What a gateway does with a request: it checks the caller's key, and routes by model."""

import asyncio

from aiohttp import web

from shardlift_operator.proxy import cors, model_cards, paths
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.body_info import model_missing
from shardlift_operator.proxy.callers import GatewayCaller
from shardlift_operator.proxy.delivery import ProxyContext
from shardlift_operator.proxy.intake import Intake
from shardlift_operator.proxy.refusal import Refusal, model_not_found, no_backend
from shardlift_operator.proxy.request_record import RequestRecord

_UNKNOWN_ROUTE = (
    f"A gateway takes GET {paths.MODELS}, GET {paths.RESPONSES}/ID, POST "
    f"{paths.RESPONSES}/ID/cancel, and POST {', '.join(sorted(paths.INFERENCE))}."
)


class Gateway:
    def __init__(self, shared: ProxyContext, intake: Intake) -> None:
        self._catalog = shared.catalog
        self._session = shared.session
        self._intake = intake

    async def serve(self, request: web.BaseRequest, record: RequestRecord) -> web.Response | None:
        """Returns the gateway's own response, or None once a replica's has been passed on."""
        if request.method == "OPTIONS":
            return cors.preflight(request, self._catalog.routes.cors_origins)
        caller, path = GatewayCaller(self._catalog, request), request.rel_url.raw_path
        caller.identify()
        record.key = caller.key.name if caller.key else ""
        if request.method == "POST" and path in paths.INFERENCE:
            await self._infer(request, record, caller)
        elif response := paths.stored_response(request.method, path):
            async with self._intake.reading(request, record, caller) as delivery:
                caller.identify()  # the key may have been revoked while the body was read
                await delivery.send_to_stored_response(response, self._backends(caller.models()))
        else:
            return await self._describe(request, caller)
        return None

    async def _infer(
        self, request: web.BaseRequest, record: RequestRecord, caller: GatewayCaller
    ) -> None:
        async with self._intake.reading(request, record, caller) as delivery:
            delivery.body_info = await self._intake.read_body_info(request, delivery.body)
            if not (name := delivery.body_info.model):
                raise model_missing("The body has no `model` that is a name.")
            caller.check(name)
            if name not in self._catalog.routes.models:
                raise model_not_found(caller.models())
            record.model = name
            await delivery.queue_and_send()

    async def _describe(self, request: web.BaseRequest, caller: GatewayCaller) -> web.Response:
        """Answers `GET /v1/models` and `GET /v1/models/NAME`, and refuses any other route."""
        if request.method in ("GET", "HEAD"):
            names = caller.models()
            if request.path == paths.MODELS:
                return model_cards.listing(await self._cards(names, caller))
            if (name := request.path.removeprefix(f"{paths.MODELS}/")) != request.path:
                caller.check(name)
                if (model := self._catalog.routes.models.get(name)) and model.unavailable:
                    raise no_backend(model.unavailable)
                if name not in names:
                    raise model_not_found(names)
                return web.json_response((await self._cards([name], caller))[0])
        raise Refusal(404, "unknown_route", _UNKNOWN_ROUTE)

    async def _cards(self, names: list[str], caller: GatewayCaller) -> list[dict[str, object]]:
        lacking = filter(model_cards.lacks_length, self._backends(names))
        await asyncio.gather(
            *(model_cards.learn_length(self._session, b, caller.headers_for(b)) for b in lacking)
        )
        return [model_cards.card(name, self._catalog.backends_of(name)) for name in names]

    def _backends(self, names: list[str]) -> set[ProxyBackend]:
        return {backend for name in names for backend in self._catalog.backends_of(name)}
