"""Proxies in front of scripted replicas, each of which has a loopback address of its own."""

import asyncio
import contextlib
import itertools
import sys

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from sandbox.servers import free_port, running
from shardlift.container.api_keys import ApiKeys
from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.contract.proxy import (
    PROXY_COMMAND,
    GatewayModel,
    ProxyNotification,
    ProxyTask,
    Route,
    Routes,
    Share,
    text_digest,
)
from shardlift_operator.controller.clients.demand import next_demand
from shardlift_operator.proxy.server import serving
from tests.support.mounted_secrets import sync_secret
from tests.support.scripted_replica import ScriptedReplica, eventually


def route(*replicas, deployment="chat", **fields):
    """Returns a Route to these replicas. Any that announces no deployment is given this one."""
    for replica in replicas:
        if "deployment" not in replica.presence:
            replica.announce(replica.ready, deployment=f"team/{deployment}")
    usual = {"names": (deployment,), "hosts": [replica.host for replica in replicas]}
    return Route(deployment=deployment, **usual | fields)


def alias(**weights):
    return GatewayModel(
        shares=[Share(deployment=d, weight=w) for d, w in weights.items()], alias=True
    )


def routes(*ways, keys=(), **aliases):
    models = {
        n: GatewayModel(shares=[Share(deployment=r.deployment)]) for r in ways for n in r.names
    }
    return Routes(routes=ways, models=models | aliases, keys=keys)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


async def answerer(response):
    """Reads a complete answer, and returns the host of the replica that gave it."""
    first, *rest = (await response.text()).split("\n\n")
    assert rest == ["data: [DONE]", ""], first
    return first.removeprefix("data: ")


async def streamer(response):
    """Reads an answer's first event, and returns the host of the replica that sent it."""
    return (await response.content.readline()).decode().split()[1]


async def refusal(response):
    error = (await response.json())["error"]
    assert error.keys() == {"message", "type", "param", "code"}
    assert ("Retry-After" in response.headers) == (response.status in (429, 503))
    return response.status, error["code"]


class Proxy:
    def __init__(self, rig, **fields):
        self.session, self.folder = rig.session, rig.folder / str(port := free_port())
        usual = {
            "namespace": "team",
            "host": "127.0.0.1",
            "port": port,
            "control_port": free_port(),
            "replica_ready_port": rig.port,
            "notice_file": str(self.folder / "notification/file"),
            "keys_folder": str(self.folder / "keys"),
            "routes_file": str(self.folder / "routes/file"),
            "unroute_seconds": 0,
            "drain_seconds": 0,
        }
        self.task = ProxyTask(**usual | fields)
        self.url = f"http://127.0.0.1:{port}"
        self.control_url = f"http://127.0.0.1:{self.task.control_port}"
        self.folder.mkdir()
        sync_secret(self.folder / "notification", file="")

    def notify(self, **fields):
        sync_secret(
            self.folder / "notification", file=ProxyNotification(**fields).model_dump_json()
        )

    def set_keys(self, **files):
        sync_secret(self.folder / "keys", **files)

    def write_routes(self, routes):
        sync_secret(self.folder / "routes", file=routes.model_dump_json())

    async def set_routes(self, routes):
        async def followed():
            return (await self.demand()).routes == text_digest(routes.model_dump_json())

        self.write_routes(routes)
        await eventually(followed)

    async def get(self, path, **options):
        return await self.session.get(self.url + path, **options)

    async def post(self, path="/v1/completions", data=b"{}", **options):
        return await self.session.post(self.url + path, data=data, **options)

    async def ask(self, model="chat", key=None, text="Hello", **fields):
        body = {"model": model, "messages": [{"role": "user", "content": text}]} | fields
        headers = bearer(key) if key else {}
        return await self.post("/v1/chat/completions", None, json=body, headers=headers)

    async def demand(
        self,
    ):
        return (await self.poll()).demand

    async def poll(self, tag=None):
        return await next_demand(self.session, "127.0.0.1", tag, self.task.control_port)

    async def held(self):
        return sum((await self.demand()).by_deployment.values())

    async def until_held(self, count):
        async def reached():
            return await self.held() == count

        await eventually(reached)

    async def hold(self, count, *arguments, **fields):
        """Sends `count` more requests, and returns their tasks once the proxy has queued them."""
        before = await self.held()
        requests = [asyncio.create_task(self.ask(*arguments, **fields)) for _ in range(count)]
        await self.until_held(before + count)
        return requests

    async def until_routing_to(self, *replicas, **fields):
        """Waits until a series of requests reaches each of these replicas, and no other."""

        async def reached():
            asked = [await self.ask(text=str(n), **fields) for n in range(12 * len(replicas))]
            return {await answerer(response) for response in asked} == {r.host for r in replicas}

        await eventually(reached)
        for replica in replicas:
            replica.received.clear()

    async def page(self, headers=None):
        return await (await self.session.get(f"{self.control_url}/metrics", headers=headers)).text()

    async def metric(self, name, headers=None, **labels):
        page = await self.page(headers)
        return sum(
            sample.value
            for family in text_string_to_metric_families(page)
            for sample in family.samples
            if sample.name == f"shardlift_proxy_{name}" and labels.items() <= sample.labels.items()
        )

    async def connect(self, sent=b""):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.task.port)
        writer.write(sent)
        return reader, writer


class Rig:
    def __init__(self, folder, stack, session):
        self.folder, self.stack, self.session = folder, stack, session
        self.port = free_port()
        self._hosts = (f"127.0.0.{n}" for n in itertools.count(2))

    def stopped_replica(self, host=None):
        replica = ScriptedReplica(self.port, host or next(self._hosts))
        self.stack.push_async_callback(replica.stop)
        return replica

    async def replica(self, ready=True, **presence):
        replica = self.stopped_replica()
        replica.announce(ready, **presence)
        return await replica.start()

    async def proxy(self, route, keys="", **fields):
        proxy = self._for_route(route, **fields)
        keys = ApiKeys(keys) if isinstance(keys, str) else keys
        await self.stack.enter_async_context(serving(proxy.task, keys))
        return proxy

    async def gateway(self, routes, key_files=None, **fields):
        proxy = Proxy(self, **fields)
        proxy.set_keys(**key_files or {})
        if routes:
            proxy.write_routes(routes)
        await self.stack.enter_async_context(serving(proxy.task, ApiKeys()))
        return proxy

    def process(self, route, environment=None, **fields):
        return self.run(self._for_route(route, **fields), environment)

    def _for_route(self, route, **fields):
        """Returns an activator or a router that has this one route, on the port of its URL."""
        proxy = Proxy(self, is_gateway=False, **fields)
        proxy.route = route.model_copy(update={"port": proxy.task.port})
        proxy.write_routes(Routes(routes=[proxy.route]))
        return proxy

    def run(self, proxy, environment=None):
        proxy.log = proxy.folder / "log"
        proxy.process = self.stack.enter_context(
            running(
                [sys.executable, *PROXY_COMMAND[1:]],
                proxy.log,
                ready_url=f"{proxy.control_url}/health",
                environment={TASK_VARIABLE: proxy.task.model_dump_json(), **(environment or {})},
            )
        )
        return proxy


@contextlib.asynccontextmanager
async def rigged(folder):
    """Yields a Rig. An error in one of the event loop's callbacks fails the test."""
    errors = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    connector = aiohttp.TCPConnector(limit=0)
    async with (
        contextlib.AsyncExitStack() as stack,
        aiohttp.ClientSession(connector=connector, auto_decompress=False) as session,
    ):
        yield Rig(folder, stack, session)
        assert not errors
