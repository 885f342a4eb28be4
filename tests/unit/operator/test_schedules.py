from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from shardlift_operator.api.cron import next_firing
from shardlift_operator.api.deployment_status import Start
from shardlift_operator.api.scaling import Scaling
from shardlift_operator.controller.plan.deployment.replica_count import scaling_policy
from shardlift_operator.controller.render.objects import to_timestamp
from tests.support.schedules import ACCEPTED, REFUSED, window
from tests.support.world import World

LEAD = 180  # for the 60 s that a start is taken to last until one is measured


def berlin(time):
    return datetime.fromisoformat(time).replace(tzinfo=ZoneInfo("Europe/Berlin")).timestamp()


MONDAY_MORNING = berlin("2027-01-18 08:00")


def office(*windows, **scaling):
    world = World(scaling={"schedules": list(windows or [window()])} | scaling)
    world.now = MONDAY_MORNING - 3600
    return world.settle()


def count_at(world, time):
    world.now = time
    return world.reconcile().run_pods().status.desired_replicas


def measure_start(world, seconds):
    start = Start(pod="p", time=to_timestamp(world.now), total_seconds=seconds, phases={})
    world.resource["status"]["lastStart"] = start.to_json()


def test_replicas_start_ahead_of_a_window_and_go_when_it_closes():
    world = office()
    assert world.status.schedule.next_window_time == "2027-01-18T07:00:00Z"
    assert count_at(world, MONDAY_MORNING - LEAD - 7) == 1
    assert world.requeue == 7
    assert count_at(world, MONDAY_MORNING - LEAD) == 3
    assert world.status.last_scaling.reason == "WindowOpens"
    assert count_at(world, berlin("2027-01-18 17:59:55")) == 3
    assert world.requeue == 5
    assert count_at(world, berlin("2027-01-18 18:00")) == 1
    assert world.status.last_scaling.reason == "WindowClosed"


@pytest.mark.parametrize(
    ("time", "count"),
    [
        ("2027-01-23 12:00", 1),  # a Saturday
        ("2027-03-29 07:56", 1),  # the first Monday of summer time
        ("2027-03-29 07:58", 3),
        ("2027-03-29 18:00", 1),
    ],
)
def test_a_window_follows_the_calendar_and_clock_of_its_zone(time, count):
    assert count_at(office(), berlin(time)) == count


def test_a_slow_model_starts_earlier_and_a_quick_replica_does_not_undo_that():
    world = office()
    measure_start(world, 600)
    assert count_at(world, MONDAY_MORNING - 1261) == 1
    assert count_at(world, MONDAY_MORNING - 1260) == 3
    measure_start(world, 10)
    assert count_at(world, MONDAY_MORNING - 1200) == 3
    count_at(world, berlin("2027-01-18 19:00"))
    assert world.status.schedule.lead_seconds == 80


def test_the_highest_of_overlapping_windows_holds_and_one_may_span_midnight():
    world = office(window(), window("0 17 * * *", minutes=9 * 60, replicas=2))
    times = ["2027-01-18 17:30", "2027-01-18 18:30", "2027-01-19 01:59", "2027-01-19 02:00"]
    assert [count_at(world, berlin(time)) for time in times] == [3, 2, 2, 1]


def test_windows_that_follow_each_other_leave_no_gap():
    world = office(window("0 8-9 * * *", minutes=60))
    assert {count_at(world, MONDAY_MORNING + 3600 + step) for step in (-1, 0, 1)} == {3}


def test_a_window_wakes_a_model_and_is_the_floor_of_its_autoscaler():
    world = office(minReplicas=0, maxReplicas=8)
    world.advise(0)
    assert count_at(world, MONDAY_MORNING) == 3
    policy = scaling_policy(world.deployment, world.status)
    assert (policy.min_replicas, policy.max_replicas) == (3, 8)
    world.advise(0)
    assert world.status.desired_replicas == 3
    assert count_at(world, berlin("2027-01-18 18:00")) == 3  # until the load allows fewer
    world.advise(0)
    assert world.status.desired_replicas == 0


def test_removing_a_schedule_ends_its_window_and_replaces_no_pod():
    world = office()
    count_at(world, MONDAY_MORNING)
    revision = world.status.revision
    status = world.change(scaling={"schedules": []}).status
    assert (status.desired_replicas, status.schedule, status.revision) == (1, None, revision)


def test_a_time_that_occurs_twice_fires_once_and_never_in_the_past():
    second_time = datetime.fromisoformat("2027-10-31T02:10+01:00").timestamp()
    fires = next_firing("30 2 * * *", second_time, ZoneInfo("Europe/Berlin"))
    assert fires == berlin("2027-11-01 02:30")


def test_schedules_are_taken_as_people_write_them():
    assert office(*ACCEPTED).reason == "Ready"


@pytest.mark.parametrize(("scaling", "words"), REFUSED)
def test_a_wrong_schedule_is_explained(scaling, words):
    with pytest.raises(ValueError, match="Scaling") as refused:
        Scaling.model_validate(scaling)
    assert words in str(refused.value)


@pytest.mark.parametrize("cron", ["0 8 30 2 *", "0 8 * * FRI-MON", "0 8 * * MOM"])
def test_a_mistake_that_the_api_server_cannot_see_is_reported_and_replicas_serve_on(cron):
    world = office(minReplicas=2).change(scaling={"schedules": [window(cron)]})
    assert world.reason == "InvalidSpec"
    assert "scaling.schedules.0.cron" in world.status.condition("Stalled").message
    assert world.one("Deployment", "engine")["spec"]["replicas"] == 2
