"""Who reaches the pods of a replica that spans nodes, under each kind of namespace's policies."""

import itertools

import pytest

from shardlift_operator.controller.render.objects import name_of
from shardlift_operator.controller.runtime.context import ControllerContext
from tests.support.driver import feed
from tests.support.fake_api import FakeApi
from tests.support.network_policies import Peer, admits
from tests.support.world import KEY, SETTINGS, TWO_NODES, World

SERVING_PORTS, PRIVATE_PORTS = (8000, 8001, 8002), (8003, 6379, 6381, 10002, 29501)
CALLERS = [
    Peer("team", {"app": "shop"}),
    Peer("team", {"shardlift.dev/deployment": "chat", "shardlift.dev/role": "router"}),
    Peer("team", {"shardlift.dev/gateway": "llm", "shardlift.dev/role": "gateway"}),
    Peer("team", {"shardlift.dev/deployment": "other", "shardlift.dev/group": "other-0"}),
    Peer("strangers", {"shardlift.dev/deployment": "chat", "shardlift.dev/group": "forged"}),
    Peer("monitoring", {"app": "prometheus"}),
    Peer("shardlift-system", {"app.kubernetes.io/name": "shardlift"}),
]
DENY_ALL = {"podSelector": {}, "policyTypes": ["Ingress"]}
FROM_SHOP = [
    {"from": [{"podSelector": {"matchLabels": {"app": "shop"}}}], "ports": [{"port": 8000}]}
]


def selecting(**labels):
    return DENY_ALL | {"podSelector": {"matchLabels": labels}}


def where(key, operator, *values):
    requirement = {"key": key, "operator": operator, "values": list(values)}
    return DENY_ALL | {"podSelector": {"matchExpressions": [requirement]}}


NAMESPACES = {
    "no policies": [],
    "deny all": [DENY_ALL],
    "deny all, with no types": [{"podSelector": {}}],
    "deny all but one client": [DENY_ALL, DENY_ALL | {"ingress": FROM_SHOP}],
    "only egress": [{"podSelector": {}, "policyTypes": ["Egress"]}],
    "other pods": [selecting(app="database")],
    "a label of the spec": [selecting(tier="private") | {"ingress": FROM_SHOP}],
    "all but public pods": [where("tier", "NotIn", "public")],
    "all but private pods": [where("tier", "NotIn", "private")],
    "leaders": [where("apps.kubernetes.io/pod-index", "In", "0")],
    "followers": [where("apps.kubernetes.io/pod-index", "NotIn", "0")],
}


def policy(spec, name="own", namespace="team"):
    metadata = {"name": name, "namespace": namespace}
    return {"kind": "NetworkPolicy", "metadata": metadata, "spec": spec}


def two_groups():
    return World(**TWO_NODES, pod={"labels": {"tier": "private"}}, scaling={"minReplicas": 2})


def group_pods(world):
    """Returns the group's pods as Peers, with the labels that a StatefulSet adds."""
    found = [
        Peer(
            "team",
            pod["metadata"]["labels"]
            | {
                "statefulset.kubernetes.io/pod-name": name_of(pod),
                "apps.kubernetes.io/pod-index": name_of(pod).rpartition("-")[2],
            },
        )
        for group in world.all("StatefulSet")
        for pod in world.pods_of(group)
    ]
    assert found
    return found


def assert_only_the_group_gains_access(world, own):
    everything, pods = world.all("NetworkPolicy"), group_pods(world)
    for caller, pod in itertools.product(CALLERS, pods):
        for port in SERVING_PORTS:
            expected = admits(own, caller, pod, port)
            assert admits(everything, caller, pod, port) == expected, (caller, pod, port)
        assert not any(admits(everything, caller, pod, port) for port in PRIVATE_PORTS)
    for source, pod, port in itertools.product(pods, pods, PRIVATE_PORTS):
        assert admits(everything, source, pod, port)


@pytest.mark.parametrize("case", NAMESPACES)
def test_serving_ports_are_as_open_as_the_namespace_has_them_and_the_rest_are_closed(case):
    world = two_groups()
    own = [world.api.add(policy(spec, f"own-{n}")) for n, spec in enumerate(NAMESPACES[case])]
    assert_only_the_group_gains_access(world.settle(), own)


def test_policies_that_come_and_go_are_followed_and_restart_nothing():
    world = two_groups().settle()
    pods = list(map(name_of, world.all("Pod")))
    for specs in NAMESPACES.values():
        own = [world.api.add(policy(spec, f"own-{n}")) for n, spec in enumerate(specs)]
        assert_only_the_group_gains_access(world.reconcile(), own)
        for each in own:
            world.remove(each)
        assert_only_the_group_gains_access(world.reconcile(), [])
    assert list(map(name_of, world.all("Pod"))) == pods


def test_nothing_is_opened_even_for_a_moment_in_a_namespace_that_denies_all():
    world = two_groups()
    world.api.add(policy(DENY_ALL))
    pods = group_pods(world.settle())
    written = [each.body for each in world.api.requests if each.kind == "NetworkPolicy"]
    assert written
    assert not any(admits(written, caller, pods[0], 8000) for caller in CALLERS)


def test_a_policy_of_another_namespace_closes_nothing():
    world = two_groups()
    world.api.add(policy(DENY_ALL, namespace="strangers"))
    assert_only_the_group_gains_access(world.settle(), [])


async def test_a_change_of_a_policy_queues_the_namespaces_deployments():
    api = FakeApi()
    context = ControllerContext(SETTINGS, api)
    api.watchers.append(feed(context))
    for namespace in (KEY.namespace, "strangers"):
        api.add({"kind": KEY.kind, "metadata": {"name": KEY.name, "namespace": namespace}})
    api.publish()
    with context.queueing():
        context.queue.clear()
        api.add(policy(DENY_ALL))
        api.publish()
        assert len(context.queue) == 1
