import asyncio
import random

import pytest

from shardlift_operator.proxy.buffer_budget import BufferBudget

KIB, MIB = 1 << 10, 1 << 20


def whole(budget, key, size):
    """Reserves space for a complete body. Returns the reservation, or None if it does not fit."""
    reservation = budget.reserve(key)
    return reservation if budget.try_grow(reservation, size, size) else None


def test_small_bodies_fit_where_large_ones_do_not():
    budget = BufferBudget(10, 1600 * KIB, lambda: False)
    assert whole(budget, "", 1540 * KIB)
    assert not whole(budget, "", 40 * KIB)
    assert whole(budget, "", 30 * KIB)


def test_a_key_takes_no_more_bytes_than_it_leaves():
    budget = BufferBudget(100, 1000 * KIB, lambda: True)
    assert [bool(whole(budget, key, 200 * KIB)) for key in "aaab"] == [True, True, False, True]
    assert whole(budget, "a", KIB)


@pytest.mark.parametrize("is_shared", [False, True])
def test_long_unfinished_uploads_do_not_hold_up_a_short_chunked_body(is_shared):
    budget, most = BufferBudget(100, 256 * MIB, lambda: is_shared), 64 * MIB
    for reservation in [budget.reserve("a") for _ in range(8)]:
        all(budget.try_grow(reservation, size * MIB, most) for size in range(2, 62))
    short = budget.reserve("b")
    assert budget.try_grow(short, 100 * KIB, most) and budget.try_grow(short, 900 * KIB, most)
    assert budget.try_grow(short, 60 * MIB, most) == is_shared


def test_spare_bodies_are_dropped_only_if_that_helps_and_from_the_key_that_has_most():
    budget, dropped = BufferBudget(100, 1600 * KIB, lambda: False), []
    for key, size in (("b", 300), ("a", 200), ("a", 250)):
        budget.allow_drop(whole(budget, key, size * KIB), lambda size=size: dropped.append(size))
    assert whole(budget, "a", 800 * KIB)
    assert not whole(budget, "a", 800 * KIB)
    assert not dropped
    assert whole(budget, "b", 100 * KIB)
    assert dropped == [250]


@pytest.mark.parametrize("keys", ["a", "abc"])
@pytest.mark.parametrize("seed", range(6))
async def test_bodies_that_grow_in_any_order_all_finish_within_the_budget(seed, keys):
    total = (2000 if seed % 2 else 4000) * KIB
    chance, budget, reservations = (
        random.Random(seed),
        BufferBudget(100, total, lambda: len(keys) > 1),
        [],
    )

    async def upload():
        reservations.append(reservation := budget.reserve(chance.choice(keys), must_fit=False))
        length = chance.choice([1, 40, 300, 900]) * KIB
        most, size = chance.choice([length, 1000 * KIB]), 0
        while size < length:
            size = min(length, size + 64 * KIB)
            if not budget.try_grow(reservation, size, most):
                await budget.wait_to_grow(reservation, size, most)
            assert sum(each.bytes for each in reservations) <= total
            await asyncio.sleep(chance.random() / 1000)
            if chance.random() < 0.02:  # its client hangs up
                break
        budget.settle(reservation, size)
        await asyncio.sleep(chance.random() / 100)
        budget.settle(reservation, 0)

    async with asyncio.timeout(60):
        await asyncio.gather(*(upload() for _ in range(40)))
    assert whole(budget, "a", 1800 * KIB) and whole(budget, "b", 30 * KIB)


async def test_a_body_that_finishes_lets_a_waiting_one_grow():
    budget = BufferBudget(100, 256 * MIB, lambda: False)
    *uploads, waiter = (budget.reserve("") for _ in range(4))
    assert all(budget.try_grow(reservation, 59 * MIB, 60 * MIB) for reservation in uploads)
    assert not budget.try_grow(waiter, 2 * MIB, 64 * MIB)
    waiting = asyncio.create_task(budget.wait_to_grow(waiter, 2 * MIB, 64 * MIB))
    await asyncio.sleep(0)
    assert budget.try_grow(uploads[0], 60 * MIB, 60 * MIB)
    budget.settle(uploads[0], 60 * MIB)
    await asyncio.wait_for(waiting, 30)


async def test_freed_bytes_go_to_the_body_that_has_waited_and_not_to_newer_ones():
    budget = BufferBudget(100, 1000 * KIB, lambda: False)
    held, large = [whole(budget, "", 100 * KIB) for _ in range(9)], budget.reserve("")
    waiting = asyncio.create_task(budget.wait_to_grow(large, 300 * KIB, 300 * KIB))
    for reservation in held[:3]:
        await asyncio.sleep(0.05)
        assert not whole(budget, "", 50 * KIB)
        budget.settle(reservation, 0)
    await asyncio.wait_for(waiting, 30)
    assert whole(budget, "", 50 * KIB)
