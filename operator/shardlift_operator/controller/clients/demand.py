"""Asks a proxy, in a long poll, how many requests it holds."""

import aiohttp
from yarl import URL

from shardlift_operator.contract.proxy import CONTROL_PORT, DEMAND_PATH, LONG_POLL_SECONDS, Demand

_DEMAND_BYTES = 256 << 10


async def next_demand(
    session: aiohttp.ClientSession, address: str, known: Demand | None, port: int = CONTROL_PORT
) -> Demand | None:
    """The demand once it differs from `known`, or after a while. None if there is no answer."""
    url = URL.build(scheme="http", host=address, port=port, path=DEMAND_PATH)
    try:
        async with session.get(
            url,
            # An earlier release's proxy goes by `held`.
            params={"version": known.version, "held": known.held} if known else {},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=LONG_POLL_SECONDS + 5, sock_connect=2),
        ) as response:
            response.raise_for_status()
            if (response.content_length or _DEMAND_BYTES) >= _DEMAND_BYTES:
                return None  # the pod is a tenant's
            return Demand.model_validate_json(await response.read())
    except (TimeoutError, aiohttp.ClientError, ValueError):
        return None
