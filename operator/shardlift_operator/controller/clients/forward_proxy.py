"""Sends an aiohttp session's requests through the HTTP proxy that the environment names.

aiohttp's own `trust_env` ignores a proxy whose URL begins with https://, connects directly, and
logs a warning for every request.
"""

import aiohttp
from yarl import URL

from shardlift.errors import ShardliftError
from shardlift.transfer.http.proxies import Proxy


async def use_environment_proxy(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """An aiohttp middleware that sets the environment's proxy on each request that has none."""
    try:
        proxy = None if request.proxy else Proxy.for_url(str(request.url))
    except ShardliftError as error:
        raise aiohttp.ClientConnectionError(str(error)) from None
    if proxy:
        # The password goes in a header, since aiohttp's errors quote the proxy's URL.
        url = URL.build(
            scheme="https" if proxy.secure else "http", host=proxy.host, port=proxy.port
        )
        request.update_proxy(url, None, proxy.headers if request.is_ssl() else None)
        if not request.is_ssl():
            request.headers.update(proxy.headers)
    return await send(request)
