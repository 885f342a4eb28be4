from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from shardlift_operator.controller.plan.pool.placement import Claim, PodReassignment, PoolPod, place

NOW = 1000
PREFERRED = [
    PoolPod("parked", "other", ready_at=1, idle=True, parked=("chat",)),
    PoolPod("free"),
    PoolPod("failed", "other", failed=True),
    PoolPod("idle", "other", ready_at=1, idle=True),
    PoolPod("vacating", vacating=True),
    PoolPod("busy", "other", ready_at=1),
]
BUSY = PREFERRED[-1]


@pytest.mark.parametrize("first", range(len(PREFERRED)))
def test_a_model_takes_the_best_pod_that_there_is(first):
    pods = PREFERRED[first:]
    other = Claim("other", sum(pod.engine is not None for pod in pods))
    [move] = place(pods[::-1], [other, Claim("chat", 1)], NOW).moves
    assert (move.pod, move.engine) == (pods[0].name, "chat")
    assert move.displaced == (None if pods[0].failed else pods[0].engine)


@pytest.mark.parametrize(
    ("pod", "holder", "wanting"),
    [
        (replace(BUSY, idle=True), {"minimum": 1}, {}),
        (replace(BUSY, idle=True, claimable=False), {}, {}),
        (replace(BUSY, idle=True), {}, {"failing": True}),
        (replace(BUSY, idle=True), {}, {"elsewhere": 1}),
        (replace(BUSY, ready_at=None), {}, {}),
        (replace(BUSY, ready_at=NOW - 5, assigned_at=NOW - 6), {}, {}),
        (replace(BUSY, ready_at=NOW - 60, assigned_at=NOW - 200), {}, {}),
        (BUSY, {}, {"stranded": False}),
        (BUSY, {}, {"since": NOW - 1}),
    ],
)
def test_a_pod_is_left_to_its_model(pod, holder, wanting):
    assert not place([pod], [Claim("other", 1, **holder), Claim("chat", 1, **wanting)], NOW).moves


def test_the_last_pod_goes_to_the_model_that_has_none_and_has_waited_longest():
    claims = [Claim("other", 2, since=0), Claim("late", 1, since=NOW), Claim("a", 1, since=NOW - 1)]
    placement = place([BUSY, PoolPod("last")], claims, NOW)
    assert placement.moves == (PodReassignment("last", "a"),)
    assert placement.waiting == ("late", "other")


def test_a_model_that_shrinks_gives_up_its_idle_pod():
    pods = [replace(BUSY, name="idle", idle=True), BUSY]
    assert place(pods, [Claim("other", 1)], NOW).moves == (PodReassignment("idle", None),)


_ENGINES = some.sampled_from("abcd")
_PODS = some.builds(
    PoolPod,
    name=some.uuids().map(str),
    engine=some.none() | _ENGINES,
    ready_at=some.sampled_from([None, 1, NOW]),
    idle=some.booleans(),
    vacating=some.booleans(),
    parked=some.tuples(_ENGINES),
    claimable=some.booleans(),
)
_CLAIMS = some.builds(Claim, _ENGINES, some.integers(0, 3), minimum=some.integers(0, 2))


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(some.lists(_PODS, max_size=6), some.lists(_CLAIMS, unique_by=lambda claim: claim.engine))
def test_no_pod_stays_free_while_a_model_waits_and_none_falls_below_its_minimum(pods, claims):
    placement = place(pods, claims, NOW)
    before = {pod.name: pod.engine for pod in pods}
    after = before | {move.pod: move.engine for move in placement.moves}
    had, has = Counter(before.values()), Counter(after.values())
    for claim in claims:
        assert min(had[claim.engine], claim.minimum, claim.count) <= has[claim.engine]
        assert has[claim.engine] <= claim.count
    for pod in pods:
        assert pod.claimable or after[pod.name] in (None, pod.engine)
        is_free = pod.claimable and not (after[pod.name] or pod.vacating or pod.engine)
        assert not (is_free and placement.waiting)
        if not any(each.is_blocked(NOW) for each in pods):
            assert after[pod.name] or not (pod.claimable and placement.waiting)


BLOCKED = PoolPod("blocked", "chat", assigned_at=NOW - 5, vacating=True)


@pytest.mark.parametrize("pod", PREFERRED, ids=lambda pod: pod.name)
def test_a_blocked_replica_changes_only_to_a_pod_in_which_it_can_start_at_once(pod):
    claims = [Claim("other", int(pod.engine is not None)), Claim("chat", 1)]
    placement = place([BLOCKED, pod], claims, NOW)
    moves = {move.pod: move.engine for move in placement.moves}
    if pod.name in ("vacating", "busy"):
        assert (moves, placement.waiting) == ({}, ("chat",))
    else:
        assert (moves, placement.waiting) == ({"blocked": None, pod.name: "chat"}, ())


def test_a_short_wait_for_the_previous_models_requests_moves_nothing():
    placement = place([BLOCKED, PoolPod("free")], [Claim("chat", 1)], NOW - 1)
    assert (placement.moves, placement.waiting) == ((), ())
