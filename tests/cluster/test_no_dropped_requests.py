"""Whatever happens to the replicas, every stream arrives whole."""

import json
import time
import urllib.error
import urllib.request

import pytest

from sandbox.chart import restart_operator
from sandbox.kubectl import KubectlError
from sandbox.waiting import wait_for
from tests.support import fleet
from tests.support.deployments import proxy_pods, secret
from tests.support.manifests import standin, standin_env
from tests.support.traffic import Traffic

KEY = "open-sesame"
OUTLASTS_UNROUTING = 800  # tokens, at 10 ms each


def evict(kube, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{kube.namespace}/pods/{pod}/eviction"
    wait_for(
        lambda: kube.run("create", "--raw", path, "--filename=-", input=json.dumps(eviction)),
        "the disruption budget to allow it",
        ignore=KubectlError,
    )


def status_of(url, key=None, body=None):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers), timeout=60):
            return 200
    except urllib.error.HTTPError as error:
        return error.code


def assert_key_is_needed(url):
    for path in ("/v1/completions", "/tokenize"):
        assert status_of(url + path, "wrong", b'{"prompt": "a"}') == 401
    assert status_of(f"{url}/v1/models", "wrong") == 401
    assert status_of(f"{url}/v1/models", KEY) == 200


def deploy_and_let_fall_asleep(kube, policy):
    scaling = {
        "minReplicas": 0,
        "maxReplicas": 2,
        "targetRequests": 8,
        "scaleDownDelaySeconds": 0,
        "idleSeconds": 2,
    }
    engine = {"apiKeySecretRef": {"name": "key", "key": "key"}}
    deployment = standin(scaling=scaling, routing={"policy": policy}, engine=engine)
    kube.apply(secret("key", key=KEY), deployment)
    kube.wait_ready("sld", "chat")
    url = kube.url("chat")
    wait_for(lambda: status_of(f"{url}/v1/models", KEY) == 200, "kube-proxy", ignore=OSError)
    # Listing models is no activity, so it can try every moment of the step to zero.
    deadline = time.monotonic() + 300
    while fleet.engines(kube) and time.monotonic() < deadline:
        for _ in range(20):
            assert status_of(f"{url}/v1/models", KEY) == 200
            time.sleep(0.02)
    assert_key_is_needed(url)
    assert kube.get("sld", "chat")["status"]["desiredReplicas"] == 0
    return url


def change_the_spec(kube):
    kube.patch("sld", "chat", {"spec": {"engine": {"env": standin_env(word="new")}}})


def wait_for_successors(kube, count, old):
    wait_for(lambda: len(fleet.serving(kube) - old) >= count, "new replicas", interval=0.5)


def race_the_step_to_zero(kube, traffic):
    """Sends requests from the decision to scale to zero until the last replica has stopped."""
    traffic.pause()
    fleet.wait_status(kube, desiredReplicas=0)
    racers = []
    for _ in range(70):
        racers.append(traffic.send(20))
        time.sleep(0.1)
    assert all(racer.result() for racer in racers), traffic.failures


@pytest.mark.slow
def test_2000_streams_survive_scaling_an_update_a_restart_and_an_eviction(
    cluster, kube, standin_source
):
    url = deploy_and_let_fall_asleep(kube, "Service")
    with Traffic(url, api_key=KEY) as traffic:
        traffic.users = 16
        fleet.wait_status(kube, readyReplicas=2, desiredReplicas=2)
        assert fleet.service_target(kube) == "engine"
        assert_key_is_needed(url)

        old = fleet.serving(kube)
        long_streams = [traffic.send(2 * OUTLASTS_UNROUTING) for _ in range(4)]
        change_the_spec(kube)
        wait_for_successors(kube, 1, old)
        restart_operator(cluster)
        wait_for_successors(kube, 2, old)
        assert {stream.result() for stream in long_streams} <= old

        long_streams = [traffic.send(OUTLASTS_UNROUTING) for _ in range(8)]
        evicted = min(fleet.serving(kube))
        evict(kube, evicted)
        wait_for_successors(kube, 2, {evicted})
        assert all(stream.result() for stream in long_streams)
        traffic.wait_for_more(2000 - traffic.answers.total())

        traffic.users, traffic.tokens = 6, OUTLASTS_UNROUTING // 2
        fleet.wait_status(kube, desiredReplicas=1)
        traffic.wait_for_more(12)
        race_the_step_to_zero(kube, traffic)
    print(f"{traffic.answers.total()} whole streams from {len(traffic.answers)} pods")


def test_streams_through_the_router_survive_waking_an_update_and_its_own_eviction(
    kube, standin_source
):
    url = deploy_and_let_fall_asleep(kube, "LeastLoaded")
    with Traffic(url, api_key=KEY) as traffic:
        traffic.users = 6
        traffic.wait_for_more(20)
        assert fleet.service_target(kube) == "router"
        routers = [pod["metadata"]["name"] for pod in proxy_pods(kube)]

        # A router sends to a new replica before the kubelet has called it ready.
        old = wait_for(lambda: fleet.serving(kube), "the replica to be ready")
        long_streams = [traffic.send(2 * OUTLASTS_UNROUTING) for _ in range(2)]
        change_the_spec(kube)
        evict(kube, routers[0])
        wait_for_successors(kube, 1, old)
        assert {stream.result() for stream in long_streams} == old
        race_the_step_to_zero(kube, traffic)
    print(f"{traffic.answers.total()} whole streams from {len(traffic.answers)} pods")
