"""The proxy's queue: which request goes next, and to which replica."""

import asyncio
import json
from collections import Counter

import pytest

from shardlift_operator.proxy.fair_queue import QueuedRequest
from shardlift_operator.proxy.placement import home_of, place
from shardlift_operator.proxy.replica import OFFERS, ProxyReplica
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, route, streamer

NOW = 100


def texts(replica):
    return [json.loads(body)["messages"][0]["content"] for *_, body in replica.received]


async def fill(proxy, replica):
    """Makes the replica decline a request as full, so that the proxy makes one offer at a time."""
    replica.slots = 0
    return await proxy.hold(1, text="first", key="a")


async def test_a_second_replica_takes_its_share_of_the_queue_once_it_is_ready(rig):
    first, second = await rig.replica(), await rig.replica(ready=False)
    for replica in (first, second):
        replica.slots = 4
        replica.release.clear()
    proxy = await rig.proxy(route(first, second))
    requests = [asyncio.create_task(proxy.ask()) for _ in range(68)]
    await eventually(lambda: first.in_flight == 4)
    await proxy.until_held(64)
    second.announce()
    await eventually(lambda: second.in_flight == 4)
    await proxy.until_held(60)
    second.release.set()
    await proxy.until_held(0)
    first.release.set()
    served = Counter([await answerer(await request) for request in requests])
    assert served == {first.host: 4, second.host: 64}
    assert max(first.most_awaiting_admission, second.most_awaiting_admission) <= OFFERS


async def test_a_full_replica_gets_one_offer_at_a_time_and_the_order_is_kept(rig):
    replica = await rig.replica()
    proxy = await rig.proxy(route(replica))
    await proxy.until_routing_to(replica)
    requests = await fill(proxy, replica)
    replica.most_awaiting_admission, offers = 0, replica.offers
    for n in range(5):
        requests += await proxy.hold(1, text=str(n), key="a")
    await eventually(lambda: replica.offers > offers + 1)
    assert replica.most_awaiting_admission == 1
    replica.slots = 1
    await asyncio.gather(*requests)
    assert texts(replica) == ["first", *"01234"]


async def test_a_key_with_a_long_queue_does_not_keep_another_waiting(rig):
    replica = await rig.replica()
    proxy = await rig.proxy(route(replica))
    await proxy.until_routing_to(replica)
    requests = await fill(proxy, replica)
    requests += await proxy.hold(40, text="batch", key="a")
    requests += await proxy.hold(4, text="person", key="b")
    replica.slots = 100
    replica.release.clear()
    await asyncio.gather(*requests)
    assert texts(replica)[:9].count("person") == 4


async def test_least_loaded_avoids_a_replica_that_is_busy(rig):
    slow, quick = await rig.replica(), await rig.replica()
    proxy = await rig.proxy(route(slow, quick))
    await proxy.until_routing_to(slow, quick)
    slow.release.clear()
    responses = []
    for _ in range(20):
        responses.append(response := await proxy.ask())
        if await streamer(response) == quick.host:
            await response.read()
    assert len(slow.received) == 1


async def test_two_proxies_keep_a_conversation_on_the_same_replica(rig):
    replicas = [await rig.replica() for _ in range(3)]
    proxies = [await rig.proxy(route(*r, prefix_aware=True)) for r in (replicas, replicas[::-1])]
    for proxy in proxies:
        await proxy.until_routing_to(*replicas)
    homes = set()
    for topic in range(24):
        messages, seen = [{"role": "system", "content": "Be brief."}], set()
        for turn, proxy in enumerate(proxies * 2):
            messages.append({"role": "user", "content": f"{topic} {turn}"})
            seen.add(await answerer(await proxy.ask(messages=messages)))
            messages.append({"role": "assistant", "content": "Yes."})
        assert len(seen) == 1
        homes |= seen
    assert len(homes) == 3


async def test_one_busy_conversation_spills_over(rig):
    replicas = [await rig.replica(), await rig.replica()]
    proxy = await rig.proxy(route(*replicas, prefix_aware=True))
    await proxy.until_routing_to(*replicas)
    for replica in replicas:
        replica.release.clear()
    responses = [await proxy.ask() for _ in range(25)]
    assert sorted(Counter([await streamer(r) for r in responses]).values()) == [4, 21]


def replicas_named(names, **state):
    return [ProxyReplica(pool=None, authority=name, **state) for name in names]


def at_home_on(home, replicas):
    affinities = (bytes([n]) for n in range(256))
    return QueuedRequest(
        "", "", affinity=next(a for a in affinities if home_of(a, replicas) is home)
    )


def test_a_new_replica_takes_conversations_evenly_and_moves_no_other():
    replicas, affinities = replicas_named("abcd"), [b"%d" % n for n in range(2000)]
    moves = Counter(
        (before.authority, after.authority)
        for affinity in affinities
        if (before := home_of(affinity, replicas[:3])) is not (after := home_of(affinity, replicas))
    )
    assert moves == pytest.approx({(name, "d"): 2000 / 12 for name in "abc"}, rel=0.2)


def test_a_full_home_is_left_for_a_replica_with_capacity():
    home, other = replicas = replicas_named("ab")
    home.full_at = NOW
    assert place([queued := at_home_on(home, replicas)], replicas, NOW) == (queued, other)


def test_when_all_are_full_a_replica_gets_requests_with_affinity_to_it_first():
    busy, free = replicas = replicas_named("ab", full_at=NOW)
    busy.offers = 1
    queue = [at_home_on(home, replicas) for home in (busy, busy, free)]
    assert place(queue, replicas, NOW) == (queue[2], free)
    assert place(queue[:2], replicas, NOW) == (queue[0], free)


def test_a_burst_waits_for_its_home_to_answer_the_offers_that_it_has():
    home, _ = replicas = replicas_named("ab")
    home.offers = home.in_flight = OFFERS
    assert place([at_home_on(home, replicas)], replicas, NOW) is None
