"""Reads a replica's report and a pool pod's state over HTTP.

The pods belong to tenants, so their answers are limited in size and redirects are not followed.
"""

import aiohttp
from yarl import URL

from shardlift.contract.admission import WAIT_SECONDS
from shardlift.contract.assignments import POOL_PATH, PoolState
from shardlift.contract.layout import READY_PORT, REPORT_PATH, REPORT_PORT
from shardlift.contract.reports import ReplicaReport
from shardlift_operator.controller.clients.bodies import read_body

_REPORT_BYTES, _STATE_BYTES = 16 << 10, 64 << 10
_FAILURES = (TimeoutError, aiohttp.ClientError, ValueError)


async def read_report(session: aiohttp.ClientSession, address: str) -> ReplicaReport | None:
    """Returns a replica's report on its start, or None if it gives no valid answer."""
    url = URL.build(scheme="http", host=address, port=REPORT_PORT, path=REPORT_PATH)
    timeout = aiohttp.ClientTimeout(total=3)
    try:
        async with session.get(url, allow_redirects=False, timeout=timeout) as response:
            return ReplicaReport.model_validate_json(await read_body(response, _REPORT_BYTES))
    except _FAILURES:
        return None


async def next_pool_state(
    session: aiohttp.ClientSession, address: str, version: str | None
) -> tuple[PoolState | None, str | None]:
    """Returns a pool pod's state and its version, from a long poll.

    The pod answers once its version differs from `version`, or when the poll ends. Both values are
    None if it gives no valid answer.
    """
    url = URL.build(scheme="http", host=address, port=READY_PORT, path=POOL_PATH)
    try:
        async with session.get(
            url,
            headers={"If-None-Match": version} if version else {},
            allow_redirects=False,
            raise_for_status=True,
            timeout=aiohttp.ClientTimeout(total=WAIT_SECONDS + 5, sock_connect=2),
        ) as response:
            state = PoolState.model_validate_json(await read_body(response, _STATE_BYTES))
            return state, response.headers.get("ETag")
    except _FAILURES:
        return None, None
