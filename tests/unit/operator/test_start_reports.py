"""A replica's report on its start, which can trail its pod's readiness."""

import pytest

from tests.support.world import World

SOON = 2


@pytest.mark.parametrize("has_reported", [False, True], ids=["no report", "still starting"])
def test_a_ready_replica_is_polled_until_it_reports_its_start(has_reported):
    world = World().settle()
    pod = world.one("Pod", "engine")
    if has_reported:
        world.report(pod)
    assert (world.status.ready_replicas, world.status.last_start) == (1, None)
    assert world.requeue <= SOON

    world.report(pod, engine_started_at=world.now, ready_at=world.now)
    assert world.status.last_start.pod == pod["metadata"]["name"]
    assert world.requeue > SOON


def test_a_replica_that_never_reports_is_not_polled_for_ever():
    world = World().settle()
    world.now += 61
    assert world.reconcile().requeue > SOON
