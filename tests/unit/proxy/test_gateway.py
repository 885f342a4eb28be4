import asyncio
import json
from collections import Counter

import pytest

from shardlift_operator.contract.proxy import ClientKey, Share
from shardlift_operator.proxy.tiers import Tier, draw
from tests.support.mounted_secrets import sync_secret
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import alias, answerer, bearer, refusal, route, routes, streamer

KEYS = (ClientKey(name="all", file="all"), ClientKey(name="few", file="few", models=["chat"]))
FILES = {"all": "key-all", "few": "key-few", "engine": "key-engine\nkey-older"}


@pytest.fixture
async def chat(rig):
    return await rig.replica()


@pytest.fixture
async def embed(rig):
    return await rig.replica()


@pytest.fixture
async def gateway(rig, chat, embed):
    ways = (
        route(chat, names=["chat", "pirate"], key_file="engine"),
        route(embed, deployment="embed", max_length=512),
    )
    return await rig.gateway(routes(*ways, keys=KEYS), FILES)


async def until_status(gateway, key, status):
    async def reached():
        return (await gateway.get("/v1/models", headers=bearer(key))).status == status

    await eventually(reached)


async def test_requests_go_by_model_with_the_models_key_or_with_none(gateway, chat, embed):
    for name, replica in (("chat", chat), ("pirate", chat), ("embed", embed)):
        assert await answerer(await gateway.ask(name, "key-all")) == replica.host
    assert chat.received[0][1].getall("Authorization") == ["Bearer key-engine"]
    assert "Authorization" not in embed.received[0][1]


async def test_without_keys_the_callers_own_is_passed_on(rig, chat):
    gateway = await rig.gateway(routes(route(chat, key_file="engine")), FILES)
    chat.faults = [401]
    assert (await gateway.ask(key="mine")).status == 401
    await answerer(await gateway.ask(key="mine"))
    assert chat.received[0][1].getall("Authorization") == ["Bearer mine"]


async def test_a_replica_that_lacks_the_gateways_key_so_far_is_tried_again(gateway, chat):
    chat.faults = [401, 401]
    assert await answerer(await gateway.ask(key="key-all")) == chat.host


async def test_a_key_sees_only_its_models(gateway, embed):
    for key, names in (("key-all", ["chat", "embed", "pirate"]), ("key-few", ["chat"])):
        cards = (await (await gateway.get("/v1/models", headers=bearer(key))).json())["data"]
        assert [card["id"] for card in cards] == names
    forbidden, unknown = [await gateway.ask(name, "key-few") for name in ("embed", "other")]
    assert await refusal(forbidden) == (404, "model_not_found")
    assert await forbidden.json() == await unknown.json()
    assert (await unknown.json())["error"]["message"].endswith("one of: chat.")
    cards = [
        await gateway.get(f"/v1/models/{n}", headers=bearer("key-few")) for n in ("chat", "embed")
    ]
    assert [card.status for card in cards] == [200, 404]
    assert not embed.offers


async def test_a_wrong_key_wakes_nothing(rig):
    gateway = await rig.gateway(routes(route(rig.stopped_replica()), keys=KEYS), FILES)
    poll = asyncio.create_task(gateway.poll((await gateway.poll()).tag))
    for key in (None, "wrong", "key-engine"):
        assert await refusal(await gateway.ask(key=key)) == (401, "invalid_api_key")
    assert (await rig.session.options(f"{gateway.url}/v1/completions")).status == 403
    assert not poll.done()
    await gateway.hold(1, key="key-few")
    assert (await poll).demand.by_deployment == {"chat": 1}


async def test_keys_rotate_and_a_missing_file_revokes(gateway):
    gateway.set_keys(**FILES | {"few": "key-new\nkey-few"})
    await until_status(gateway, "key-new", 200)
    await until_status(gateway, "key-few", 200)
    gateway.set_keys(all="\n", engine="key-engine")
    for key in ("key-new", "key-few", "key-all", ""):
        await until_status(gateway, key, 401)
    assert (await gateway.demand()).missing_keys == ("all", "few")


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", "model_missing"),
        (b'{"messages": [{"model": "chat"}]}', "model_missing"),
        (b'{"model": ["chat"]}', "model_missing"),
        (b'{"model": "chat"', "model_missing"),
        (rb'{"model": "chat", "mod\u0065l": "pirate"}', "model_repeated"),
    ],
)
async def test_a_request_must_name_one_model(gateway, body, code):
    assert await refusal(await gateway.post(data=body, headers=bearer("key-few"))) == (400, code)


async def test_only_inference_routes_are_passed_on(gateway, chat):
    for path in ("/v1/load_lora_adapter", "/start_profile", "/sleep", "/v1/completions/"):
        response = await gateway.post(path, b'{"model": "chat"}', headers=bearer("key-all"))
        assert await refusal(response) == (404, "unknown_route")
    assert (await gateway.get("/metrics", headers=bearer("key-all"))).status == 404
    assert not chat.offers


async def test_nobody_is_let_in_before_the_routes_are_known_or_while_they_are_broken(rig, chat):
    gateway = await rig.gateway(None, FILES)
    assert await refusal(await gateway.ask()) == (503, "routes_unknown")
    await gateway.set_routes(routes(route(chat), keys=KEYS))
    sync_secret(gateway.folder / "routes", file="{")
    await asyncio.sleep(0.25)
    assert [(await gateway.ask(key=key)).status for key in (None, "key-few")] == [401, 200]


async def test_models_come_and_go_and_only_a_removed_ones_waiters_notice(rig, chat, embed):
    kept, dropped = rig.stopped_replica(), rig.stopped_replica()
    ways = [route(chat), route(kept, deployment="kept"), route(dropped, deployment="dropped")]
    gateway = await rig.gateway(routes(*ways))
    chat.release.clear()
    stream = await gateway.ask()
    [staying], [leaving] = await gateway.hold(1, "kept"), await gateway.hold(1, "dropped")
    await gateway.set_routes(routes(ways[1], route(embed, deployment="embed")))
    assert await refusal(await leaving) == (404, "model_not_found")
    assert await answerer(await gateway.ask("embed")) == embed.host
    chat.release.set()
    await kept.start()
    assert [await answerer(stream), await answerer(await staying)] == [chat.host, kept.host]


@pytest.mark.parametrize("knows_hosts", [False, True])
async def test_a_model_behind_its_own_proxy_is_woken_by_that_one(rig, knows_hosts):
    replica = rig.stopped_replica()
    activator = await rig.proxy(route(replica), "own")
    gateway = await rig.gateway(routes(route(*[replica] * knows_hosts, service=activator.url)))
    assert await refusal(await gateway.ask(key="wrong")) == (401, "invalid_api_key")
    request = asyncio.create_task(gateway.ask(key="own"))
    await activator.until_held(1)
    assert await gateway.held() == 0
    await replica.start()
    assert await answerer(await request) == replica.host
    if knows_hosts:  # only the activator refuses this key, so the gateway now goes around it

        async def is_direct():
            return (await gateway.ask(key="wrong")).status == 200

        await eventually(is_direct)


def test_shares_go_by_weight_and_those_of_a_worse_tier_to_the_best():
    shares = [Share(deployment=d, weight=w) for d, w in {"a": 6, "b": 2, "c": 2}.items()]
    for tiers, expected in (
        ((Tier.READY, Tier.READY, Tier.READY), {"a": 0.6, "b": 0.2, "c": 0.2}),
        ((Tier.READY, Tier.READY, Tier.ASLEEP), {"a": 0.75, "b": 0.25}),
        ((Tier.FAILING, Tier.ASLEEP, Tier.SUSPENDED), {"b": 1}),
        ((Tier.SUSPENDED, Tier.SUSPENDED, Tier.FAILING), {"c": 1}),
    ):
        drawn = Counter(draw(shares, dict(zip("abc", tiers, strict=True)))[1] for _ in range(5000))
        assert {name: n / 5000 for name, n in drawn.items()} == pytest.approx(expected, abs=0.04)


async def test_an_alias_names_each_backend_as_its_replica_does(rig):
    old, new, off = await rig.replica(), await rig.replica(names=["newer"]), await rig.replica()
    ways = [route(r, deployment=d) for d, r in {"v1": old, "v2": new, "v3": off}.items()]
    gateway = await rig.gateway(routes(*ways, chat=alias(v1=1, v2=1, v3=0, absent=100)))
    await gateway.until_routing_to(old, new)
    await asyncio.gather(*(gateway.ask() for _ in range(40)))
    for replica, name in ((old, "v1"), (new, "newer")):
        assert {json.loads(body)["model"] for *_, body in replica.received} == {name}
    assert not off.offers


async def test_a_sleeping_backend_gives_its_share_away_and_is_woken(rig, chat):
    asleep = await rig.replica(ready=False)
    ways = route(chat, deployment="v1"), route(asleep, deployment="v2")
    gateway = await rig.gateway(routes(*ways, chat=alias(v1=1, v2=9)))
    await gateway.until_routing_to(chat)
    assert (await gateway.demand()).by_deployment == {"v2": 1}
    asleep.announce()
    await gateway.until_held(0)


async def test_waiting_requests_move_to_the_backend_that_can_answer(rig):
    first, second = await rig.replica(ready=False), await rig.replica(ready=False)
    ways = route(first, deployment="v1"), route(second, deployment="v2")
    gateway = await rig.gateway(routes(*ways, chat=alias(v1=10**9, v2=1)))
    requests = await gateway.hold(5)
    gateway.notify(failing=["v1"])

    async def moved():
        return (await gateway.demand()).by_deployment.get("v2") == 5

    await eventually(moved)
    first.announce()
    assert {await answerer(await request) for request in requests} == {first.host}


async def test_a_request_whose_backend_dies_is_sent_to_another_under_its_name(rig, chat, embed):
    ways = route(chat, deployment="v1"), route(embed, deployment="v2")
    gateway = await rig.gateway(routes(*ways, chat=alias(v1=10**9, v2=1)))
    await gateway.until_routing_to(chat)
    chat.answer = lambda request: asyncio.Event().wait()
    request = asyncio.create_task(gateway.ask())
    await eventually(lambda: chat.received)
    await chat.stop()
    assert await streamer(await request) == embed.host
    assert json.loads(embed.received[-1][2])["model"] == "v2"


async def test_an_alias_with_no_backend_that_can_answer_says_so(rig):
    way = route(rig.stopped_replica(), deployment="v1")
    gateway = await rig.gateway(routes(way, chat=alias(v1=1), none=alias(v1=0, absent=1)))
    gateway.notify(suspended=["v1"])
    assert await refusal(await gateway.ask()) == (503, "model_suspended")
    assert await refusal(await gateway.ask("none")) == (503, "no_backend")
    assert await gateway.held() == 0
