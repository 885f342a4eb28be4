import pytest

from shardlift_operator.controller.render.objects import name_of
from tests.support.namespace import Namespace
from tests.support.proxy_pods import proxy_routes
from tests.support.virtual_time import in_virtual_time, until


def adapters(*names):
    """Returns a spec's `adapters`. In the simulation, a name that ends in -N has the rank N."""
    return {"adapters": [{"name": name, "source": f"hf://acme/{name}"} for name in names]}


async def serving(team, *names):
    def holds():
        return team.reason_of("chat") == "Ready" and {*team.routes.models} == {"chat", *names}

    await until(holds, f"the adapters {names}", seconds=60)
    pods = (*team.pods("engine"), *team.pods("router"), *team.pods("pool"))
    return team.status_of("chat").revision, sorted(map(name_of, pods))


@pytest.mark.parametrize("where", [{}, {"poolRef": {"name": "shared"}}])
@in_virtual_time
async def test_adapters_come_and_go_under_the_same_pods(where):
    async with Namespace().running() as team:
        team.add("EnginePool", "shared")
        routing = {"policy": "LeastLoaded"}
        team.add("ModelDeployment", "chat", model=adapters("a-8"), routing=routing, **where)
        before = await serving(team, "a-8")
        for names in (("a-8", "b-64"), ("b-64",), (), ("c-16",)):
            team.edit("ModelDeployment", "chat", model=adapters(*names))
            assert await serving(team, *names) == before
            assert proxy_routes(team.api)["chat"].names == ("chat", *names)
        for pod in team.pool_pods.values() if where else ():
            assert [adapter.name for adapter in pod.assignment.task.adapters] == ["c-16"]


@in_virtual_time
async def test_only_a_rank_that_the_engines_have_no_capacity_for_replaces_them():
    async with Namespace().running() as team:
        team.add("ModelDeployment", "chat", model=adapters("a-8"))
        small = await serving(team, "a-8")
        team.edit("ModelDeployment", "chat", model=adapters("a-8", "b-128"))
        large = await serving(team, "a-8", "b-128")
        team.edit("ModelDeployment", "chat", model=adapters("a-8"))
        assert small != large == await serving(team, "a-8")
