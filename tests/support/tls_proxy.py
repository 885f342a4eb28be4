"""A forward proxy that is reached over TLS and wants a password. It connects only to loopback."""

import asyncio
import base64
import contextlib
import os
import threading
from urllib.parse import urlsplit

PASSWORD = "p@ss:word"
_LOGIN = base64.b64encode(f"user:{PASSWORD}".encode())


class TlsProxy:
    def __init__(self):
        self.url = ""
        self.asked = []
        """The method and the target of each connection's first request."""

    def set_variables(self, monkeypatch):
        for name in list(os.environ):
            if name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, self.url)

    async def serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            head = await reader.readuntil(b"\r\n\r\n")
            method, target = head.decode().split()[:2]
            self.asked.append((method, target))
            if _LOGIN not in head:
                writer.write(b"HTTP/1.1 407 Log In\r\nContent-Length: 0\r\n\r\n")
                return
            port = urlsplit(f"//{target}" if method == "CONNECT" else target).port
            answers, upstream = await asyncio.open_connection("127.0.0.1", port)
            if method == "CONNECT":
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                upstream.write(head)
            await asyncio.gather(_copy(reader, upstream), _copy(answers, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


@contextlib.contextmanager
def tls_proxy(context):
    proxy, loop = TlsProxy(), asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(proxy.serve, "127.0.0.1", ssl=context))
    proxy.url = f"https://user:p%40ss%3Aword@127.0.0.1:{server.sockets[0].getsockname()[1]}"
    stop = asyncio.Event()

    def run():
        with asyncio.Runner(loop_factory=lambda: loop) as runner, contextlib.closing(server):
            runner.run(stop.wait())

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield proxy
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
