"""The comparison of whole systems charges a pool in full, and gives each peer its best."""

import pytest

from benchmarks.autoscale import pool
from benchmarks.autoscale.long_tail import MODELS, long_tail
from benchmarks.autoscale.simulation import Outcome
from benchmarks.autoscale.systems import Choice, Comparison, best_within, frontier
from benchmarks.autoscale.trace import Request

COLD, WARM, PARKED = 14, 4, 1.2


@pytest.fixture(autouse=True)
def start_times(monkeypatch):
    """Fixes the start times, so that the tests do not depend on the last measurement."""
    for kind, seconds in (("COLD", COLD), ("WARM", WARM), ("PARKED", PARKED)):
        monkeypatch.setattr(pool, f"{kind}_SECONDS", seconds)


def run_pool(pods, *traffic):
    return pool.SharedPool(list(traffic), pods, target=16, most=4).run(last_second=99)


def test_a_pools_gpus_are_paid_for_while_its_models_sleep():
    assert run_pool(3, []).gpu_seconds == 300


def test_a_parked_model_wakes_in_the_parked_time():
    outcome = run_pool(1, [Request(10.5, 1)])
    assert outcome.p99_wait == pytest.approx(PARKED, abs=0.01)


def test_a_model_that_is_parked_nowhere_starts_warm(monkeypatch):
    monkeypatch.setattr(pool, "_MOST_PARKED", 0)
    outcome = run_pool(1, [Request(10.5, 1)])
    assert (outcome.late_requests, outcome.p99_wait) == (1, pytest.approx(WARM, abs=0.01))


def test_a_full_pool_overflows_to_a_cold_pod_that_is_paid_for_too():
    outcome = run_pool(1, [Request(10, 200)], [Request(20, 1)])
    assert outcome.p99_wait == pytest.approx(COLD, abs=0.2)
    assert outcome.gpu_seconds == pytest.approx(100 + 80, abs=1)


def test_a_peer_gets_every_best_combination_of_its_models_settings():
    busy = [Choice(10, 50, ()), Choice(20, 0, ()), Choice(25, 5, ())]
    rare = [Choice(1, 3, ()), Choice(10, 0, ())]
    assert [c[:2] for c in frontier([busy, rare])] == [(11, 53), (20, 50), (21, 3), (30, 0)]


def test_a_peer_over_the_budget_takes_its_cheapest_setting_that_is_on_time():
    choices = [Choice(100, 900, ()), Choice(101, 9, ()), Choice(150, 0, ())]
    assert best_within(choices, budget=90, allowed=10) == choices[1]
    assert best_within(choices, budget=100, allowed=10) == choices[0]
    assert best_within(choices, budget=200, allowed=10) == choices[2]


def test_no_pool_may_cost_more_than_the_peer_that_it_meets():
    peers = {"keda": Outcome(9, 100, 0), "hpa": Outcome(5, 200, 0)}
    pools = {1: Outcome(8, 50, 0), 2: Outcome(4, 100, 0), 3: Outcome(0, 101, 0)}
    comparison = Comparison(1, 1000, peers, pools)
    assert comparison.best_peer == "hpa"
    assert [comparison.ours_against(peer) for peer in peers] == [pools[2], pools[3]]


def test_a_few_models_get_most_of_the_traffic():
    counts = [len(requests) for requests in long_tail(2)]
    assert len(counts) == MODELS
    assert sum(counts[:3]) > sum(counts[3:])
    assert min(counts) > 0
