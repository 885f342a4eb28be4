"""Real kopf and the real adapter, against a server that throttles and holds hostile objects."""

import asyncio
import contextlib
import json
import os
import tracemalloc
from collections import defaultdict

import pytest
from aiohttp import StreamReader, web
from aiohttp.test_utils import RawTestServer
from kubernetes.aio.client import Configuration

from shardlift.errors import ShardliftError
from shardlift_operator.controller.clients.kubernetes import ROUTES, Kubernetes
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.operator import run_operator
from shardlift_operator.controller.runtime.watches import Watches, _kopf_settings
from tests.support.world import SETTINGS

KIND, PLURAL = "ModelDeployment", "modeldeployments"
DEEP = b'{"a":' * 9000 + b"1" + b"}" * 9000
HOSTILE_SPECS = {
    "deep": DEEP,
    "deep-lists": b'{"a":' + b"[" * 9000 + b"]" * 9000 + b"}",
    "huge": b'{"a":"%b"}' % (b"x" * 3_000_000),
    "many-values": b'{"a":[%b{}]}' % (b"{}," * 400_000),
    "half-a-character": b'{"a":"\\ud83d \xff"}',
    "endless-number": b'{"a":%b}' % (b"9" * 10_000),
}


class Server:
    """A fake API server that serves discovery, lists and watches. Only deployments exist in it."""

    def __init__(self):
        self.items, self.version = {}, 1
        self.streams = defaultdict(asyncio.Queue)
        self.refusals = {"list": [], "watch": []}
        self.lists = self.watches = 0
        self.routes = dict(ROUTES)

    def store(self, name, spec=b"{}", announce=True):
        self.version += 1
        metadata = {"name": name, "namespace": "team", "uid": name, "generation": 1}
        metadata = json.dumps(metadata | {"resourceVersion": str(self.version)}).encode()
        self.items[name] = b'{"metadata":%b,"spec":%b}' % (metadata, spec)
        if announce:
            self.streams[PLURAL].put_nowait(b'{"type":"ADDED","object":%b}\n' % self.items[name])

    def end_watch(self, code):
        error = {"type": "ERROR", "object": {"code": code, "details": {"retryAfterSeconds": 0}}}
        self.streams[PLURAL].put_nowait(json.dumps(error).encode() + b"\n")

    async def handle(self, request):
        plural, verb = request.url.name, "watch" if "watch" in request.query else "list"
        if "/leases" in request.path:
            return web.json_response({"kind": "Status"}, status=403)
        if plural not in [plural for _, plural in ROUTES.values()]:
            return web.json_response(self._discovery(request.path))
        if plural == PLURAL and self.refusals[verb]:
            return web.json_response(
                {"kind": "Status"}, status=self.refusals[verb].pop(), headers={"Retry-After": "1"}
            )
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            await (self._watch if verb == "watch" else self._list)(plural, request.query, response)
        return response

    async def _watch(self, plural, _, response):
        self.watches += plural == PLURAL
        line = b""
        while b"ERROR" not in line[:20]:
            await response.write(line := await self.streams[plural].get())

    async def _list(self, plural, query, response):
        self.lists += plural == PLURAL
        items = list(self.items.values()) if plural == PLURAL else []
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        metadata = {"resourceVersion": str(self.version), "continue": str(end) * (end < len(items))}
        await response.write(b'{"metadata":%b,"items":[' % json.dumps(metadata).encode())
        for index, item in enumerate(items[start:end]):
            await response.write(b"," * bool(index) + item)
        await response.write(b"]}")

    def _discovery(self, path):
        versions = {version for version, _ in ROUTES.values() if "/" in version}
        groups = [
            {"name": name, "versions": [{"version": v}], "preferredVersion": {"version": v}}
            for name, v in (version.split("/") for version in versions)
        ]
        resources = [
            {"name": plural, "kind": kind, "singularName": kind.lower(), "namespaced": True}
            | {"verbs": ["list", "watch", "patch"]}
            for kind, (version, plural) in self.routes.items()
            if path in (f"/api/{version}", f"/apis/{version}")
        ]
        if path == "/api/v1":
            resources.append(resources[0] | {"name": "namespaces", "namespaced": False})
        return {"versions": ["v1"], "groups": groups, "resources": resources}


@contextlib.asynccontextmanager
async def watching(server, **settings):
    """Yields a function that waits until the cache holds exactly the server's deployments."""
    async with RawTestServer(server.handle) as http:
        api = Kubernetes(Configuration(host=str(http.make_url(""))), "default")
        context = ControllerContext(SETTINGS.model_copy(update=settings), api)
        watches = Watches(context)
        tasks = await watches.start()

        async def caught_up():
            expected = {Key(KIND, "team", name) for name in server.items}
            async with asyncio.timeout(120):
                while not watches.synced.is_set() or set(context.cache.keys(KIND)) != expected:
                    assert not [task.result() for task in tasks if task.done()]
                    await asyncio.sleep(0.02)

        try:
            yield caught_up
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await api.close()


async def test_no_object_stops_a_list_or_a_watch():
    server = Server()
    for name, spec in HOSTILE_SPECS.items():
        server.store(f"listed-{name}", spec, announce=False)
    async with watching(server) as caught_up:
        await caught_up()
        lists = server.lists
        for name, spec in HOSTILE_SPECS.items():
            server.store(f"watched-{name}", spec)
        server.store("innocent")
        await caught_up()
        assert server.lists == lists


async def test_a_hundred_objects_of_a_megabyte_are_never_in_memory_together():
    server = Server()
    for number in range(100):
        server.store(str(number), b'{"a":"%b"}' % (b"x" * 1_000_000), announce=False)
    tracemalloc.start()
    try:
        async with watching(server) as caught_up:
            await caught_up()
        assert tracemalloc.get_traced_memory()[1] < 40e6
    finally:
        tracemalloc.stop()


async def test_lists_and_watches_that_get_429_wait_and_go_on():
    server = Server()
    server.refusals = {"list": [429], "watch": [429]}
    async with watching(server) as caught_up:
        await caught_up()
        lists = server.lists
        server.end_watch(429)
        server.store("chat")
        await caught_up()
        assert server.refusals == {"list": [], "watch": []}
        assert server.lists == lists, "a server that is overloaded is not asked for everything"


@pytest.mark.parametrize(("code", "namespaces"), [(410, ()), (500, ("team",))])
async def test_what_changed_while_a_watch_was_broken_is_noticed(code, namespaces):
    server = Server()
    server.store("deleted", announce=False)
    async with watching(server, namespaces=namespaces) as caught_up:
        await caught_up()
        del server.items["deleted"]
        server.store("created", announce=False)
        server.end_watch(code)
        await caught_up()


async def test_a_watch_outlives_a_pause_of_the_process_just_as_an_event_arrives(monkeypatch):
    server, loop = Server(), asyncio.get_running_loop()
    real_time, feed = loop.time, StreamReader.feed_data

    def feed_and_pause(stream, data, *rest):
        if b"during" in data:
            monkeypatch.setattr(loop, "time", lambda: real_time() + 100)
        return feed(stream, data, *rest)

    monkeypatch.setattr(StreamReader, "feed_data", feed_and_pause)
    async with watching(server) as caught_up:
        await caught_up()
        for name in ("before", "during", "after"):
            server.store(name)
            await caught_up()


async def test_a_watch_that_goes_silent_is_opened_again(monkeypatch):
    monkeypatch.setattr("shardlift_operator.controller.clients.watch_session._SILENCE_SECONDS", 0.5)
    server = Server()
    async with watching(server) as caught_up, asyncio.timeout(60):
        await caught_up()
        lists = server.lists
        while server.watches < 3:
            await asyncio.sleep(0.05)
        assert server.lists == lists


async def test_a_watch_that_kopf_drops_stops_the_operator(monkeypatch):
    monkeypatch.setattr("shardlift_operator.controller.runtime.watches._DISCOVERY_SECONDS", 10)
    server = Server()
    async with watching(server) as caught_up:
        await caught_up()
        next(t for t in asyncio.all_tasks() if f"watcher for {PLURAL}" in t.get_name()).cancel()
        server.store("unseen", announce=False)
        with pytest.raises(ShardliftError, match=f"lost the watch on {KIND}"):
            await caught_up()


async def test_a_missing_crd_stops_the_operator_so_that_it_looks_again(monkeypatch):
    monkeypatch.setattr("shardlift_operator.controller.runtime.watches._DISCOVERY_SECONDS", 1)
    server = Server()
    del server.routes["ModelBatch"]
    async with watching(server) as caught_up:
        with pytest.raises(ShardliftError, match=r"cannot watch .*ModelBatch.* CRDs"):
            await caught_up()


async def test_an_operator_whose_watch_is_forbidden_exits_and_says_why(monkeypatch):
    server, settings = Server(), _kopf_settings()
    server.refusals["watch"] = [403] * 10
    settings.networking.error_backoffs = (1,)
    monkeypatch.setattr(
        "shardlift_operator.controller.runtime.watches._kopf_settings", lambda: settings
    )
    monkeypatch.setattr("os.environ", dict(os.environ))
    async with RawTestServer(server.handle) as http:
        api = Kubernetes(Configuration(host=str(http.make_url(""))), "default")
        monkeypatch.setattr(Kubernetes, "connect", lambda: asyncio.sleep(0, api))
        with pytest.raises(ShardliftError, match=r"lost the watch.*Forbidden"):
            async with asyncio.timeout(120):
                await run_operator(SETTINGS, "127.0.0.1", 0)
        assert not [task for task in asyncio.all_tasks() if "watcher" in task.get_name()]
