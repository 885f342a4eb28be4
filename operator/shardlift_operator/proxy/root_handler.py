"""The handler that every client request enters, whether the proxy is a gateway or not."""

from collections.abc import Sequence

from aiohttp import web

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.admission import OFFER_HEADER
from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.proxy import cors
from shardlift_operator.proxy.accounting import ProxyAccounting
from shardlift_operator.proxy.answer import AnswerWriter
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
        model_keys: Sequence[ApiKeys],
    ) -> None:
        self._catalog = catalog = shared.catalog
        self._accounting = accounting
        intake = Intake(task, shared)
        self._role = (
            ModelProxy(catalog, catalog.sole_backend, intake, accounting, model_keys)
            if catalog.sole_backend
            else Gateway(shared, intake)
        )

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if self._catalog.sole_backend:
            answer = AnswerWriter(request, None, is_for_gateway=OFFER_HEADER in request.headers)
            headers = cors.ANY_ORIGIN
        else:
            origins = self._catalog.routes.cors_origins
            headers = cors.answer_headers(request.headers.get("Origin"), origins)
            answer = AnswerWriter(request, headers, is_for_gateway=False)
        if request.method != "POST" and request.path in ("/health", "/ping"):
            return web.Response(headers=headers)
        if (own := await self._serve(request, RequestRecord(answer))) is None:
            return answer.response()
        own.headers.update(headers)
        return own

    async def _serve(self, request: web.BaseRequest, record: RequestRecord) -> web.Response | None:
        """Returns the proxy's own response, or None if the answer has already been written."""
        try:
            if sum([len(name) + len(value) for name, value in request.raw_headers]) > HEAD_BYTES:
                raise headers_too_large()
            if (own := await self._role.serve(request, record)) is not None:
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
