"""The running autoscaler gives the policy all that the simulation gives it."""

import asyncio
from types import SimpleNamespace

import pytest

from shardlift_operator.contract.proxy import Demand
from shardlift_operator.controller.plan.autoscale_inputs import Fleet, FleetReplica, Load, Policy
from shardlift_operator.controller.runtime import autoscaler
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.queue import WorkQueue
from tests.support.virtual_time import clock, in_virtual_time, until

MODEL, GATEWAY = Key("ModelDeployment", "team", "chat"), Key("ModelGateway", "team", "llm")
ROUTER = Key("SharedProxy", "team", "router")


@pytest.mark.parametrize("owner", [ROUTER, GATEWAY], ids=["router", "gateway"])
@in_virtual_time
async def test_a_proxys_queue_counts_while_replicas_are_ready(monkeypatch, owner):
    demand = Demand()

    async def next_demand(*_):
        await asyncio.sleep(1)
        return demand, "tag"

    async def read(pods):
        return dict.fromkeys(pods, Load(10, 0, 0, 0, clock()))

    monkeypatch.setattr(autoscaler, "next_demand", next_demand)
    scaler = autoscaler.Autoscaler(SimpleNamespace(read=read), None, WorkQueue(), clock)
    policy, fleet = Policy(1, 20, target_requests=10), Fleet(1, (FleetReplica("a", True, 0),))
    scaler.watch_replicas(MODEL, {"a": "10.0.0.1"})
    scaler.follow(MODEL, autoscaler.ScaledDeployment(policy, fleet))
    scaler.listen(owner, frozenset(["10.0.0.7"]))
    task = asyncio.create_task(scaler.run())
    await asyncio.sleep(200)
    assert scaler.advice(MODEL).decision.replicas == 1

    demand = Demand(by_deployment={"chat": 95})
    await until(lambda: scaler.advice(MODEL).decision.replicas > 1, "more replicas", 3)
    assert scaler.advice(MODEL).decision.replicas == 11
    task.cancel()
