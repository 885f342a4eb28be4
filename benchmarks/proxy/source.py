"""Imitates a replica that generates: each step gives every stream one event, in its own write."""

import asyncio
import json
import sys
from typing import cast

import httptools
import uvloop

from benchmarks.proxy.contenders import DEPLOYMENT
from shardlift.contract.admission import OFFER_HEADER, USAGE_HEADER, USAGE_MARK, Presence

HOSTS = ("127.0.0.2", "127.0.0.3")
"""vllm-router's power_of_two wants two workers."""
EVENT = (
    b'data: {"id":"chatcmpl-8d5a1c0e6f7b4a39","object":"chat.completion.chunk",'
    b'"created":1767225600,"model":"chat","choices":[{"index":0,"delta":{"content":" word"},'
    b'"logprobs":null,"finish_reason":null,"token_ids":null}]}\n\n'
)
DONE = b"data: [DONE]\n\n"
_STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n"
_NOTE = USAGE_MARK + b'"usage":{"prompt_tokens":300,"completion_tokens":%d}'


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


class Stream(asyncio.Protocol):
    def __init__(self, running: set["Stream"], port: int) -> None:
        self._running, self._port = running, port
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._running.discard(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._body, self._is_offer = b"", False

    def on_header(self, name: bytes, value: bytes) -> None:
        self._is_offer |= name.lower() == OFFER_HEADER.encode()
        if name.lower() == b"expect":
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if not self._body:
            body = Presence(deployment=DEPLOYMENT, port=self._port).model_dump_json().encode()
            head = (
                b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            )
            self._transport.write(head % len(body) + body)
            return
        self._left = self._tokens = json.loads(self._body)["max_tokens"]
        announcement = b"%b: 1\r\n" % USAGE_HEADER.encode() if self._is_offer else b""
        self._transport.write(_STREAM + announcement + b"\r\n")
        self._running.add(self)
        self.step()

    def step(self) -> None:
        self._transport.write(_chunk(EVENT))
        self._left -= 1
        if not self._left:
            note = _NOTE % self._tokens if self._is_offer else b""
            self._transport.write(_chunk(DONE + note) + _chunk(b""))
            self._running.discard(self)


async def serve(port: int, step_seconds: float) -> None:
    running: set[Stream] = set()
    loop = asyncio.get_running_loop()
    async with await loop.create_server(lambda: Stream(running, port), HOSTS, port, backlog=4096):
        while True:
            await asyncio.sleep(step_seconds)
            for stream in list(running):
                stream.step()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), float(sys.argv[2])))
