"""A request that waits is authorized, routed and renamed by one version of the routes."""

import asyncio
import json

from aiohttp import web

from shardlift_operator.contract.proxy import ClientKey, GatewayModel, Routes
from tests.unit.proxy.rig import alias, answerer, bearer, refusal, route, routes


async def busy_engine(rig, *names):
    """Starts a replica that, like vLLM, answers only for its own model names.

    It has no free slot until the test sets `slots` to None.
    """

    async def answer(request):
        model = json.loads(await request.read())["model"]
        return web.Response(text=model, status=200 if model in names else 404)

    replica = await rig.replica(names=names)
    replica.answer, replica.slots = answer, 0
    return replica


async def answers(requests):
    return {(r.status, await r.text()) for r in await asyncio.gather(*requests)}


async def test_a_name_becomes_an_alias_of_another_model(rig):
    old, new = await busy_engine(rig, "chat"), await busy_engine(rig, "v2")
    ways = route(old), route(new, deployment="v2")
    gateway = await rig.gateway(routes(*ways))
    waiting = await gateway.hold(10)
    await gateway.set_routes(routes(*ways, chat=alias(v2=1)))
    new.slots = None
    assert await answers(waiting) == {(200, "v2")}


async def test_an_alias_comes_and_goes_over_an_adapter_of_the_same_backend(rig):
    base = await busy_engine(rig, "base", "support")
    way = route(base, deployment="base", names=["base", "support"])
    plain, covered = routes(way), routes(way, support=alias(base=1))
    gateway = await rig.gateway(plain)
    for served, expected in ((covered, "base"), (plain, "support")):
        base.slots = 0
        waiting = await gateway.hold(5, "support")
        await gateway.set_routes(served)
        await asyncio.sleep(0.3)  # an offer that was made before the change is declined
        base.slots = None
        assert await answers(waiting) == {(200, expected)}


async def test_a_removed_alias_uncovers_an_adapter_elsewhere_or_keeps_its_target(rig):
    base, other = await busy_engine(rig, "base", "support"), await busy_engine(rig, "other")
    ways = route(base, deployment="base", names=["base", "support"]), route(other, deployment="o")
    gateway = await rig.gateway(routes(*ways, support=alias(o=1), best=alias(o=1)))
    uncovered, kept = await gateway.hold(5, "support"), await gateway.hold(5, "best")
    await gateway.set_routes(routes(*ways))
    base.slots = None
    assert await answers(uncovered) == {(200, "support")}
    other.slots = None
    assert await answers(kept) == {(200, "other")}


async def test_a_key_that_loses_its_model_or_is_removed_while_it_waits_is_refused(rig):
    replica = await rig.replica(ready=False)
    a, b, c = (ClientKey(name=name, file=name) for name in "abc")
    gateway = await rig.gateway(routes(route(replica), keys=[a, b, c]), {n: n for n in "abc"})
    [narrowed], [removed], [renamed] = [await gateway.hold(1, key=key) for key in "abc"]
    keys = [ClientKey(name="a", file="a", models=[]), ClientKey(name="new", file="c")]
    await gateway.set_routes(routes(route(replica), keys=keys))
    replica.announce()
    assert await refusal(await narrowed) == (404, "model_not_found")
    assert await refusal(await removed) == (401, "invalid_api_key")
    await answerer(await renamed)
    assert replica.offers == 1


async def test_with_its_last_key_gone_a_gateway_admits_nobody(rig):
    served = routes(route(await rig.replica())).model_copy(update={"requires_key": True})
    gateway = await rig.gateway(served)
    for key in (None, "any"):
        assert await refusal(await gateway.ask(key=key)) == (401, "invalid_api_key")


async def test_a_model_that_has_not_started_says_why_to_those_who_may_use_it(rig):
    keys = [ClientKey(name="a", file="a"), ClientKey(name="b", file="b", models=[])]
    served = Routes(models={"chat": GatewayModel(shares=(), unavailable="It starts.")}, keys=keys)
    gateway = await rig.gateway(served, {"a": "a", "b": "b"})
    assert await refusal(response := await gateway.ask(key="a")) == (503, "no_backend")
    assert (await response.json())["error"]["message"] == "It starts."
    assert await refusal(await gateway.ask(key="b")) == (404, "model_not_found")
    cards = [await gateway.get("/v1/models/chat", headers=bearer(key)) for key in "ab"]
    assert [card.status for card in cards] == [503, 404]
    assert (await (await gateway.get("/v1/models", headers=bearer("a"))).json())["data"] == []
