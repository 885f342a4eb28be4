"""One model's proxy, while it has no replica."""

import asyncio
import time

import pytest

from sandbox.servers import free_port
from shardlift.container.api_keys import ApiKeys
from shardlift_operator.controller.clients.demand import next_demand
from tests.support.mounted_secrets import sync_secret
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, bearer, refusal, route, routes


@pytest.fixture
def replica(rig):
    return rig.stopped_replica()


@pytest.fixture(params=["by address", "by Service"])
def way(request, replica):
    if request.param == "by address":
        return route(replica)
    return route(service=replica.url, hosts=["127.0.0.200"])


async def test_requests_at_zero_replicas_are_held_and_then_answered(rig, replica, way):
    proxy = await rig.proxy(way)
    requests = await proxy.hold(20)
    assert (await proxy.demand()).by_deployment == {"chat": 20}
    assert await proxy.metric("waiting", backend="chat") == 20
    await replica.start()
    assert [await answerer(await request) for request in requests] == [replica.host] * 20
    assert not await proxy.held()


async def test_a_suspended_model_refuses_and_lets_go_of_what_was_held(rig, replica, way):
    proxy = await rig.proxy(way)
    held = await proxy.hold(2)
    proxy.notify(suspended=["chat"])
    for request in (*held, proxy.ask(), proxy.get("/version")):
        assert await refusal(await request) == (503, "model_suspended")

    async def wakes_again():
        return await refusal(await proxy.get("/version")) == (503, "model_asleep")

    proxy.notify()
    await eventually(wakes_again)
    [request] = await proxy.hold(1)
    await replica.start()
    assert await answerer(await request) == replica.host


async def test_a_suspended_model_that_still_has_a_replica_is_served(rig, replica):
    proxy = await rig.proxy(route(await replica.start(), wake_timeout_seconds=60))
    await proxy.until_routing_to(replica)
    proxy.notify(suspended=["chat"])
    replica.slots = 0
    [request] = await proxy.hold(1)
    replica.slots = 1
    assert await answerer(await request) == replica.host


async def test_steady_traffic_is_no_longer_held_once_a_replica_is_up(rig, replica, way):
    proxy = await rig.proxy(way)
    [first] = await proxy.hold(1)
    await replica.start()
    await answerer(await first)
    poll = asyncio.create_task(proxy.poll((await proxy.poll()).tag))
    for _ in range(20):
        await answerer(await proxy.ask())
    assert not poll.done()
    poll.cancel()


async def test_the_operators_long_poll_returns_with_the_first_request(rig, replica):
    proxy = await rig.proxy(route(replica))
    poll = asyncio.create_task(proxy.poll((await proxy.poll()).tag))
    assert not (await asyncio.wait([poll], timeout=0.05))[0]
    request = asyncio.create_task(proxy.ask())
    assert (await poll).demand.by_deployment == {"chat": 1}
    request.cancel()


async def test_a_proxy_that_does_not_answer_has_no_demand(rig):
    assert (await next_demand(rig.session, "127.0.0.1", None, free_port())).demand is None


async def test_an_activator_keeps_no_connection_so_that_clients_leave_it(rig, replica):
    proxy = await rig.proxy(route(await replica.start()), keeps_connections=False)
    for response in (await proxy.ask(), await proxy.get("/health")):
        assert response.headers["Connection"] == "close"


async def test_listing_models_probing_and_preflights_wake_nothing(rig, way):
    proxy = await rig.proxy(way.model_copy(update={"names": ("chat", "pirate")}))
    poll = asyncio.create_task(proxy.poll((await proxy.poll()).tag))
    models = await (await proxy.get("/v1/models")).json()
    assert [card["id"] for card in models["data"]] == ["chat", "pirate"]
    assert (await proxy.get("/health")).status == 200
    assert (await rig.session.options(f"{proxy.url}/v1/completions")).status == 200
    assert await refusal(await proxy.get("/metrics")) == (503, "model_asleep")
    assert not poll.done()
    poll.cancel()


async def test_an_adapter_that_is_added_later_is_listed_and_waits_for_its_replica(rig):
    replica = rig.stopped_replica()
    replica.announce(True, names=("chat",))
    proxy = await rig.proxy(route(replica))
    await proxy.set_routes(routes(proxy.route.model_copy(update={"names": ("chat", "poet")})))
    models = await (await proxy.get("/v1/models")).json()
    assert [card["id"] for card in models["data"]] == ["chat", "poet"]
    await replica.start()
    await proxy.until_routing_to(replica)
    [request] = await proxy.hold(1, "poet")
    replica.announce(True, names=("chat", "poet"))
    assert await answerer(await request) == replica.host


async def test_a_ready_replica_answers_what_is_not_a_post(rig, replica, way):
    replica.page = "its own"
    await replica.start()
    proxy = await rig.proxy(way)
    await proxy.until_routing_to(replica)
    head = await rig.session.head(f"{proxy.url}/metrics")
    assert (head.headers["Content-Length"], await head.read()) == ("7", b"")
    assert await (await proxy.get("/metrics")).text() == "its own"


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Basic secret", "Bearer sécret"])
async def test_a_request_without_the_key_is_refused_and_wakes_nothing(rig, replica, header):
    proxy, headers = await rig.proxy(route(replica), "secret"), {"Authorization": header}
    for response in (
        await proxy.post(headers=headers),
        await proxy.post("/invocations", headers=headers),
        await proxy.get("/v1/models", headers=headers),
    ):
        assert await refusal(response) == (401, "invalid_api_key")
    assert not await proxy.held()


async def test_the_key_is_passed_on_even_if_its_secret_ends_in_a_newline(rig, replica):
    proxy = await rig.proxy(route(await replica.start()), "secret\n")
    assert (await proxy.post(headers={"Authorization": "bearer secret"})).status == 200
    assert replica.received[0][1]["Authorization"] == "bearer secret"


async def test_the_key_follows_its_secret_while_no_replica_runs(rig, replica, tmp_path):
    proxy = await rig.proxy(route(replica), ApiKeys("old", str(tmp_path / "secret/keys")))
    for text, expected in (("old", [200, 401]), ("new\nold", [200, 200]), ("new", [401, 200])):
        sync_secret(tmp_path / "secret", keys=text)
        answers = [await proxy.get("/v1/models", headers=bearer(key)) for key in ("old", "new")]
        assert [answer.status for answer in answers] == expected


async def test_the_wait_for_a_replica_is_bounded(rig, way):
    proxy = await rig.proxy(way.model_copy(update={"wake_timeout_seconds": 0.2}))
    assert await refusal(await proxy.ask()) == (503, "wake_timeout")
    assert not await proxy.held()


async def test_the_wait_behind_other_requests_is_not(rig, replica):
    proxy = await rig.proxy(route(await replica.start(), wake_timeout_seconds=0.3))
    await eventually(lambda: replica.polls > 1)
    replica.slots = 0
    [request] = await proxy.hold(1)
    await eventually(lambda: replica.offers > 3)
    replica.slots = 1
    assert await answerer(await request) == replica.host


async def test_a_pod_notification_finds_a_replica_that_dns_does_not_name_yet(rig, replica):
    proxy, stale = await rig.proxy(route(replica)), await rig.replica(deployment="team/chat")
    [request] = await proxy.hold(1)
    proxy.notify(at=time.time() - 600, starting={"chat": [stale.host]})
    assert not (await asyncio.wait([request], timeout=0.25))[0]
    started = await rig.replica(deployment="team/chat")
    proxy.notify(at=time.time(), starting={"chat": [started.host]})
    assert await answerer(await request) == started.host
    assert not stale.polls
