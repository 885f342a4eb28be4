"""Asks a proxy, in a long poll, how many requests it holds."""

import aiohttp
from yarl import URL

from shardlift_operator.contract.proxy import CONTROL_PORT, DEMAND_PATH, LONG_POLL_SECONDS, Demand
from shardlift_operator.controller.clients.bodies import read_body

_DEMAND_BYTES = 256 << 10


async def next_demand(
    session: aiohttp.ClientSession, address: str, known: Demand | None, port: int = CONTROL_PORT
) -> Demand | None:
    """Returns the proxy's demand once it differs from `known`, or when the long poll ends.

    Returns None if the proxy gives no valid answer.
    """
    url = URL.build(scheme="http", host=address, port=port, path=DEMAND_PATH)
    try:
        async with session.get(
            url,
            # A proxy of an earlier release compares `held` instead of `version`.
            params={"version": known.version, "held": known.held} if known else {},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=LONG_POLL_SECONDS + 5, sock_connect=2),
        ) as response:
            response.raise_for_status()
            return Demand.model_validate_json(await read_body(response, _DEMAND_BYTES))
    except (TimeoutError, aiohttp.ClientError, ValueError):
        return None
