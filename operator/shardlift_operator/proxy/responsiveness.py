"""Tells a frozen replica from a busy one.

A replica that is alive takes or declines an offer within a fraction of a second, however busy its
engine is. One that does neither is sent a health check. If that too goes unanswered, the replica
counts as frozen until any answer comes.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection

import aiohttp

from shardlift_operator.proxy.replica import ProxyReplica

FROZEN_SECONDS = 2
MOVE_SECONDS = 10
"""After this long, requests that a frozen replica had taken restart on another, if there is one."""
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=FROZEN_SECONDS)


async def watch(
    replica: ProxyReplica,
    session: aiohttp.ClientSession,
    ready: Collection[ProxyReplica],
    on_recovery: Callable[[], None],
) -> None:
    """Checks a silent replica's health, and withdraws its requests while it is frozen.

    Returns when the replica answers, or when it has left `ready` and has no request.
    """
    began, asking = time.monotonic(), asyncio.create_task(_until_answered(replica, session))
    try:
        while replica in ready or replica.withdrawals:
            if (await asyncio.wait([asking], timeout=FROZEN_SECONDS))[0]:
                break
            replica.is_frozen, now = True, time.monotonic()
            has_other = any(other.is_healthy(now) for other in ready)
            for withdraw in list(replica.withdrawals):
                withdraw(has_other and now - began >= MOVE_SECONDS)
    finally:
        asking.cancel()
        replica.is_frozen = False
    on_recovery()


async def _until_answered(replica: ProxyReplica, session: aiohttp.ClientSession) -> None:
    """Returns when the replica answers a health check, with any status.

    A refused or closed connection counts as an answer, since an offer would detect that at once.
    """
    while True:
        with contextlib.suppress(TimeoutError):
            try:
                async with session.get(
                    replica.url("/health"), allow_redirects=False, timeout=_TIMEOUT
                ):
                    return
            except aiohttp.ClientError as error:
                if not isinstance(error, TimeoutError):
                    return
