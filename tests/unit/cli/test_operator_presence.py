"""What `shardlift status` says of the operator, from the Lease that a real election keeps."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from shardlift_operator.api.settings import LeaseSettings
from shardlift_operator.cli.manifests import operator_presence
from shardlift_operator.cli.manifests.operator_presence import OperatorPresence
from shardlift_operator.controller.clients.kubernetes import ApiError
from shardlift_operator.controller.runtime.election import TERM_SECONDS, Election
from tests.support.fake_api import FakeApi
from tests.support.virtual_time import clock, in_virtual_time

DOWN = "no operator holds the Lease system/shardlift"


async def start_operator(api, namespace="system", watched=()):
    """Returns its election, and the task that renews its Lease."""
    settings = LeaseSettings(namespace=namespace, name="shardlift", sole=True)
    election = Election(api, settings, watched)
    await election.acquire()
    return election, asyncio.create_task(election.keep())


def set_users_clock_ahead(monkeypatch, seconds):
    ahead = SimpleNamespace(time=lambda: time.time() + seconds)
    monkeypatch.setattr(operator_presence, "time", ahead)


def as_tenant(api, *readable):
    async def listed(kind, namespace, **selectors):
        if namespace not in readable:
            raise ApiError(403, "leases.coordination.k8s.io is forbidden")
        return await api.list(kind, namespace, **selectors)

    return SimpleNamespace(list=listed)


async def warning(cluster, operator_namespace=None):
    return await OperatorPresence(cluster, "team", operator_namespace).warning()


@pytest.mark.parametrize("skew", [0, 3600, -3600])
@in_virtual_time
async def test_a_leader_is_recognized_whatever_the_users_clock_says(monkeypatch, skew):
    api = FakeApi(clock)
    await start_operator(api)
    set_users_clock_ahead(monkeypatch, skew)
    assert await warning(api) is None


@in_virtual_time
async def test_an_operator_that_was_stopped_is_missed_at_once():
    api = FakeApi(clock)
    election, renewing = await start_operator(api)
    renewing.cancel()
    await election.release()
    assert DOWN in await warning(api)


@pytest.mark.parametrize("seconds_later", [TERM_SECONDS, 3600, -3600])
@in_virtual_time
async def test_an_operator_that_was_killed_is_missed_after_its_term(monkeypatch, seconds_later):
    api = FakeApi(clock)
    _, renewing = await start_operator(api)
    renewing.cancel()
    set_users_clock_ahead(monkeypatch, seconds_later)
    assert DOWN in await warning(api)


@in_virtual_time
async def test_a_watch_sees_the_operator_go_and_come_back(monkeypatch):
    api = FakeApi(clock)
    _, renewing = await start_operator(api)
    set_users_clock_ahead(monkeypatch, 3600)
    presence = OperatorPresence(api, "team", None)
    assert await presence.warning() is None
    renewing.cancel()
    await asyncio.sleep(TERM_SECONDS)
    assert DOWN in await presence.warning()
    await start_operator(api)
    assert await presence.warning() is None


@in_virtual_time
async def test_only_an_operator_that_watches_the_namespace_counts():
    api = FakeApi(clock)
    await start_operator(api, "others", watched=["team-b", "teams"])
    assert "no operator holds a Lease for namespace team" in await warning(api)
    await start_operator(api, watched=["team-a", "team"])
    assert await warning(api) is None


@pytest.mark.parametrize("readable", [(), ("team",), ("system",)])
@in_virtual_time
async def test_a_tenant_who_cannot_find_the_lease_is_told_that_the_operator_is_unknown(readable):
    api = FakeApi(clock)
    await start_operator(api)
    said = await warning(as_tenant(api, *readable))
    assert said.startswith("unknown, since you may not read its Lease")


@pytest.mark.parametrize(("namespace", "option"), [("team", None), ("system", "system")])
@in_virtual_time
async def test_a_tenant_who_may_read_the_operators_namespace_finds_the_lease(namespace, option):
    api = FakeApi(clock)
    await start_operator(api, namespace)
    assert await warning(as_tenant(api, namespace), option) is None
