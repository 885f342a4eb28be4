"""A response of the Responses API is only on the replica that made it."""

import json

import pytest
from aiohttp import web

from shardlift.contract.admission import RESPONSE_NOT_FOUND
from shardlift_operator.contract.proxy import ClientKey
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import alias, bearer, refusal, route, routes


async def storing(rig):
    async def answer(request):
        is_new = request.path == "/v1/responses"
        sent = json.loads(await request.read()) if is_new else {}
        needed = sent.get("previous_response_id") if is_new else request.path.split("/")[3]
        if needed and needed not in made:
            return web.json_response({"error": {}}, status=404)
        made.append(f"resp_{replica.host}-{len(made)}")
        return web.json_response({"id": made[-1] if is_new else needed, "host": replica.host})

    replica, made = await rig.replica(), []
    replica.answer = answer
    return replica


async def turn(proxy, previous=None, model="chat", key="a"):
    body = {"model": model, "input": "Hi", "previous_response_id": previous}
    return await proxy.post("/v1/responses", None, json=body, headers=bearer(key))


async def one_from_each(proxy, model="chat"):
    """Creates a response on each of two replicas, and returns their ids by host."""
    found = {}

    async def both():
        made = await (await turn(proxy, model=model)).json()
        found[made["host"]] = made["id"]
        return len(found) == 2

    await eventually(both)
    return found


@pytest.mark.parametrize("role", ["router", "gateway", "alias", "gateway before router"])
async def test_each_proxy_pod_finds_the_replica_to_continue_read_or_cancel(rig, role):
    first, second = await storing(rig), await storing(rig)

    async def start():
        if role == "alias":
            ways = route(first, deployment="v1"), route(second, deployment="v2")
            return await rig.gateway(routes(*ways, chat=alias(v1=1, v2=1)))
        if role == "gateway":
            return await rig.gateway(routes(route(first, second)))
        router = await rig.proxy(route(first, second))
        return router if role == "router" else await rig.gateway(routes(route(service=router.url)))

    pod, other_pod = await start(), await start()
    made, _ = await one_from_each(pod), await one_from_each(other_pod)
    for proxy in (pod, other_pod):
        for host, response in list(made.items()) * 3:
            for answer in (
                await turn(proxy, response),
                await turn(proxy, response),
                await proxy.get(f"/v1/responses/{response}"),
                await proxy.post(f"/v1/responses/{response}/cancel", b""),
            ):
                assert (answer.status, (await answer.json()).get("host")) == (200, host)


async def test_a_response_that_no_replica_has_is_explained_and_wakes_nothing(rig):
    first, second = await storing(rig), await storing(rig)
    gateway = await rig.gateway(routes(route(first, second)))
    made = await one_from_each(gateway)
    await first.stop()
    assert (await turn(gateway, made[first.host])).status == 404
    await second.stop()
    gateway = await rig.gateway(routes(route(first, second)))
    for path in (f"/v1/responses/{made[first.host]}", "/v1/responses/unknown/cancel"):
        response = await (gateway.post(path) if "cancel" in path else gateway.get(path))
        assert await refusal(response) == (404, "response_not_found")
        assert (await response.json())["error"]["message"] == RESPONSE_NOT_FOUND
    assert await gateway.held() == 0


async def test_a_key_reads_no_response_of_a_model_that_it_may_not_use(rig):
    keys = [ClientKey(name="a", file="a"), ClientKey(name="b", file="b", models=["other"])]
    ways = route(await storing(rig)), route(await storing(rig), deployment="other")
    gateway = await rig.gateway(routes(*ways, keys=keys), {"a": "a", "b": "b"})
    path = f"/v1/responses/{(await (await turn(gateway)).json())['id']}"
    assert [(await gateway.get(path, headers=bearer(k))).status for k in "abc"] == [200, 404, 401]
