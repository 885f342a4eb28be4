"""What is done with a client's request: as one model's proxy, or as a gateway."""

import contextlib
import functools
from collections.abc import AsyncIterator, Sequence

from aiohttp import web

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.door import OFFER_HEADER
from shardlift_operator.proxy import refusal
from shardlift_operator.proxy.answer import Answer
from shardlift_operator.proxy.backend import Backend
from shardlift_operator.proxy.body import Body
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.delivery import Delivery
from shardlift_operator.proxy.keys import token_digest
from shardlift_operator.proxy.metrics import Metrics, Visit
from shardlift_operator.proxy.protocol import ClientKey, ProxyTask
from shardlift_operator.proxy.refusal import REFUSED_HEADER, Refusal
from shardlift_operator.proxy.room import Room
from shardlift_operator.proxy.scanning import finish
from shardlift_operator.proxy.subject import read_subject
from shardlift_operator.proxy.wire import HEAD_BYTES

INFERENCE_PATHS = frozenset(
    {
        *("/v1/chat/completions", "/v1/chat/completions/batch", "/v1/completions"),
        *("/v1/responses", "/v1/messages", "/v1/messages/count_tokens"),
        *("/v1/embeddings", "/v2/embed", "/pooling", "/classify"),
        *("/rerank", "/v1/rerank", "/v2/rerank", "/score", "/v1/score"),
        *("/v1/audio/transcriptions", "/v1/audio/translations", "/tokenize", "/detokenize"),
    }
)
"""All that a gateway passes on. An engine's other routes can change it for every caller."""
_MODELS_PATH = "/v1/models"


class Front:
    def __init__(
        self, task: ProxyTask, catalog: Catalog, metrics: Metrics, model_keys: Sequence[ApiKeys]
    ) -> None:
        self._task = task
        self._catalog = catalog
        self._metrics = metrics
        self._model_keys = model_keys
        self._room = Room(task.max_held, task.max_held_bytes, lambda: len(catalog.routes.keys) > 1)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method != "POST" and request.path in ("/health", "/ping"):
            return refusal.healthy()
        visit = Visit(Answer(request))
        try:
            _check_head(request)
            if self._catalog.only:
                own = await self._serve_model(request, visit, self._catalog.only)
            else:
                own = await self._serve_gateway(request, visit)
            if own is None:
                return visit.answer.response()
            visit.own_status = own.status
            return own
        except Refusal as reason:
            visit.own_status, visit.error = reason.status, reason.code
            response = reason.response()
            if OFFER_HEADER in request.headers:
                response.headers[REFUSED_HEADER] = reason.code
            if not request.content.is_eof():
                response.force_close()  # the client may or may not go on to send its body
            return response
        finally:
            self._metrics.note_end(visit)

    async def _serve_model(
        self, request: web.BaseRequest, visit: Visit, backend: Backend
    ) -> web.Response | None:
        given, names = _authorization(request), backend.route.names
        if request.method != "OPTIONS" and not any(k.admits(given) for k in self._model_keys):
            raise _wrong_key("the model's")
        async with self._reading(request, visit) as delivery:
            if request.method == "POST":
                visit.model = delivery.subject.model if delivery.subject.model in names else ""
                await delivery.queue_and_send(token_digest(given), lambda: list(names))
                return None
            if await delivery.send_if_ready(backend):
                return None
        if request.method == "OPTIONS":
            return refusal.preflight(request)
        if request.path == _MODELS_PATH:
            return refusal.model_list(names)
        if backend.is_suspended:
            raise refusal.suspended()
        raise Refusal(503, "model_asleep", "No replica is ready. A POST request wakes the model.")

    async def _serve_gateway(self, request: web.BaseRequest, visit: Visit) -> web.Response | None:
        if request.method == "OPTIONS":
            return refusal.preflight(request)
        key = self._identify(request)
        visit.key = key.name if key else ""
        allowed = functools.partial(self._models_of, key)
        if request.method != "POST" or request.rel_url.raw_path not in INFERENCE_PATHS:
            return _describe(request, allowed())
        async with self._reading(request, visit) as delivery:
            name = delivery.subject.model
            if delivery.subject.named_twice:
                raise Refusal(400, "model_repeated", "The request names `model` more than once.")
            if not name:
                raise Refusal(
                    400, "model_missing", "Send a JSON object or a form that names a `model`."
                )
            if (model := self._catalog.routes.models.get(name)) is None or not _may_use(key, name):
                raise refusal.model_not_found(allowed())
            visit.model, delivery.is_alias, delivery.hides_key = name, model.alias, bool(key)
            caller = key.name if key else token_digest(_authorization(request))
            await delivery.queue_and_send(caller, allowed)
        return None

    def _identify(self, request: web.BaseRequest) -> ClientKey | None:
        if not self._catalog.is_known:
            raise Refusal(503, "routes_unknown", "The gateway has no routes yet. Try again soon.")
        if not self._catalog.routes.keys:
            return None
        if key := self._catalog.keys.owner(_authorization(request)):
            return key
        raise _wrong_key("your")

    def _models_of(self, key: ClientKey | None) -> list[str]:
        return sorted(name for name in self._catalog.routes.models if _may_use(key, name))

    @contextlib.asynccontextmanager
    async def _reading(self, request: web.BaseRequest, visit: Visit) -> AsyncIterator[Delivery]:
        claim = self._room.enter(
            visit.key, must_fit=request.method == "POST" or request.body_exists
        )
        body, set_waiting = (
            Body(self._room, claim),
            functools.partial(self._room.set_waiting, claim),
        )
        # A gateway cannot know whom an unread body waits for.
        only = self._catalog.only if request.method == "POST" else None
        try:
            count_unread = only.count_waiting if only else lambda change: None
            await body.read(request, self._task.max_body_bytes, count_unread)
            content_type = request.headers.get("Content-Type", "")
            subject = await finish(read_subject(body.data, body.size, content_type))
            yield Delivery(self._catalog, self._metrics, request, visit, body, subject, set_waiting)
        finally:
            set_waiting(False)
            body.release()


def _describe(request: web.BaseRequest, models: list[str]) -> web.Response:
    if request.method in ("GET", "HEAD"):
        if request.path == _MODELS_PATH:
            return refusal.model_list(models)
        if (name := request.path.removeprefix(f"{_MODELS_PATH}/")) != request.path:
            if name not in models:
                raise refusal.model_not_found(models)
            return refusal.model_card(name)
    paths = ", ".join(sorted(INFERENCE_PATHS))
    raise Refusal(404, "unknown_route", f"A gateway takes GET {_MODELS_PATH}, and POST {paths}.")


def _may_use(key: ClientKey | None, model: str) -> bool:
    return key is None or key.models is None or model in key.models


def _authorization(request: web.BaseRequest) -> bytes:
    return request.headers.get("Authorization", "").encode(errors="surrogateescape")


def _wrong_key(whose: str) -> Refusal:
    return Refusal(401, "invalid_api_key", f"Send {whose} API key as `Authorization: Bearer KEY`.")


def _check_head(request: web.BaseRequest) -> None:
    if sum([len(name) + len(value) for name, value in request.raw_headers]) > HEAD_BYTES:
        raise Refusal(431, "headers_too_large", f"The headers are over {HEAD_BYTES} bytes.")
