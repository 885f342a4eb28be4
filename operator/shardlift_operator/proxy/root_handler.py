"""The handler that every client request enters, whether the proxy is a gateway or not."""

from aiohttp import web

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.admission import OFFER_HEADER
from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.proxy import cors
from shardlift_operator.proxy.accounting import ProxyAccounting
from shardlift_operator.proxy.answer import AnswerWriter
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.delivery import ProxyContext
from shardlift_operator.proxy.gateway import Gateway
from shardlift_operator.proxy.intake import Intake
from shardlift_operator.proxy.model_proxy import ModelProxy
from shardlift_operator.proxy.refusal import REFUSED_HEADER, Refusal, headers_too_large
from shardlift_operator.proxy.request_record import RequestRecord
from shardlift_operator.proxy.wire import HEAD_BYTES


class RootHandler:
    """Answers health checks, and passes other requests to the Gateway or the ModelProxy.

    It turns a Refusal into an error response, and records the metrics of each request passed on.
    """

    def __init__(
        self,
        task: ProxyTask,
        shared: ProxyContext,
        accounting: ProxyAccounting,
        model_keys: ApiKeys,
    ) -> None:
        self._catalog = catalog = shared.catalog
        self._accounting = accounting
        intake = Intake(task, shared)
        self._model_proxy = ModelProxy(catalog, intake, accounting, model_keys)
        self._gateway = Gateway(shared, intake)

    async def handle(
        self, request: web.BaseRequest, backend: ProxyBackend | None = None
    ) -> web.StreamResponse:
        """Answers a request. `backend` is that of its port, or None on a gateway's port."""
        if backend:
            answer = AnswerWriter(request, None, is_for_gateway=OFFER_HEADER in request.headers)
            headers = cors.ANY_ORIGIN
        else:
            origins = self._catalog.routes.cors_origins
            headers = cors.answer_headers(request.headers.get("Origin"), origins)
            answer = AnswerWriter(request, headers, is_for_gateway=False)
        if request.method != "POST" and request.path in ("/health", "/ping"):
            return web.Response(headers=headers)
        if (own := await self._serve(request, RequestRecord(answer), backend)) is None:
            return answer.response()
        own.headers.update(headers)
        return own

    async def _serve(
        self, request: web.BaseRequest, record: RequestRecord, backend: ProxyBackend | None
    ) -> web.Response | None:
        """Returns the proxy's own response, or None if the answer has already been written."""
        try:
            if sum([len(name) + len(value) for name, value in request.raw_headers]) > HEAD_BYTES:
                raise headers_too_large()
            if backend:
                own = await self._model_proxy.serve(request, record, backend)
            else:
                own = await self._gateway.serve(request, record)
            if own is not None:
                record.own_status = own.status
            return own
        except Refusal as reason:
            record.own_status, record.error = reason.status, reason.code
            if record.answer.is_held:
                record.answer.fail(reason.error())
                return None
            response = reason.response()
            if OFFER_HEADER in request.headers:
                response.headers[REFUSED_HEADER] = reason.code
            if not request.content.is_eof():
                response.force_close()  # the client may or may not go on to send its body
            return response
        finally:
            record.answer.stop_holding()
            self._accounting.note_end(record)
