"""Reads HTTP answers with a limit on their size, so that no peer can fill the operator's memory."""

import asyncio

import aiohttp


class BodyTooLargeError(ValueError):
    """An answer reached the size that its reader allows."""


async def read_body(response: aiohttp.ClientResponse, limit_bytes: int) -> bytes:
    """Returns the whole body of an answer, which must be shorter than `limit_bytes`."""
    try:
        await response.content.readexactly(limit_bytes)
    except asyncio.IncompleteReadError as end:
        return end.partial
    raise BodyTooLargeError(f"the answer has {limit_bytes} bytes or more")
