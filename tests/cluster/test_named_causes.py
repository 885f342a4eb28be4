"""The status names hung and frozen replicas, and waits for a pool, with real kubelets."""

import contextlib
import signal
import urllib.request

import openai
import psutil
import pytest

from sandbox.waiting import wait_for
from shardlift.contract.admission import OFFER_HEADER
from shardlift.contract.assignments import FIRST_ENGINE_PORT
from tests.support.deployments import answer, client, pods
from tests.support.gateways import engine_pool, live, query
from tests.support.manifests import model_deployment, standin, standin_env

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def frozen(cluster, pod):
    processes = cluster.pod_processes(pod)
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGCONT)


def is_named(kube, name, reason, pod):
    assert pod in kube.wait_condition("sld", name, "Degraded", reason=reason)["message"]
    wait_for(lambda: reason in {each["reason"] for each in kube.events(name)}, "an Event")


def hang_on_a_request(kube, url, name, headers):
    urllib.request.urlopen(urllib.request.Request(f"{url}/standin/hang", b"", headers)).close()
    with contextlib.suppress(openai.APIError):  # only a proxy would send it again
        answer(client(kube, name), name)


def test_a_group_that_hangs_or_freezes_is_named(cluster, kube, standin_source):
    kube.apply(standin(parallelism={"tensor": 2, "nodes": 2}, engine={"executor": "Native"}))
    kube.wait_ready("sld", "chat")
    leader, member = sorted(pods(kube), key=lambda pod: pod["metadata"]["name"])
    hang_on_a_request(kube, f"http://{leader['status']['podIP']}:8000", "chat", {})
    is_named(kube, "chat", "EngineHung", leader["metadata"]["name"])
    kube.wait_condition("sld", "chat", "Ready")
    is_named(kube, "chat", "EngineHung", leader["metadata"]["name"])
    gauge = f'shardlift_hung{{deployment_namespace="{kube.namespace}"}} == 1'
    wait_for(lambda: query(cluster, gauge), "the series of the alert")

    with frozen(cluster, member["metadata"]["name"]):
        is_named(kube, "chat", "PodUnresponsive", member["metadata"]["name"])


def test_a_pooled_model_that_hangs_freezes_or_waits_for_a_stream_is_named(
    cluster, kube, standin_source
):
    in_pool = {"poolRef": {"name": "shared"}, "scaling": {"minReplicas": 0, "idleSeconds": 5}}
    kube.apply(
        engine_pool(parked=0, engine={"env": standin_env(token_seconds=1)}),
        *(model_deployment(name, standin_source, **in_pool) for name in "ab"),
    )
    for name in "ab":
        kube.wait("sld", name, lambda found: found["status"]["phase"] == "Idle")
        kube.patch("sld", name, {"spec": {"scaling": {"idleSeconds": 3600}}})
    [pod] = live(kube, "pool")
    pod_name = pod["metadata"]["name"]

    a = client(kube, "a")
    with a.completions.create(model="a", prompt="a", max_tokens=600, stream=True):
        kube.delete("sld", "a")
        assert answer(client(kube, "b"), "b") == "word"
        kube.wait_condition("sld", "b", "UsingPool", "False", "Overflowed")
    kube.wait_condition("sld", "b", "UsingPool")
    wait_for(lambda: not kube.list("pods", "shardlift.dev/role=engine"), "the ordinary pod to go")

    offer = {OFFER_HEADER: f"{kube.namespace}/b"}
    hang_on_a_request(kube, f"http://{pod['status']['podIP']}:{FIRST_ENGINE_PORT}", "b", offer)
    is_named(kube, "b", "EngineHung", pod_name)
    kube.wait("slp", "shared", lambda pool: "readyAt" in pool["status"]["pods"][0]["awake"])
    kube.wait_condition("sld", "b", "Ready")
    is_named(kube, "b", "EngineHung", pod_name)

    with frozen(cluster, pod_name):
        kube.wait_condition("slp", "shared", "Degraded", reason="PodUnresponsive")
        is_named(kube, "b", "PodUnresponsive", pod_name)
        assert answer(client(kube, "b"), "b") == "word"
