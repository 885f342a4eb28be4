"""An in-process fake replica. A test decides when it listens, what it answers and how it fails."""

import asyncio
import contextlib
import json
import socket
import struct
import zlib

from aiohttp import web
from yarl import URL

from shardlift.contract.admission import (
    ADMISSION_SECONDS,
    AWAY,
    DECLINED_HEADER,
    FULL,
    USAGE_PATH,
    WAIT_SECONDS,
    TokenUsage,
)


class ScriptedReplica:
    """A fake replica that serves requests, readiness, metrics and token counts on one port.

    Each answer is a stream that sends one event, and the rest once `release` is set.
    """

    def __init__(self, port, host="127.0.0.1"):
        self.host, self.port = host, port
        self.url = str(URL.build(scheme="http", host=host, port=port))
        self.received = []
        self.faults = []
        """What to do to the next requests. Before the 100: "refuse", "full", "away" or 401. After
        it: another status, "drop", "headless", "cut" or "reset"."""
        self.answer = None
        """A coroutine function of the request, in place of the usual stream."""
        self.slots = None
        self.sends_continue = self.holds_polls = True
        self.ready = True
        self.presence = {"port": port}
        self.page = ""
        self.usage = {}
        """By request id: the statuses and counts to answer with, in turn."""
        self.thawed = asyncio.Event()
        """While this event is clear, neither offers nor health checks are answered."""
        self.thawed.set()
        self.in_flight = self.offers = self.awaiting_admission = self.most_awaiting_admission = (
            self.polls
        ) = 0
        self.peers = set()
        self.release = asyncio.Event()
        self.release.set()
        self._changed = asyncio.Event()
        self._runner = None

    async def start(self):
        app = web.Application(client_max_size=1 << 27)
        app.router.add_get("/health", self._health)
        app.router.add_get("/ready", self._readiness)
        app.router.add_get("/metrics", self._metrics)
        app.router.add_get(USAGE_PATH + "{id}", self._usage)
        app.router.add_route("*", "/{path:.*}", self._admit, expect_handler=self._wait_with_100)
        self._runner = web.AppRunner(
            app,
            handler_cancellation=True,
            shutdown_timeout=0.01,
            auto_decompress=False,
            max_field_size=1 << 16,
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port).start()
        return self

    async def stop(self):
        if self._runner:
            await self._runner.cleanup()
            self._runner = None

    def announce(self, ready=True, **presence):
        self.ready, self.presence = ready, self.presence | presence
        self._changed.set()
        self._changed.clear()

    async def _health(self, request):
        await self.thawed.wait()
        return web.Response()

    async def _usage(self, request):
        if not (answers := self.usage.get(request.match_info["id"])):
            return web.Response(status=404)
        status, prompt, completion = answers.pop(0)
        counts = TokenUsage(prompt_tokens=prompt, completion_tokens=completion)
        return web.json_response(text=counts.model_dump_json(), status=status)

    def _tag(self):
        return f'"{self.ready}-{zlib.crc32(json.dumps(self.presence).encode())}"'

    async def _readiness(self, request):
        self.polls += 1
        if request.headers.get("If-None-Match") == self._tag():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), WAIT_SECONDS)
        headers = {"ETag": self._tag()} if self.holds_polls else {}
        return web.json_response(self.presence, status=200 if self.ready else 503, headers=headers)

    async def _metrics(self, request):
        await self.release.wait()
        return self.page if isinstance(self.page, web.Response) else web.Response(text=self.page)

    async def _wait_with_100(self, request):
        pass

    async def _admit(self, request):
        self.offers += 1
        self.peers.add(request.transport.get_extra_info("peername"))
        await self.thawed.wait()
        fault = self.faults.pop(0) if self.faults else None
        if fault == "refuse":
            request.transport.close()
            return web.Response()
        if fault == 401:
            return web.Response(status=401, text="scripted")
        if fault in (FULL, AWAY) or not await self._wait_for_slot():
            response = web.Response(status=503, headers={DECLINED_HEADER: fault or FULL})
            response.force_close()
            return response
        self.in_flight += 1
        try:
            if "Expect" in request.headers and self.sends_continue:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self.received.append((request.raw_path, request.headers, await request.read()))
            return await (self.answer(request) if self.answer else self._generate(request, fault))
        finally:
            self.in_flight -= 1

    async def _wait_for_slot(self):
        self.awaiting_admission += 1
        self.most_awaiting_admission = max(self.most_awaiting_admission, self.awaiting_admission)
        try:
            async with asyncio.timeout(ADMISSION_SECONDS):
                while self.slots is not None and self.in_flight >= self.slots:
                    await asyncio.sleep(0.003)
        except TimeoutError:
            return False
        finally:
            self.awaiting_admission -= 1
        return True

    async def _generate(self, request, fault):
        if isinstance(fault, int):
            return web.Response(status=fault, text="scripted")
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        if fault != "drop":
            await response.prepare(request)
        if fault not in ("drop", "headless"):
            await response.write(f"data: {self.host}\n\n".encode())
            await self.release.wait()
        if fault == "reset":
            connection = request.transport.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if fault:
            request.transport.close()
        else:
            await response.write(b"data: [DONE]\n\n")
        return response


async def eventually(probe, timeout=60):
    """Poll a coroutine function, or a plain one, until its result is true."""
    async with asyncio.timeout(timeout):
        while True:
            result = probe()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(0.01)
