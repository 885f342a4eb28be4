"""A ModelGateway in front of the stand-in engine."""

import contextlib
import os
import signal
import time

import openai
import pytest

from sandbox.chart import OPERATOR_NAMESPACE
from sandbox.servers import free_port, running
from sandbox.waiting import wait_for
from tests.support import fleet
from tests.support.checkpoints import tiny_lora
from tests.support.deployments import answer, secret
from tests.support.examples import example
from tests.support.gateways import (
    assert_dashboard_has_data,
    client_of,
    key_of,
    live,
    lives,
    pod_urls,
    query,
    resource,
)
from tests.support.manifests import standin, standin_env
from tests.support.mounted_secrets import sync_now
from tests.support.tiny_artifact import write_tiny_artifact
from tests.support.traffic import Traffic

OWN_KEY = {"apiKeySecretRef": {"name": "own", "key": "key"}}
GATEWAYS = "shardlift.dev/role=gateway"


def split(old, new):
    backends = [{"name": "chat", "weight": old}, {"name": "next", "weight": new}]
    return {"aliases": [{"name": "assistant", "backends": backends}]}


def admits(kube, key):
    def status(url):
        with contextlib.suppress(openai.AuthenticationError):
            return bool(openai.OpenAI(base_url=f"{url}/v1", api_key=key).models.list())
        return False

    return {status(url) for url in pod_urls(kube, "gateway")}


@pytest.mark.slow
def test_2000_streams_survive_new_weights_a_new_key_a_rollout_and_a_step_to_zero(
    cluster, kube, standin_source, tmp_path
):
    cluster.bucket.upload(write_tiny_artifact(tmp_path, seed=1), f"{kube.namespace}/retrained")
    scaling = {"minReplicas": 0, "idleSeconds": 2, "scaleDownDelaySeconds": 0}
    kube.apply(
        secret("own", key="the-models-own"),
        secret("team", key="old"),
        standin(scaling=scaling, engine=OWN_KEY),
        standin("next"),
        resource("ModelGateway", "llm", keys=[key_of("team")], **split(90, 10)),
    )
    client_of(kube, "old", ["assistant", "chat", "next"])
    url = kube.url("llm")
    fleet.wait_asleep(kube)
    with pytest.raises(openai.AuthenticationError):
        answer(openai.OpenAI(base_url=f"{url}/v1", api_key="the-models-own"))
    assert kube.get("sld", "chat")["status"]["desiredReplicas"] == 0

    def from_chat(traffic):
        return {pod for pod in traffic.answers if pod.startswith("chat-")}

    with Traffic(url, "assistant", "new", tokens=10) as moved:
        with Traffic(url, "assistant", "old", tokens=10) as staying:
            staying.users, pods = 4, lives(kube, GATEWAYS)
            wait_for(lambda: staying.failures or from_chat(staying), "chat to wake")
            kube.patch("slg", "llm", {"spec": split(50, 50)})
            kube.patch("sld", "chat", {"spec": {"model": {"source": "store://retrained"}}})
            kube.apply(secret("team", key="new\nold\n"))
            sync_now(kube, lambda: admits(kube, "new") == {True}, "the new key")
            moved.users = 4
        kube.apply(secret("team", key="new"))
        sync_now(kube, lambda: admits(kube, "old") == {False}, "the old key to go")
        wait_for(
            lambda: moved.failures or len(from_chat(staying) | from_chat(moved)) > 1, timeout=300
        )
        assert lives(kube, GATEWAYS) == pods

        lasting = [moved.send(1500) for _ in range(4)]
        kube.run("annotate", "slg", "llm", "shardlift.dev/restart=1")
        wait_for(lambda: not lives(kube, GATEWAYS) & pods, "the old pods to end", timeout=300)
        assert all(stream.result() for stream in lasting), moved.failures
        moved.users = 12
        moved.wait_for_more(2000 - moved.answers.total() - staying.answers.total())

    with Traffic(url, "chat", "new", tokens=10) as racing:
        fleet.wait_status(kube, desiredReplicas=0)
        racers = [(racing.send(), time.sleep(0.1))[0] for _ in range(70)]
        assert all(racer.result() for racer in racers), racing.failures
    print(f"{sum(each.answers.total() for each in (staying, moved, racing))} whole streams")


@contextlib.contextmanager
def traefik(kube, log):
    """Runs the real Traefik ingress controller in the cluster's network, and yields its URL."""
    port, spec = free_port(), {"controller": "traefik.io/ingress-controller"}
    kind = {"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass"}
    kube.apply(
        kind | {"metadata": {"name": "traefik"}, "spec": spec}, *example("gateway/ingress.yaml")
    )
    options = (
        f"--entrypoints.web.address=127.0.0.1:{port}",
        f"--providers.kubernetesingress.namespaces={kube.namespace}",
        "--global.checknewversion=false",
    )
    with running(["traefik", *options], log):
        yield f"http://127.0.0.1:{port}/v1"


@contextlib.contextmanager
def operator_down(cluster):
    system = cluster.kubectl(OPERATOR_NAMESPACE)
    system.run("scale", "deployment/shardlift", "--replicas=0")
    try:
        wait_for(lambda: not system.list("pods"), "the operator to end")
        yield
    finally:
        system.run("scale", "deployment/shardlift", "--replicas=1")
        system.run("rollout", "status", "deployment/shardlift", "--timeout=300s")


def test_a_gateway_follows_models_and_adapters_counts_tokens_and_needs_no_operator(
    cluster, kube, standin_source, tmp_path
):
    for name in ("pirate", "poet"):
        cluster.bucket.upload(tiny_lora(tmp_path / name), f"{kube.namespace}/{name}")

    def adapters(*names):
        return {"adapters": [{"name": name, "source": f"store://{name}"} for name in names]}

    keys = [key_of("all"), key_of("narrow", models=["pirate"])]
    kube.apply(
        secret("own", key="own"),
        secret("all", key="all"),
        resource("ModelGateway", "llm", keys=keys),
    )
    missing = kube.wait_condition("slg", "llm", "Degraded", reason="SecretMissing")
    assert "the Secret narrow" in missing["message"]
    kube.apply(secret("narrow", key="narrow"))
    sync_now(kube, lambda: admits(kube, "narrow") == {True}, "the second key")
    gateways = lives(kube, GATEWAYS)

    kube.apply(standin(model=adapters("pirate"), engine=OWN_KEY | {"env": standin_env(word="aye")}))
    everyone, narrow = client_of(kube, "all", ["chat"]), client_of(kube, "narrow", ["pirate"])
    assert [model.id for model in narrow.models.list()] == ["pirate"]
    assert answer(everyone) == answer(narrow, "pirate") == "aye"
    with pytest.raises(openai.NotFoundError, match="pirate"):
        answer(narrow)

    engines = lives(kube, "shardlift.dev/role=engine")
    kube.patch("sld", "chat", {"spec": {"model": adapters("poet")}})
    assert answer(client_of(kube, "all", ["poet"]), "poet") == "aye"
    kube.wait_ready("sld", "chat")
    assert {model.id for model in everyone.models.list()} == {"chat", "poet"}
    assert (lives(kube, "shardlift.dev/role=engine"), lives(kube, GATEWAYS)) == (engines, gateways)

    with traefik(kube, tmp_path / "traefik.log") as url:
        outside = everyone.copy(base_url=url, default_headers={"Host": "llm.example.com"})
        wait_for(outside.models.list, "the Ingress", ignore=openai.APIError)
        stream = outside.completions.create(model="poet", prompt="abc", max_tokens=200, stream=True)
        arrivals = [time.monotonic() for _ in stream]
    assert len(arrivals) == 200
    assert len({round(moment, 1) for moment in arrivals}) > 3, "the stream was buffered"

    def tokens():
        labels = f'namespace="{kube.namespace}",key="all",model="poet"'
        found = query(cluster, f"sum by (kind) (shardlift_proxy_tokens_total{{{labels}}})")
        return {each["metric"]["kind"]: each["value"][1] for each in found}

    wait_for(lambda: tokens() == {"prompt": "4", "completion": "201"}, "the tokens to be counted")
    assert_dashboard_has_data(cluster, kube, of_gateway=True)
    inference_pool = example("gateway/inferencepool.yaml")[0]["spec"]["selector"]["matchLabels"]
    assert len(kube.list("pods", ",".join(map("=".join, inference_pool.items())))) == 1

    hung = live(kube, "gateway")[0]["metadata"]["name"]
    os.kill(cluster.pod_process(hung), signal.SIGSTOP)
    wait_for(lambda: lives(kube, GATEWAYS) != gateways, "the hung gateway's restart", timeout=90)
    assert answer(client_of(kube, "all", ["poet"]), "poet") == "aye"

    with operator_down(cluster):
        kube.run("delete", "pods", "--all", "--grace-period=1")

        def answers():
            return answer(everyone.copy(timeout=10), "poet") == "aye"

        wait_for(answers, "new pods to answer", timeout=300, ignore=openai.APIError)
