"""Real uvicorn, with requests that offer an upgrade."""

import asyncio
import socket

import pytest
import uvicorn
from uvicorn.protocols.http import auto
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from shardlift.plugin.middleware.asgi import respond
from shardlift.plugin.middleware.protocol_upgrades import ignore_unsupported_upgrades

OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAIA\r\n"


async def echo(scope, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message["body"], message["more_body"]
    await respond(scope, send, 200, scope["query_string"] + body)


class WebSocket(asyncio.Protocol):
    """Takes the place of a WebSocket library, and shows that it was handed the connection."""

    def __init__(self, **options):
        pass

    def connection_made(self, transport):
        transport.write(b"handed over")
        transport.close()


@pytest.fixture
async def link(monkeypatch):
    monkeypatch.setattr(auto, "AutoHTTPProtocol", HttpToolsProtocol)
    ignore_unsupported_upgrades()
    server = uvicorn.Server(uvicorn.Config(echo, lifespan="off", ws=WebSocket, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        yield reader, writer
        writer.close()
        server.should_exit = True
        await serving


def post(body, headers=OFFER):
    head = b"POST /?query: HTTP/1.1\r\nHost: a\r\n%bContent-Length: %d\r\n\r\n"
    return head % (headers, len(body)) + body


async def echoed(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200")
    length = int(head.partition(b"content-length: ")[2].split()[0])
    return (await reader.readexactly(length)).removeprefix(b"query:")


async def test_bodies_of_any_size_arrive_on_one_connection(link):
    reader, writer = link
    for size in (0, 1, 65_536, 5 << 20, 2):
        writer.write(post(b"x" * size))
        assert await echoed(reader) == b"x" * size


async def test_a_request_may_be_cut_anywhere(link):
    reader, writer = link
    request = post(b"body")
    for cut in range(1, len(request)):
        writer.write(request[:cut])
        await asyncio.sleep(0.001)
        writer.write(request[cut:])
        assert await echoed(reader) == b"body"


async def test_pipelined_requests_keep_their_order_and_a_body_is_never_a_request(link):
    reader, writer = link
    inner = post(b"inner")
    chunked = b"POST / HTTP/1.1\r\n%bTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n" % OFFER
    writer.write(post(inner) + post(b"plain", b"") + chunked + post(b"last"))
    assert [await echoed(reader) for _ in range(4)] == [inner, b"plain", b"ab", b"last"]


async def test_an_offer_may_ask_to_close_the_connection(link):
    reader, writer = link
    writer.write(post(b"body", b"Connection: close, Upgrade\r\nUpgrade: h2c\r\n"))
    assert (await echoed(reader), await reader.read()) == (b"body", b"")


async def test_a_body_that_waits_for_100_continue_gets_it(link):
    reader, writer = link
    writer.write(post(b"body", OFFER + b"Expect: 100-continue\r\n").removesuffix(b"body"))
    assert await reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    writer.write(b"body")
    assert await echoed(reader) == b"body"


async def test_a_websocket_is_still_upgraded(link):
    reader, writer = link
    writer.write(post(b"first"))
    await echoed(reader)
    writer.write(b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    assert await reader.read() == b"handed over"
