"""Several deployments behind the same proxy: through changes, with no operator, and its cost."""

import contextlib
from collections import Counter

import pytest

from sandbox import chart
from sandbox.waiting import wait_for
from tests.support.deployments import answer, client, proxy_pods, service_port
from tests.support.gateways import client_of, engine_pool, lives, pod_urls, resource
from tests.support.manifests import model_deployment, standin, standin_env
from tests.support.traffic import Traffic

ROUTERS = "shardlift.dev/role=router"
IN_POOL = {"poolRef": {"name": "shared", "overflow": False}, "scaling": {"minReplicas": 0}}


def routed(name):
    """A deployment that answers with its own name, whichever model it is asked for."""
    model, engine = {"servedName": "chat"}, {"env": standin_env(word=name)}
    return standin(name, model=model, engine=engine, routing={"policy": "LeastLoaded"})


def join(kube, *names):
    kube.apply(*map(routed, names))
    for name in names:
        kube.wait_ready("sld", name)
        kube.wait("service", name, lambda found: "shardlift.dev/proxy" in found["spec"]["selector"])
        assert answer(client(kube, name)) == name


@contextlib.contextmanager
def without_operator(cluster):
    system = cluster.kubectl(chart.OPERATOR_NAMESPACE)
    system.run("scale", f"deployment/{chart.RELEASE}", "--replicas=0")
    try:
        wait_for(lambda: not system.list("pods"), "the operator to stop")
        yield
    finally:
        system.run("scale", f"deployment/{chart.RELEASE}", "--replicas=1")


def test_models_come_and_go_on_the_same_pods_which_need_no_operator(cluster, kube, standin_source):
    join(kube, "staying", "leaving")
    pod_urls(kube, "router")
    routers, freed = lives(kube, ROUTERS), service_port(kube, "leaving")
    with Traffic(kube.url("staying")) as traffic:
        traffic.users = 2
        kube.patch("sld", "leaving", {"spec": {"scaling": {"wakeTimeoutSeconds": 30}}})
        kube.wait_ready("sld", "leaving")
        kube.delete("sld", "leaving")
        chart.restart_operator(cluster)
        join(kube, "late")
        assert service_port(kube, "late") not in (freed, service_port(kube, "staying"))
        assert lives(kube, ROUTERS) == routers
        assert not [each for each in kube.events("staying") if each["type"] == "Warning"]

        with without_operator(cluster):
            for pod in proxy_pods(kube, "staying"):
                kube.delete("pod", pod["metadata"]["name"], wait=False)
                pod_urls(kube, "router")
            wait_for(lambda: not lives(kube, ROUTERS) & routers, "the old routers to end")
            assert [answer(client(kube, name)) for name in ("staying", "late")] == [
                "staying",
                "late",
            ]
            kube.delete("sld", "late")
            traffic.wait_for_more(5)
            traffic.pause()
            kube.delete("sld", "staying")
            kinds = "pods,deployments,configmaps,poddisruptionbudgets"
            wait_for(lambda: not kube.list(kinds, "shardlift.dev/proxy"), "the router to go")


@pytest.mark.slow
def test_fifty_pooled_models_cost_two_proxy_pods_and_two_services_each(
    cluster, kube, standin_source
):
    """The manual's figures are those that this test prints."""
    names = [f"model-{number}" for number in range(50)]
    kube.apply(engine_pool(), resource("ModelGateway", "llm"))
    for start in range(0, len(names), 5):  # each model runs a Job, and the machine is small
        batch = names[start : start + 5]
        kube.apply(*(model_deployment(name, standin_source, **IN_POOL) for name in batch))
        for name in batch:
            kube.wait_ready("sld", name)
    client_of(kube, models=names)
    for name in names:
        assert answer(client(kube, name), name) == "word"

    pods = [pod["metadata"]["name"] for pod in kube.list("pods", "shardlift.dev/proxy")]
    resident = sum(each.memory_info().rss for pod in pods for each in cluster.pod_processes(pod))
    labels = (each["metadata"]["labels"] for each in kube.list("services"))
    services = Counter(each.get("shardlift.dev/deployment") for each in labels)
    print(f"{len(pods)} proxy pods, {resident / 1e6:.0f} MB resident, {services.total()} Services")
    assert len(pods) == 2
    assert 0 < resident < 250e6
    assert services == dict.fromkeys(names, 2) | {None: 2}, "and the gateway's and the pool's"
