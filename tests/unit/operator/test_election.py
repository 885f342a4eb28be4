"""Two operators and one Lease, in virtual time."""

import asyncio
import contextlib
import random

import pytest

from shardlift_operator.api.settings import LeaseSettings
from shardlift_operator.controller.clients.kubernetes import ApiError
from shardlift_operator.controller.runtime.cache import key_of
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.controller import Controller
from shardlift_operator.controller.runtime.election import TERM_SECONDS, Election
from shardlift_operator.controller.runtime.evaluation import EvaluationReconciler
from tests.support.fake_api import FakeApi
from tests.support.virtual_time import clock, in_virtual_time, until
from tests.support.world import SETTINGS

LEASE = LeaseSettings(namespace="system", name="shardlift")
SOLE = LEASE.model_copy(update={"sole": True})


class Candidate:
    """An operator's election, with a connection of its own to the API server."""

    def __init__(self, api, settings=LEASE, pod=None):
        self.api = api
        self.before = self.after = lambda: asyncio.sleep(0.01)
        self.election = Election(self, settings)
        if pod:
            self.election.identity = f"{pod}_{id(self)}"
        self.is_leader = self.election.is_leader
        self.terms = []
        self.task = asyncio.create_task(self._run())

    def __getattr__(self, verb):
        async def request(*arguments, **options):
            await self.before()
            answer = await getattr(self.api, verb)(*arguments, **options)
            await self.after()
            return answer

        return request

    async def _run(self):
        while True:
            self.terms.append(await self.election.acquire())
            await self.election.keep()


@contextlib.asynccontextmanager
async def leader_and_standby():
    api = FakeApi(clock)
    pair = [Candidate(api), Candidate(api)]
    await asyncio.sleep(60)
    assert sorted(len(each.terms) for each in pair) == [0, 1]
    yield sorted(pair, key=lambda each: each.is_leader(), reverse=True)


async def refuse():
    raise ApiError(0, "unreachable")


@in_virtual_time
async def test_the_standby_leads_at_once_after_an_orderly_stop():
    async with leader_and_standby() as (leader, standby):
        leader.task.cancel()
        await leader.election.release()
        assert not leader.is_leader()
        assert await until(standby.is_leader, "the standby") < 1
        assert standby.terms == [False]


@in_virtual_time
async def test_the_standby_leads_a_term_after_the_leader_was_killed():
    async with leader_and_standby() as (leader, standby):
        leader.task.cancel()
        assert TERM_SECONDS - 2.5 < await until(standby.is_leader, "the standby") < TERM_SECONDS + 1


@pytest.mark.parametrize("outage", [refuse, lambda: asyncio.sleep(3600)])
@in_virtual_time
async def test_a_leader_that_cannot_renew_stops_well_before_the_standby_starts(outage):
    async with leader_and_standby() as (leader, standby):
        connected, leader.before = leader.before, outage
        await until(lambda: not leader.is_leader(), "the leader to stop")
        assert await until(standby.is_leader, "the standby") > 4

        leader.before = connected
        await asyncio.sleep(60)
        assert (leader.is_leader(), standby.is_leader()) == (False, True)
        standby.task.cancel()
        await until(lambda: len(leader.terms) == 2, "its next term")
        assert leader.terms[1], "it knows that its cache may be behind"


@in_virtual_time
async def test_a_short_outage_ends_no_term():
    async with leader_and_standby() as (leader, standby):
        connected, leader.before = leader.before, refuse
        await asyncio.sleep(6)
        leader.before = connected
        await asyncio.sleep(60)
        assert (len(leader.terms), len(standby.terms), leader.is_leader()) == (1, 0, True)


@pytest.mark.parametrize("seed", range(5))
@in_virtual_time
async def test_two_never_lead_at_once_whatever_is_delayed_lost_or_deleted(seed):
    chance = random.Random(seed)

    async def mishap():
        await asyncio.sleep(chance.choice([0, 0, 0.5, 1.5, 8]))
        if chance.random() < 0.1:
            await refuse()

    async with leader_and_standby() as pair:
        for each in pair:
            each.before = each.after = mishap
        for tick in range(6000):
            await asyncio.sleep(0.2)
            assert not all(each.is_leader() for each in pair)
            if tick % 500 == 0:
                pair[0].api.objects.clear()
        assert all(each.terms for each in pair)


@contextlib.asynccontextmanager
async def sole_leader():
    """Starts one operator, and yields the API server, its pod and its Candidate once it leads."""
    api, metadata = FakeApi(clock), {"name": "first", "namespace": "system"}
    pod = api.add({"kind": "Pod", "metadata": metadata, "status": {"phase": "Running"}})
    leader = Candidate(api, SOLE, "first")
    assert await until(leader.is_leader, "the first operator") < 1
    yield api, pod, leader


@pytest.mark.parametrize("fate", ["restarted", "deleted", "evicted"])
@in_virtual_time
async def test_a_sole_operator_does_not_wait_for_a_predecessor_that_was_killed(fate):
    async with sole_leader() as (api, pod, leader):
        leader.task.cancel()
        if fate == "deleted":
            api.remove(pod)
        elif fate == "evicted":
            pod["status"]["phase"] = "Failed"
        successor = Candidate(api, SOLE, "first" if fate == "restarted" else "second")
        assert await until(successor.is_leader, "the successor") < 1


@in_virtual_time
async def test_a_sole_operator_that_is_scaled_up_by_hand_stays_the_only_writer():
    async with sole_leader() as (api, _, leader):
        second = Candidate(api, SOLE, "second")
        await asyncio.sleep(60)
        assert (len(leader.terms), second.terms) == (1, [])


async def test_a_reconciliation_that_outlives_the_leadership_writes_nothing():
    api, leads = FakeApi(), False
    context = ControllerContext(SETTINGS, api)
    controller = Controller(context, [EvaluationReconciler(context)], lambda: leads)
    item = api.add({"kind": "ModelEvaluation", "metadata": {"name": "a", "namespace": "team"}})
    api.publish()
    context.put(item)
    await controller.handle(key_of(item))
    assert api.requests == []
    leads = True
    await controller.handle(key_of(item))
    assert item["status"]["conditions"][0]["reason"] == "InvalidSpec"
