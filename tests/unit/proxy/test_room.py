import asyncio
import random

import pytest

from shardlift_operator.proxy.room import Room

KIB = 1 << 10


def whole(room, key, size):
    """The claim of a body that has come in full, or None if there is no room for it."""
    claim = room.enter(key)
    return claim if room.try_grow(claim, size, size) else None


def test_small_bodies_fit_where_large_ones_do_not():
    room = Room(10, 1600 * KIB, lambda: False)
    assert whole(room, "", 1490 * KIB)
    assert not whole(room, "", 40 * KIB)
    assert whole(room, "", 30 * KIB)


def test_a_key_takes_no_more_bytes_than_it_leaves():
    room = Room(100, 1000, lambda: True)
    assert [bool(whole(room, key, 200)) for key in "aaab"] == [True, True, False, True]


def test_spare_bodies_are_dropped_only_if_that_helps_and_from_the_key_that_has_most():
    room, dropped = Room(100, 1600 * KIB, lambda: False), []
    for key, size in (("b", 300), ("a", 200), ("a", 250)):
        room.offer_up(whole(room, key, size * KIB), lambda size=size: dropped.append(size))
    assert whole(room, "a", 800 * KIB)
    assert not whole(room, "a", 800 * KIB)
    assert not dropped
    assert whole(room, "b", 100 * KIB)
    assert dropped == [250]


@pytest.mark.parametrize("keys", ["a", "abc"])
@pytest.mark.parametrize("seed", range(5))
async def test_bodies_that_grow_in_any_order_all_finish_within_the_room(seed, keys):
    chance, room, claims = random.Random(seed), Room(100, 2000 * KIB, lambda: len(keys) > 1), []

    async def upload():
        claims.append(claim := room.enter(chance.choice(keys), must_fit=False))
        length = chance.choice([1, 40, 300, 900]) * KIB
        most, size = chance.choice([length, 1000 * KIB]), 0
        while size < length:
            size = min(length, size + 64 * KIB)
            if not room.try_grow(claim, size, most):
                await room.wait_to_grow(claim, size, most)
            assert sum(each.bytes for each in claims) <= 2000 * KIB
            await asyncio.sleep(chance.random() / 1000)
            if chance.random() < 0.02:  # its client hangs up
                break
        room.settle(claim, size)
        await asyncio.sleep(chance.random() / 100)
        room.settle(claim, 0)

    async with asyncio.timeout(60):
        await asyncio.gather(*(upload() for _ in range(40)))
    assert whole(room, "a", 1800 * KIB) and whole(room, "b", 30 * KIB)
