"""Asks a proxy, in a long poll, how many requests it holds."""

from typing import NamedTuple

import aiohttp
from yarl import URL

from shardlift_operator.contract.proxy import CONTROL_PORT, DEMAND_PATH, LONG_POLL_SECONDS, Demand
from shardlift_operator.controller.clients.bodies import read_body

_DEMAND_BYTES = 1 << 20


class DemandAnswer(NamedTuple):
    """A proxy's demand, and its ETag. Both are None if the proxy gave no valid answer."""

    demand: Demand | None = None
    tag: str | None = None


async def next_demand(
    session: aiohttp.ClientSession, address: str, tag: str | None, port: int = CONTROL_PORT
) -> DemandAnswer:
    """Returns the proxy's demand once its ETag differs from `tag`, or when the long poll ends."""
    url = URL.build(scheme="http", host=address, port=port, path=DEMAND_PATH)
    try:
        async with session.get(
            url,
            headers={"If-None-Match": tag} if tag else {},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=LONG_POLL_SECONDS + 5, sock_connect=2),
        ) as response:
            response.raise_for_status()
            demand = Demand.model_validate_json(await read_body(response, _DEMAND_BYTES))
            return DemandAnswer(demand, response.headers.get("ETag"))
    except (TimeoutError, aiohttp.ClientError, ValueError):
        return DemandAnswer()
