"""The answer to `GET /v1/models`, in vLLM's shape."""

import contextlib
import json
import time
from collections.abc import Iterable, Mapping

import aiohttp
from aiohttp import web

from shardlift_operator.proxy import paths
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.replica_queries import query_replica

_ASK_SECONDS = 2


def card(name: str, backends: Iterable[ProxyBackend]) -> dict[str, object]:
    """Returns one model's entry. An alias gets the shortest `max_model_len` of its backends."""
    lengths = [backend.route.max_length or backend.reported_length for backend in backends]
    return {
        "id": name,
        "object": "model",
        "created": int(time.time()),
        "owned_by": "vllm",
        "max_model_len": min(filter(None, lengths), default=None),
    }


def listing(cards: Iterable[dict[str, object]]) -> web.Response:
    return web.json_response({"object": "list", "data": list(cards)})


def lacks_length(backend: ProxyBackend) -> bool:
    """Whether the backend's `max_model_len` is unknown, and it has a replica to ask."""
    return bool(backend.replicas) and not (backend.route.max_length or backend.reported_length)


async def learn_length(
    session: aiohttp.ClientSession, backend: ProxyBackend, headers: Mapping[str, str]
) -> None:
    """Asks a replica for `max_model_len`, which the operator has not yet put in the routes."""
    for replica in backend.reachable(time.monotonic())[:1]:
        if reply := await query_replica(session, replica, paths.MODELS, headers, _ASK_SECONDS):
            with contextlib.suppress(ValueError, LookupError, TypeError):
                backend.reported_length = int(json.loads(reply.body)["data"][0]["max_model_len"])
