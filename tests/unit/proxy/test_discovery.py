import asyncio
import socket

import pytest

from shardlift_operator.proxy import discovery
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, route, routes, streamer


class Dns(dict):
    """A fake `getaddrinfo`, which maps each name to its addresses or to an error."""

    def __init__(self):
        self.asked = []
        self.resolve = socket.getaddrinfo

    def __call__(self, host, *rest, **options):
        self.asked.append(host)
        if isinstance(hosts := self.get(host, [host]), int):
            raise socket.gaierror(hosts, "scripted")
        options["flags"] = socket.AI_NUMERICHOST
        return [found for name in hosts for found in self.resolve(name, *rest, **options)]


@pytest.fixture
def dns(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", dns := Dns())
    monkeypatch.setattr(discovery, "LOOKUP_SECONDS", 0.02)
    return dns


async def test_replicas_follow_dns_and_outlast_its_failures(rig, dns):
    first, second = [await rig.replica(deployment="team/chat") for _ in range(2)]
    dns["pods"] = [first.host]
    proxy = await rig.proxy(route(hosts=["pods"]))
    await proxy.until_routing_to(first)
    dns["pods"] = [second.host]
    await proxy.until_routing_to(second)
    dns["pods"], asked = socket.EAI_AGAIN, len(dns.asked)
    await eventually(lambda: len(dns.asked) > asked + 2)
    assert await answerer(await proxy.ask()) == second.host
    dns["pods"], asked = socket.EAI_NONAME, len(dns.asked)
    await eventually(lambda: len(dns.asked) > asked + 2)
    await proxy.hold(1)


async def test_an_idle_name_is_looked_up_again_with_the_first_request(rig, dns):
    dns["pods"] = socket.EAI_NONAME
    proxy, replica = (
        await rig.proxy(route(hosts=["pods"])),
        await rig.replica(deployment="team/chat"),
    )
    await eventually(lambda: dns.asked)
    await asyncio.sleep(0.1)
    assert dns.asked == ["pods"]
    dns["pods"] = [replica.host]
    assert await answerer(await asyncio.wait_for(proxy.ask(), 20)) == replica.host


@pytest.mark.parametrize("holds_polls", [True, False])
async def test_a_replica_that_turns_unready_finishes_its_streams_and_gets_no_more(rig, holds_polls):
    leaving, staying = await rig.replica(), await rig.replica(ready=False)
    leaving.holds_polls = staying.holds_polls = holds_polls
    proxy = await rig.proxy(route(leaving, staying))
    await proxy.until_routing_to(leaving)
    rest = leaving.release = asyncio.Event()
    stream = await proxy.ask()
    assert await streamer(stream) == leaving.host
    leaving.release = staying.release
    leaving.announce(ready=False)
    staying.announce()
    await proxy.until_routing_to(staying)
    rest.set()
    assert (await stream.text()).endswith("[DONE]\n\n")


async def test_another_deployments_pod_does_not_count(rig):
    ours, other = await rig.replica(deployment="team/chat"), await rig.replica(deployment="a/chat")
    proxy = await rig.proxy(route(ours, other))
    await proxy.until_routing_to(ours)
    assert other.polls and not other.offers


async def test_a_pools_pod_is_watched_once_and_serves_whichever_model_is_awake(rig, dns):
    pod = await rig.replica(deployment="")
    dns["pool"] = [pod.host]
    gateway = await rig.gateway(routes(*(route(deployment=d, pool_hosts=["pool"]) for d in "ab")))
    requests = {name: (await gateway.hold(1, name))[0] for name in "ab"}
    await eventually(lambda: pod.polls == 2)
    assert not pod.offers
    for name, request in requests.items():
        pod.announce(deployment=f"team/{name}")
        await answerer(await request)
    assert [headers["shardlift-offer"] for _, headers, _ in pod.received] == ["team/a", "team/b"]
    assert pod.polls <= 4


async def test_an_adapter_waits_for_a_replica_that_has_it_and_blocks_nobody(rig):
    plain, adapted = await rig.replica(names=["chat"]), await rig.replica(names=["chat"])
    proxy = await rig.proxy(route(plain, adapted, names=["chat", "pirate"]))
    waiting = await proxy.hold(3, "pirate")
    for name in ("chat", "for the engine to refuse"):
        await answerer(await proxy.ask(name))
    adapted.announce(names=["chat", "pirate"])
    assert {await answerer(await request) for request in waiting} == {adapted.host}


async def test_the_service_is_left_once_a_replica_is_known(rig):
    replica, service = await rig.replica(ready=False), await rig.replica()
    proxy = await rig.proxy(route(replica, service=service.url))
    await proxy.until_routing_to(service)
    assert len(service.peers) == service.offers
    replica.announce()
    await proxy.until_routing_to(replica)
    assert len(replica.peers) == 1


async def test_clients_and_replicas_may_be_on_ipv6(rig):
    proxy = await rig.proxy(route(await rig.stopped_replica("::1").start()), host=None)
    proxy.url = f"http://[::1]:{proxy.task.port}"
    assert await answerer(await proxy.ask()) == "::1"
