"""Deployments that share an activator or a router, under the real operator in virtual time."""

import asyncio
import contextlib
import copy

import pytest

from shardlift_operator.controller.plan.deployment.proxy_sharing import may_share_proxy
from shardlift_operator.controller.plan.pod_notifications import notification_of
from shardlift_operator.controller.render.objects import (
    DEPLOYMENT_LABEL,
    PROXY_LABEL,
    label,
    name_of,
)
from shardlift_operator.controller.render.proxy import routes_in
from shardlift_operator.controller.render.service import destination_of
from shardlift_operator.controller.render.shared_proxy import NEXT_PORT_ANNOTATION, PORTS
from tests.support.fake_api import Fault
from tests.support.namespace import Namespace
from tests.support.proxy_pods import proxy_demand, proxy_routes
from tests.support.virtual_time import in_virtual_time, until
from tests.support.world import World
from tests.unit.operator.test_pool import pooled

ROUTED = {"routing": {"policy": "LeastLoaded"}}


def destination(team, name):
    return destination_of(team.stored("Service", name))


def proxy_objects(team, kind=None):
    found = (each for each in team.api.objects.values() if label(each, PROXY_LABEL))
    return [each for each in found if kind in (None, each["kind"])]


def proxy_pods(team):
    return sorted(map(name_of, proxy_objects(team, "Pod")))


def ports(team):
    return {name: route.port for name, route in proxy_routes(team.api).items()}


def delete(team, name):
    team.api.remove(team.stored("ModelDeployment", name))
    team.api.publish()


async def join(team, *names, **spec):
    for name in names:
        team.add("ModelDeployment", name, **ROUTED | spec)
    for name in names:
        await until(lambda name=name: is_routed(team, name), f"{name} to be behind a proxy")


def is_routed(team, name):
    return team.reason_of(name) == "Ready" and destination(team, name).proxy


@contextlib.asynccontextmanager
async def sharing(*names):
    async with Namespace().running() as team:
        await join(team, *names)
        yield team


@in_virtual_time
async def test_pooled_models_behind_a_gateway_share_two_pods_and_have_two_services_each():
    async with Namespace().running() as team:
        team.add("EnginePool", "shared")
        names = [f"model-{number}" for number in range(6)]
        for number, name in enumerate(names):
            pooled(team, name, rollout={"drainSeconds": 100 + number})
        await until(lambda: len(team.routes.routes) == 6 if team.pods("gateway") else 0, "routes")
        assert len(proxy_pods(team)) == 2
        assert len({destination(team, name).port for name in names}) == 6
        owners = [label(each, DEPLOYMENT_LABEL) for each in team.api.all("Service")]
        assert sorted(filter(None, owners)) == sorted(names * 2)
        assert owners.count(None) == 2, "the gateway's and the pool's"


@pytest.mark.parametrize(
    "spec",
    [
        {"engine": {"apiKeySecretRef": {"name": "own", "key": "key"}}},
        {"pod": {"serviceAccountName": "own"}},
        {"service": {"deregistrationSeconds": 30}},
        {"service": {"type": "LoadBalancer", "deregistrationSeconds": 5}},
    ],
)
@in_virtual_time
async def test_a_deployment_that_needs_other_pods_gets_another_proxy(spec):
    async with sharing("a") as team:
        await join(team, "b", **spec)
        assert destination(team, "a").proxy != destination(team, "b").proxy


@in_virtual_time
async def test_the_pods_stay_while_members_come_change_and_go_and_leave_with_the_last():
    async with sharing("a", "b") as team:
        pods, port = proxy_pods(team), destination(team, "a").port
        await join(team, "c")
        team.edit("ModelDeployment", "b", scaling={"wakeTimeoutSeconds": 7})
        await until(lambda: proxy_routes(team.api)["b"].wake_timeout_seconds == 7, "the edit")
        team.edit("ModelDeployment", "b", routing={"policy": "Service"})
        delete(team, "c")
        await until(lambda: ports(team) == {"a": port}, "the others' routes to go")
        assert (proxy_pods(team), destination(team, "b").proxy) == (pods, None)
        for kind in ("ConfigMap", "Deployment", "PodDisruptionBudget"):
            [item] = proxy_objects(team, kind)
            assert [owner["name"] for owner in item["metadata"]["ownerReferences"]] == ["a"]
        delete(team, "a")
        await until(lambda: not proxy_objects(team), "the proxy to go")


@in_virtual_time
async def test_a_restarted_operator_writes_nothing_and_gives_out_no_freed_port():
    async with sharing("a", "b") as team:
        before = ports(team)
        delete(team, "b")
        await until(lambda: "b" not in ports(team), "the route to go")
        await asyncio.sleep(60)
        writes = len(team.api.requests)
        await team.restart_operator()
        await asyncio.sleep(60)
        assert team.api.requests[writes:] == []
        await join(team, "c")
        assert ports(team)["a"] == before["a"]
        assert ports(team)["c"] not in before.values()


@in_virtual_time
async def test_at_the_end_of_the_range_the_ports_in_use_are_skipped():
    async with sharing("a") as team:
        for next_port, name in ((PORTS[-1], "last"), (None, "first"), (PORTS[-1], "second")):
            [config] = proxy_objects(team, "ConfigMap")
            if next_port:
                config["metadata"]["annotations"][NEXT_PORT_ANNOTATION] = str(next_port)
            await join(team, name)
        found = ports(team)
        assert [found["last"], found["first"], found["second"]] == [PORTS[-1], *PORTS[:2]]


@in_virtual_time
async def test_a_deleted_config_map_comes_back_with_the_same_ports_and_no_service_moves():
    async with sharing("a", "b") as team:
        before, writes = ports(team), len(team.api.requests)
        team.api.remove(*proxy_objects(team, "ConfigMap"))
        await asyncio.sleep(30)
        assert ports(team) == before
        assert "Service" not in {request.kind for request in team.api.requests[writes:]}


@in_virtual_time
async def test_a_service_waits_for_a_pod_with_stale_routes_and_the_status_names_that_pod():
    async with sharing("a") as team:
        pod = team.pods("router")[0]
        team.proxy_reports[name_of(pod)] = proxy_demand(team.api, pod)
        team.add("ModelDeployment", "b", **ROUTED)
        await asyncio.sleep(150)
        assert (destination(team, "b").proxy, bool(destination(team, "a").proxy)) == (None, True)
        assert team.reason_of("b", condition="Degraded") == "RoutesOutdated"
        assert name_of(pod) in team.status_of("b").condition("Degraded").message
        team.proxy_reports.clear()
        await until(lambda: is_routed(team, "b"), "the Service to switch")


@in_virtual_time
async def test_a_closed_port_is_reported_by_its_own_model_alone():
    async with sharing("a", "b") as team:
        pod = team.pods("router")[0]
        demand = proxy_demand(team.api, pod)
        closed = {"ports": {"a": demand.ports["a"]}, "blocked_ports": demand.ports["b"]}
        team.proxy_reports[name_of(pod)] = demand.model_copy(update=closed)
        await until(lambda: team.reason_of("b", condition="Degraded") == "ProxyPortClosed", "b")
        assert not team.status_of("a").is_true("Degraded")


@in_virtual_time
async def test_no_service_is_switched_to_pods_that_the_operator_cannot_reach():
    async with sharing("a") as team:
        team.proxy_reports = dict.fromkeys(proxy_pods(team))
        team.add("ModelDeployment", "b", **ROUTED)
        await asyncio.sleep(200)
        assert (destination(team, "b").proxy, bool(destination(team, "a").proxy)) == (None, True)
        assert team.reason_of("b", condition="Degraded") == "ActivatorUnreachable"


@in_virtual_time
async def test_a_policy_that_names_a_model_gives_it_pods_with_its_label_and_the_usual_port():
    async with sharing("a", "b") as team:
        shared, metadata = destination(team, "a"), {"name": "own", "namespace": "team"}
        team.api.add({"kind": "NetworkPolicy", "metadata": metadata, "spec": selecting("b")})
        await until(lambda: destination(team, "b").proxy != shared.proxy, "b to move")
        own = [p for p in team.pods("router") if label(p, DEPLOYMENT_LABEL) == "b"]
        assert [label(pod, PROXY_LABEL) for pod in own] == [destination(team, "b").proxy] * 2
        assert (destination(team, "b").port, destination(team, "a")) == (8000, shared)


def selecting(deployment):
    return {"podSelector": {"matchLabels": {DEPLOYMENT_LABEL: deployment}}}


def where(operator, *values):
    term = {"key": DEPLOYMENT_LABEL, "operator": operator, "values": values}
    return {"podSelector": {"matchExpressions": [term]}}


USUAL = {"ports": [{"port": 8000, "endPort": 8002}]}


@pytest.mark.parametrize(
    ("policy", "may_share"),
    [
        ({"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]}, True),
        (selecting("chat"), False),
        (selecting("other") | {"ingress": [USUAL]}, True),
        (where("Exists"), False),
        (where("NotIn", "chat"), False),
        (where("In", "other"), True),
        (selecting("other") | {"egress": [{"to": [selecting("chat")]}]}, False),
        (selecting("other") | {"egress": [USUAL]}, False),
        ({"ingress": [USUAL]}, False),
        ({"ingress": [{"ports": [{"port": "proxy"}]}]}, False),
        ({"ingress": [{"ports": [{"port": 8001}, {"port": 8000, "protocol": "UDP"}]}]}, True),
        ({"ingress": [{"ports": [{"port": 8000}, {"port": 22000, "endPort": 31999}]}]}, True),
    ],
)
def test_a_proxy_is_shared_unless_a_policy_would_treat_shared_pods_differently(policy, may_share):
    policies = [{"metadata": {}, "spec": policy}]
    assert may_share_proxy(World().deployment, "router", policies) is may_share


@pytest.mark.parametrize("kind", ["ConfigMap", "Deployment"])
@in_virtual_time
async def test_a_refusal_of_the_proxys_objects_stalls_the_model_that_needs_them(kind):
    async with Namespace().running() as team:
        refusal = Fault(403, "exceeded quota: budget")
        team.fault = lambda r: refusal if r.kind == kind and label(r.body, PROXY_LABEL) else None
        team.add("EnginePool", "shared")
        pooled(team, "a")
        await until(lambda: team.reason_of("a") == "QuotaExceeded", "the cause")
        assert not team.status_of("a").is_true("Available")
        team.fault = lambda request: None
        await until(lambda: is_routed(team, "a"), "the proxy")


@in_virtual_time
async def test_a_suspended_model_keeps_its_route_and_its_refusals_through_a_restart():
    async with sharing("a") as team:
        await join(team, "b", scaling={"minReplicas": 0, "idleSeconds": 1})
        await until(lambda: not team.ordinary("b"), "b to sleep")
        team.edit("ModelDeployment", "b", suspend=True)
        await until(lambda: notification_of(team.pods("router")[0]).suspended == ("b",), "it")
        await asyncio.sleep(60)
        before = copy.deepcopy(proxy_objects(team))
        await team.restart_operator()
        await asyncio.sleep(60)
        assert proxy_objects(team) == before


@in_virtual_time
async def test_a_proxy_that_a_model_leaves_for_a_pool_learns_of_the_pool_before_the_route_goes():
    """The requests that it still holds may find no replica but one in the pool."""
    async with sharing("a", "b") as team:
        team.add("EnginePool", "shared", pod={"labels": {"team": "own"}})
        left, pod = destination(team, "a").proxy, team.pods("router")[0]
        config = team.stored("ConfigMap", left)
        team.proxy_reports[name_of(pod)] = proxy_demand(team.api, pod)
        team.edit("ModelDeployment", "a", poolRef={"name": "shared"})
        await until(lambda: team.awake() and not team.ordinary("a"), "the move")
        assert destination(team, "a").proxy != left
        assert [each.deployment for each in routes_in(config).routes if each.pool_hosts] == ["a"]
        team.proxy_reports.clear()
        await until(lambda: len(routes_in(config).routes) == 1, "the old route to go")
