import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from shardlift_operator.controller.plan.autoscale import AutoscalerState, step
from shardlift_operator.controller.plan.autoscale_inputs import Fleet, FleetReplica, Load, Policy

EPOCH = 1_800_000_000


class World:
    """A fleet that obeys every decision. `requests` are spread over its ready replicas."""

    def __init__(self, replicas=1, start_seconds=20, slots=10, **policy):
        self.policy = Policy(**{"max_replicas": 50, "target_requests": 10} | policy)
        self.start_seconds, self.slots = start_seconds, slots
        self.now, self.memory = EPOCH, AutoscalerState()
        self.created = {f"first-{n}": EPOCH - 1000 for n in range(replicas)}
        self.requests = self.held = self.finished = self.cache = 0
        self.blind, self.error = set(), None
        self.changes = []
        self._names = map(str, itertools.count())

    @property
    def replicas(self):
        return len(self.created)

    def fleet(self):
        ready = [n for n, at in self.created.items() if self.now - at >= self.start_seconds]
        share = self.requests / max(1, len(ready))
        running = min(share, self.slots)
        load = Load(running, share - running, self.cache, self.finished, self.now)
        members = tuple(
            FleetReplica(name, name in ready, at, None if name in self.blind else load)
            for name, at in self.created.items()
        )
        return Fleet(self.replicas, members, self.held, self.start_seconds, self.error)

    def run(self, seconds, **changes):
        vars(self).update(changes)
        for _ in range(seconds):
            self.now += 1
            self.memory, self.decision = step(self.policy, self.memory, self.fleet(), self.now)
            if self.decision.replicas != self.replicas:
                self.changes.append((self.decision.replicas, self.decision.reason))
            for name in self.decision.idlest[: max(0, self.replicas - self.decision.replicas)]:
                del self.created[name]
            while self.replicas < self.decision.replicas:
                self.created[next(self._names)] = self.now
        return self


@pytest.mark.parametrize("start_seconds", [3, 20, 120])
def test_a_burst_is_met_in_one_step_and_never_overshot(start_seconds):
    world = World(start_seconds=start_seconds).run(100, requests=5).run(1, requests=75)
    assert world.changes == [(8, "LoadRose")]
    assert "10 running, 65 waiting" in world.decision.message
    assert world.run(600).changes == [(8, "LoadRose")]


def test_a_second_burst_during_a_start_is_met_too():
    world = World(start_seconds=120).run(10, requests=20).run(60).run(1, requests=80)
    assert world.replicas >= 7
    assert world.run(300).replicas == 8


def test_a_queue_that_builds_while_replicas_start_does_not_order_ever_more():
    world = World(start_seconds=120).run(60, requests=10)
    for _ in range(119):
        world.run(1, requests=world.requests + 1)
    assert world.replicas <= 3  # running + waiting over the target would give 13


def test_a_full_kv_cache_adds_a_replica_however_few_the_requests():
    world = World(2).run(30, requests=12, cache=0.5).run(1, cache=0.98)
    assert world.changes == [(3, "CachePressure")]


def test_replicas_go_only_after_the_delay_and_then_down_to_the_need():
    world = World(5, scale_down_delay_seconds=60).run(400, requests=50)
    assert world.run(59, requests=20).replicas == 5
    assert world.run(400).replicas == 2
    assert [count for count, _ in world.changes] == sorted({n for n, _ in world.changes})[::-1]


def seconds_until_fewer(world, **changes):
    before = world.replicas
    return next(n for n in range(1, 3000) if world.run(1, **changes).replicas < before)


@pytest.mark.parametrize(
    ("delay", "start", "longer_by"), [(60, 20, 10), (60, 100, 50), (10, 100, 10), (0, 100, 0)]
)
def test_a_slow_start_lengthens_the_delay_to_at_most_twice(delay, start, longer_by):
    world = World(5, start, slots=0.1, scale_down_delay_seconds=delay).run(500, requests=1)
    waited = seconds_until_fewer(world, requests=0)
    assert waited == pytest.approx(max(delay + longer_by, 1), abs=1)


def test_no_replica_goes_before_the_requests_that_were_held_can_show_in_its_metrics():
    world = World(start_seconds=10, scale_down_delay_seconds=0).run(30, requests=10)
    assert world.run(9, held=12).replicas == 3
    assert world.run(10, held=0).run(30, requests=22).changes == [(3, "LoadRose")]


@pytest.mark.parametrize("busy_seconds", [30, 400])
@pytest.mark.parametrize("start_seconds", [3, 40])
def test_with_no_delay_replicas_go_within_a_start_time(busy_seconds, start_seconds):
    world = World(3, start_seconds, scale_down_delay_seconds=0)
    world.run(200, requests=1).run(busy_seconds + start_seconds, requests=30)
    assert world.replicas == 3
    assert world.run(start_seconds + 1, requests=1).replicas == 1


def bursty(**policy):
    """Returns a World after five bursts, each of 40 requests for 10 s, five minutes apart."""
    world = World(4, **policy)
    for _ in range(5):
        world.run(290, requests=0).run(10, requests=40)
    return world


def test_bursty_traffic_keeps_its_replicas_through_a_lull_but_not_for_ever():
    world = bursty()
    assert world.run(500, requests=0).replicas == 4
    assert world.run(200).replicas == 1


def test_steady_traffic_that_ends_is_not_taken_for_a_burst():
    assert World(4).run(1500, requests=40).run(200, requests=0).replicas <= 2


def test_idleness_ends_a_lull_whatever_the_delay():
    world = bursty(min_replicas=0, idle_seconds=295, scale_down_delay_seconds=600)
    assert world.run(297, requests=0).changes == [(0, "Idle")]


def test_requests_held_beside_ready_replicas_count_as_the_engines_own_queue_does():
    world = World().run(100, requests=10).run(1, held=65)
    assert world.changes == [(8, "LoadRose")]
    assert "10 running, 0 waiting, 65 held" in world.decision.message


def test_waiting_requests_count_in_full_however_short_they_are():
    world = World()
    for _ in range(200):
        world.run(1, requests=10, finished=world.finished + 10)
    assert world.run(1, held=95).replicas == 11


def test_load_that_wavers_about_a_threshold_does_not_flap():
    world = World(2)
    for _ in range(30):
        world.run(15, requests=19).run(15, requests=21)
    assert world.changes == [(3, "LoadRose")]


def test_unready_then_idle_replicas_are_removed_first():
    def member(name, requests, ready=True):
        return FleetReplica(
            name, ready, 0, None if requests is None else Load(requests, 0, 0, 0, 1)
        )

    members = (
        member("unknown", None),
        member("busy", 9),
        member("idle", 0),
        member("new", 5, False),
    )
    _, decision = step(Policy(), AutoscalerState(), Fleet(4, members), 2)
    assert decision.idlest == ("new", "idle", "busy", "unknown")


def test_an_operator_restart_causes_no_scale_down():
    world = World(6, min_replicas=0).run(290, memory=AutoscalerState(), requests=0)
    assert world.changes == []


def test_missing_metrics_hold_the_count_and_say_so_until_they_return():
    world = World(3, min_replicas=0).run(10, requests=25)
    world.run(900, requests=0, blind={"first-1"})
    assert world.changes == []
    assert "first-1 is missing, stale or NaN" in world.decision.problem.message
    assert world.run(1, blind=set()).decision.problem is None
    assert world.replicas == 3


def test_the_sources_own_error_is_passed_on_after_more_than_a_blip():
    world = World().run(2, blind={"first-0"}, error="Prometheus cannot be reached.")
    assert world.decision.problem is None
    assert world.run(5).decision.problem.message.startswith("Prometheus cannot be reached.")


def test_a_new_replica_has_time_to_be_scraped_before_it_is_a_problem():
    world = World().run(60, blind={"first-0"})
    assert world.decision.problem is None
    assert world.run(60).decision.problem.reason == "MetricsUnavailable"


def test_the_replicas_that_can_be_seen_may_still_call_for_more():
    assert World(2).run(1, requests=80, blind={"first-0"}).replicas == 4


def test_a_dead_pods_sample_does_not_count_for_a_new_pod_of_the_same_name():
    member = FleetReplica("group-0", True, created_at=100, load=Load(90, 0, 0, 0, sampled_at=99))
    assert step(Policy(1, 9), AutoscalerState(), Fleet(1, (member,)), 110)[1].replicas == 1


def test_a_held_request_wakes_and_a_slow_start_is_not_idleness():
    world = World(0, start_seconds=180, min_replicas=0, idle_seconds=30).run(100)
    world.run(1, held=1).run(179 + 30, held=0)
    assert world.changes == [(1, "Woken")]
    assert world.run(3).changes == [(1, "Woken"), (0, "Idle")]


def test_requests_between_two_scrapes_are_not_idleness():
    world = World(min_replicas=0, idle_seconds=30)
    for _ in range(10):
        world.run(25, finished=world.finished + 1)
    assert world.changes == []


def test_time_is_idle_only_as_far_as_a_scrape_has_shown():
    fleet, memory = (
        Fleet(1, (FleetReplica("a", True, 0, Load(0, 0, 0, 0, 100)),)),
        AutoscalerState(),
    )
    for now in range(100, 160):
        memory, decision = step(Policy(min_replicas=0, idle_seconds=5), memory, fleet, now)
    assert decision.replicas == 1


def test_the_bounds_hold_at_once_even_without_metrics():
    world = World(5, min_replicas=2, max_replicas=3).run(1, blind={"first-0"})
    assert world.changes == [(3, "OutOfBounds")]
    assert World(max_replicas=3).run(2, requests=90).decision.reason == "AtMaximum"


_CHANGES = some.fixed_dictionaries(
    {"seconds": some.integers(1, 15)},
    optional={
        "requests": some.integers(0, 300),
        "held": some.integers(0, 30),
        "finished": some.integers(0, 3),
        "blind": some.sets(some.sampled_from(["first-0", "first-1", "0", "1"])),
        "memory": some.just(AutoscalerState()),
    },
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    least=some.integers(0, 3),
    span=some.integers(1, 8),
    first=some.integers(0, 12),
    delay=some.integers(0, 5),
    history=some.lists(_CHANGES, min_size=1, max_size=10),
)
def test_the_policys_bounds_hold_in_any_history(least, span, first, delay, history):
    most, busiest = least + span, 0
    waits = {"scale_down_delay_seconds": delay, "idle_seconds": delay}
    world = World(first, 3, min_replicas=least, max_replicas=most, **waits)
    for change in history:
        vars(world).update(change)
        busiest = max(busiest, world.requests + world.held)
        for _ in range(change["seconds"]):
            before = world.replicas
            blind = any(m.ready and m.load is None for m in world.fleet().members)
            after = world.run(1).replicas
            assert least <= after <= most
            assert after <= max(before, least, -(-busiest // 10))
            if blind or world.held:
                assert after >= min(before, most)
            if world.held or (world.requests and before):
                assert after > 0


def never_ready(replicas, seconds, failing=False, held=0, start_seconds=None, **policy):
    """Returns the replica count after `seconds`, for a fleet in which no replica gets ready."""
    rules, memory = Policy(**{"min_replicas": 0, "max_replicas": 4} | policy), AutoscalerState()
    for now in range(EPOCH, EPOCH + seconds, 5):
        members = tuple(FleetReplica(str(n), False, EPOCH) for n in range(replicas))
        fleet = Fleet(replicas, members, held, start_seconds, failing=failing)
        memory, decision = step(rules, memory, fleet, now)
        replicas = decision.replicas
    return replicas


@pytest.mark.parametrize("least", [0, 1, 2])
@pytest.mark.parametrize(("failing", "allowed"), [(False, 1800), (True, 300)])
def test_replicas_that_never_get_ready_go_as_idle_ones_do(least, failing, allowed):
    assert never_ready(4, allowed, failing, min_replicas=least) == 4
    assert never_ready(4, allowed + 310, failing, min_replicas=least) == least


def test_replicas_that_are_not_ready_stay_while_a_request_waits_for_them():
    assert never_ready(4, 7200, failing=True, held=1) == 4


def test_a_model_that_is_known_to_start_slowly_gets_more_time():
    assert never_ready(4, 7000, start_seconds=2400) == 4
    assert never_ready(4, 7600, start_seconds=2400) == 0


def test_a_replica_that_restarts_after_a_long_life_gets_a_whole_start_time():
    world = World(min_replicas=0, idle_seconds=30).run(2000, requests=1)
    world.created["first-0"] = world.now
    assert world.run(1500, requests=0, start_seconds=1600).changes == []
