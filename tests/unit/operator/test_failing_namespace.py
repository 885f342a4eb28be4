"""The real operator, with a gateway, a pool and models that are disturbed at random.

The invariant: once a model's requests have waited for longer than they are held, both the model
and the gateway name a cause.
"""

import asyncio
import random

import pytest

from tests.support.pod_faults import FaultyNamespace
from tests.support.simulation import CRASHES
from tests.support.virtual_time import clock, run, until

WAKE_TIMEOUT, GRACE_SECONDS = 20, 15
POOLED, MODELS = "abc", "abcd"
NO_CAUSE = ("Ready", "Starting", "Updating")
"""Reasons that say only that the work goes on."""


def unnamed(team, name):
    """Yields each thing that the statuses get wrong or omit about a model that does not answer."""
    status, gateway = team.status_of(name), team.status_of("llm", "ModelGateway")
    if status.is_true("Available"):
        yield "it is Available"
    if status.is_true("Ready"):
        yield "it is Ready"
    if status.condition("Ready").reason in NO_CAUSE:
        yield "no reason is a cause"
    models = gateway.condition("ModelsReady")
    if models.status != "False" or f"ModelDeployment {name} " not in models.message:
        yield "the gateway does not name it"
    if f"`shardlift status {name}`" in models.message:
        yield "the gateway gives no cause"


async def disturb(team, chance):
    name, pooled = chance.choice(MODELS), chance.choice(POOLED)
    kinds = ["load", "stream", "pod", "pod", "hang", "crash", "pool", "nodes", "operator"]
    match chance.choice(kinds):
        case "load":
            team.load[name] = chance.choice([0, 1, 10])
        case "stream" if pooled in team.awake():
            team.start_stream(pooled, chance.choice([20, 120]))
        case "pod" if pods := team.pods("pool") + team.pods("engine"):
            fault = chance.choice(["frozen", "lost", "crashed", "slow"])
            team.break_pod(chance.choice(pods), fault, seconds=chance.choice([10, 90]))
        case "hang" if pooled in team.awake():
            team.hang_engine(pooled)
        case "crash":
            arguments = chance.choice([[], [f"--chat-template={CRASHES}"]])
            team.edit("ModelDeployment", name, engine={"args": arguments})
        case "pool":
            team.edit("EnginePool", "shared", replicas=chance.choice([1, 2]))
        case "nodes":
            team.new_replicas_are = chance.choice([None, "slow", "unschedulable"])
        case "operator":
            await team.restart_operator()


async def run_with_faults(seed):
    """Runs one random scenario, and returns the reasons that were given for failed requests."""
    chance, waiting_since, reasons = random.Random(seed), {}, set()
    scaling = {"minReplicas": 0, "idleSeconds": 15, "wakeTimeoutSeconds": WAKE_TIMEOUT}
    async with FaultyNamespace().running() as team:
        team.add("EnginePool", "shared")
        for name in MODELS:
            pool = {"name": "shared", "overflow": chance.random() < 0.5}
            options = {"poolRef": pool} if name in POOLED else {}
            team.add("ModelDeployment", name, scaling=scaling, **options)
        await until(lambda: {team.status_of(name).phase for name in MODELS} == {"Idle"}, "sleep")
        team.new_replicas_are = chance.choice(["slow", "unschedulable"])
        team.load.update(MODELS)
        # The first stretch outlasts the wake timeout of `d`, so that every run has a failure.
        for seconds in (40, *chance.choices([5, 20, 45], k=6)):
            for _ in range(seconds):
                await asyncio.sleep(1)
                waiting = (name for name in MODELS if team.load[name] and not team.answers(name))
                waiting_since = {name: waiting_since.get(name, clock()) for name in waiting}
                for name, since in waiting_since.items():
                    if clock() - since > WAKE_TIMEOUT + GRACE_SECONDS:
                        assert not [*unnamed(team, name)], f"{name}: {team.status_of(name)}"
                        reasons.add(team.status_of(name).condition("Ready").reason)
            await disturb(team, chance)
    return reasons


@pytest.mark.parametrize("seed", range(8))
def test_whatever_keeps_a_model_from_answering_it_and_its_gateway_name_a_cause(seed):
    random.seed(seed)  # the operator's own jitter
    assert run(run_with_faults(seed)), "the run had no failure to name"
