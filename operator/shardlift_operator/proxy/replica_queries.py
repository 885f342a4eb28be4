"""Small GET requests that the proxy itself sends to replicas."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping
from typing import NamedTuple, TypeVar

import aiohttp

from shardlift_operator.proxy.replica import ProxyReplica

_BODY_BYTES = 256 << 10

Result = TypeVar("Result")


class ReplicaReply(NamedTuple):
    status: int
    body: bytes
    """The body. A long one is cut short, since the pod is a tenant's and is not trusted."""


async def query_replica(
    session: aiohttp.ClientSession,
    replica: ProxyReplica,
    path: str,
    headers: Mapping[str, str],
    seconds: float,
) -> ReplicaReply | None:
    """Sends a GET to the replica. Returns None if it fails, or takes over `seconds`."""
    try:
        async with session.get(
            replica.url(path),
            headers=headers,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=seconds),
        ) as answer:
            body = b""
            while len(body) < _BODY_BYTES and (piece := await answer.content.readany()):
                body += piece
            return ReplicaReply(answer.status, body)
    except (TimeoutError, aiohttp.ClientError, ValueError):
        return None


async def first_found(searches: Iterable[Awaitable[Result | None]]) -> Result | None:
    """Runs all searches at once, and returns the first result that is not None."""
    tasks = [asyncio.ensure_future(search) for search in searches]
    try:
        for finished in asyncio.as_completed(tasks):
            if (result := await finished) is not None:
                return result
        return None
    finally:
        for task in tasks:
            task.cancel()
