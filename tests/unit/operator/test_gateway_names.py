"""Which deployment answers for a model name at a gateway, and the status while none can."""

import asyncio

from shardlift_operator.controller.render.objects import name_of
from tests.support.namespace import Namespace
from tests.support.pod_faults import FaultyNamespace
from tests.support.simulation import CRASHES, with_mark
from tests.support.virtual_time import in_virtual_time, until

GATEWAY = ("llm", "ModelGateway")


def backends_of(team, name):
    model = team.routes.models.get(name)
    return [share.deployment for share in model.shares] if model else []


def alias(name, *backends):
    return {"name": name, "backends": [{"name": backend} for backend in backends]}


async def serving(team, deployment, name=None, **spec):
    team.add("ModelDeployment", deployment, model={"servedName": name or deployment}, **spec)
    await until(lambda: team.reason_of(deployment) == "Ready", deployment)
    await asyncio.sleep(2)


async def models_ready(team, reason):
    await until(lambda: team.reason_of(*GATEWAY, "ModelsReady") == reason, reason)
    return team.status_of(*GATEWAY).condition("ModelsReady").message


@in_virtual_time
async def test_the_holder_keeps_a_name_over_a_restart_and_while_an_alias_hides_it():
    async with Namespace().running() as team:
        await serving(team, "older")
        await serving(team, "chat")
        team.edit(
            "ModelDeployment",
            "older",
            model={"adapters": [{"name": "chat", "source": "store://a"}]},
        )
        await until(lambda: team.reason_of(*GATEWAY, "Degraded") == "ModelNameTaken", "the clash")
        assert backends_of(team, "chat") == ["chat"]

        team.edit("ModelGateway", "llm", aliases=[alias("chat", "older")])
        await until(lambda: backends_of(team, "chat") == ["older"], "the alias")
        await asyncio.sleep(2)
        await team.restart_operator()
        team.edit("ModelGateway", "llm", aliases=[])
        await until(lambda: not team.routes.models["chat"].alias, "the alias to go")
        assert backends_of(team, "chat") == ["chat"]

        team.api.remove(team.stored("ModelDeployment", "chat"))
        await until(lambda: backends_of(team, "chat") == ["older"], "the name to pass on")


@in_virtual_time
async def test_a_model_on_its_first_start_is_offered_with_the_reason_and_no_route():
    async with Namespace(aliases=[alias("assistant", "chat")]).running() as team:
        await models_ready(team, "NoModels")
        assert "BackendMissing" in team.routes.models["assistant"].unavailable
        team.add("ModelDeployment", "chat")
        assert "the ModelDeployment chat" in await models_ready(team, "ModelStarting")
        status = team.status_of(*GATEWAY)
        assert (team.routes.routes, status.is_true("Degraded")) == ((), False)
        assert [(model.name, model.backends) for model in status.models] == [
            ("assistant", ["chat"]),
            ("chat", ["chat"]),
        ]
        for model in (*team.routes.models.values(), *status.models):
            assert "starting for the first time" in model.unavailable

        await models_ready(team, "Answering")
        assert not any(model.unavailable for model in team.routes.models.values())


@in_virtual_time
async def test_callers_are_told_why_a_model_is_stalled_and_only_the_status_has_the_details():
    async with Namespace().running() as team:
        team.add("ModelDeployment", "chat", **with_mark(CRASHES))
        await until(lambda: team.status_of("chat").is_true("Stalled"), "the stall")
        stall = team.status_of("chat").condition("Stalled")
        assert "it broke" in await models_ready(team, "ModelUnavailable")
        assert team.reason_of(*GATEWAY, "Degraded") == "ModelUnavailable"
        said = team.routes.models["chat"].unavailable
        assert (stall.reason in said, "it broke" in said) == (True, False)

        await asyncio.sleep(5)
        writes = len(team.api.requests)
        await asyncio.sleep(120)
        assert not [each for each in team.api.requests[writes:] if each.kind == "ConfigMap"]


@in_virtual_time
async def test_a_deployment_that_has_not_started_takes_no_name_from_one_that_serves():
    async with Namespace().running() as team:
        team.add("ModelDeployment", "older", model={"servedName": "chat"}, **with_mark(CRASHES))
        await models_ready(team, "ModelUnavailable")
        await serving(team, "chat")
        assert (backends_of(team, "chat"), team.routes.models["chat"].unavailable) == (
            ["chat"],
            None,
        )

        team.edit("ModelDeployment", "older", **with_mark("mended"))
        await until(lambda: team.reason_of(*GATEWAY, "Degraded") == "ModelNameTaken", "the clash")
        assert backends_of(team, "chat") == ["chat"]


@in_virtual_time
async def test_a_new_name_that_cannot_start_gets_a_reason_while_the_old_one_is_served():
    async with Namespace().running() as team:
        await serving(team, "chat")
        team.edit("ModelDeployment", "chat", model={"servedName": "next"}, **with_mark(CRASHES))
        assert "serving next" in await models_ready(team, "ModelUnavailable")
        assert (backends_of(team, "chat"), backends_of(team, "next")) == (["chat"], [])
        assert "cannot start" in team.routes.models["next"].unavailable


@in_virtual_time
async def test_a_model_that_has_served_is_named_while_it_is_suspended_at_zero():
    async with Namespace().running() as team:
        await serving(team, "chat", scaling={"minReplicas": 0, "idleSeconds": 5})
        await until(lambda: not team.ordinary("chat"), "sleep")
        await models_ready(team, "Answering")
        team.edit("ModelDeployment", "chat", suspend=True)
        assert "spec.suspend is true" in await models_ready(team, "ModelUnavailable")


@in_virtual_time
async def test_a_model_that_has_served_is_named_while_no_replica_is_ready():
    async with Namespace().running() as team:
        await serving(team, "chat")
        pods = list(map(name_of, team.pods("gateway")))
        team.restart_engines()
        assert "chat has no ready replica" in await models_ready(team, "ModelUnavailable")
        await models_ready(team, "Answering")
        assert list(map(name_of, team.pods("gateway"))) == pods


@in_virtual_time
async def test_a_model_that_sleeps_after_a_hang_is_not_called_unavailable():
    async with FaultyNamespace().running() as team:
        team.load["chat"] = 1
        await serving(team, "chat", scaling={"minReplicas": 0, "idleSeconds": 5})
        team.break_pod(team.ordinary("chat")[0], "hung", seconds=10)
        assert "EngineHung" in await models_ready(team, "ModelUnavailable")
        await models_ready(team, "Answering")
        team.load.clear()
        await until(lambda: not team.ordinary("chat"), "sleep")
        await asyncio.sleep(5)
        assert team.reason_of("chat", condition="Degraded") == "EngineHung"
        assert team.reason_of(*GATEWAY, "ModelsReady") == "Answering"
