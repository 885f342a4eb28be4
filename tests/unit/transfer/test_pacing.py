import math
import random
import statistics

import pytest

from shardlift.artifact.manifest import FileEntry
from shardlift.errors import ShardliftError
from shardlift.transfer.spans import cut_file
from shardlift.transfer.throughput import (
    FIRST_CONNECTIONS,
    MAX_CONNECTIONS,
    MIN_CONNECTIONS,
    Concurrency,
    Pace,
)
from shardlift.transfer.uploads import MAX_PARTS, part_size


def simulate(link, seconds, latency=0.0, saturated=True):
    """The limit at every hundredth of a second, on a link of `link(now, connections)` bytes/s."""
    control, total, limits = Concurrency(0.0), 0.0, []
    for step in range(int(seconds * 100)):
        total += link(step / 100, control.limit) / 100
        control.observe(step / 100, int(total), latency, saturated)
        limits.append(control.limit)
    return limits


@pytest.mark.parametrize("latency", [0.001, 0.05])
@pytest.mark.parametrize("capacity", [1.25e9, 3e9, 10e9])
def test_connections_grow_until_they_fill_the_link_and_little_further(capacity, latency):
    settled = simulate(lambda _, n: min(n * 80e6, capacity), 6, latency)[200:]
    assert 0.85 * capacity <= statistics.median(settled) * 80e6 <= 2 * capacity
    assert max(settled) <= MAX_CONNECTIONS


def test_connections_that_add_nothing_are_taken_back():
    assert statistics.median(simulate(lambda _, n: 2e9, 10)) == MIN_CONNECTIONS


def test_a_link_that_narrows_later_keeps_only_the_connections_that_fill_it():
    limits = simulate(lambda now, n: min(n * 80e6, 5e9 if now < 3 else 0.8e9), 12)
    assert statistics.median(limits[200:300]) >= 54
    assert 10 <= statistics.median(limits[-300:]) <= 14


def test_trying_fewer_connections_costs_little():
    def link(_, connections):
        return min(connections * 80e6, 1.6e9)

    rates = [link(0, limit) for limit in simulate(link, 30)[200:]]
    assert statistics.mean(rates) >= 0.98 * 1.6e9


def test_noise_does_not_leave_a_link_short_of_connections():
    """Each connection adds less than the last, as when a processor is nearly full."""

    def share(connections):
        return 1 - math.exp(-connections / 9)

    def limits(seed):
        draw = random.Random(seed).gauss
        noise = [max(draw(1, 0.3), 0.1) for _ in range(200)]
        return simulate(lambda now, n: 450e6 * share(n) * noise[int(now / 0.08)], 15, 0.01)

    assert statistics.mean(share(limit) for seed in range(30) for limit in limits(seed)) > 0.9


def test_a_link_that_widens_later_is_filled():
    assert simulate(lambda now, n: min(n * 80e6, 0.5e9 if now < 3 else 5e9), 8)[-1] >= 54


def test_nothing_is_learnt_while_no_work_waits():
    assert set(simulate(lambda _, n: n * 80e6, 2, saturated=False)) == {FIRST_CONNECTIONS}


def test_slowdown_answers_cut_the_limit_once_a_second_down_to_a_floor():
    control = Concurrency(0.0)
    for now in (1.0, 1.1, 1.2):
        control.throttle(now)
    assert control.limit == FIRST_CONNECTIONS * 3 // 4
    for now in range(4, 40, 2):
        control.throttle(now)
    assert control.limit == MIN_CONNECTIONS


@pytest.mark.parametrize(
    ("received", "left", "seconds", "straggling"),
    [
        (1.6e6, 14e6, 0.2, True),
        (0, 16e6, 0.2, True),
        (0, 16e6, 0.05, False),  # too early to tell
        (10e6, 6e6, 0.2, False),  # slower, but not by much
        (15.9e6, 0.1e6, 2.0, False),  # nearly done
    ],
)
def test_a_request_is_given_up_only_for_a_clear_gain(received, left, seconds, straggling):
    pace = Pace()
    assert not pace.is_straggling(received, left, seconds)
    for _ in range(8):
        pace.record(0.01, 16_000_000, 0.2)
    assert pace.is_straggling(received, left, seconds) == straggling


@pytest.mark.parametrize("size", [0, 1, 4096, 4097, 1_000_003])
def test_spans_cover_a_file_once_and_carry_their_own_checksums(size):
    checksums = tuple(f"{number:016x}" for number in range(-(-size // 4096)))
    spans = cut_file(FileEntry(path="file", size=size, checksums=checksums), 4096, 5 * 4096)
    assert [0, *(span.end for span in spans)] == [*(span.start for span in spans), size]
    assert sum((span.checksums for span in spans), ()) == checksums
    assert all(span.checksums[0] == f"{span.start // 4096:016x}" for span in spans)


@pytest.mark.parametrize("size", [1, 10_000 << 24, (10_000 << 24) + 1, 5 << 40])
def test_parts_keep_within_the_limits_of_s3(size):
    assert 5 << 20 <= part_size(size) <= 5 << 30
    assert part_size(size) * MAX_PARTS >= size


def test_a_file_that_no_parts_can_hold_is_refused():
    with pytest.raises(ShardliftError, match="more than a store can hold"):
        part_size(60 << 40)
