"""One of two replicas hangs behind a gateway."""

import signal
import time
import urllib.request

import pytest

from sandbox.waiting import wait_for
from shardlift.contract.reports import ENGINE_HUNG
from tests.support import fleet
from tests.support.deployments import secret
from tests.support.gateways import client_of, key_of, lives, resource
from tests.support.manifests import standin, standin_env
from tests.support.traffic import Traffic

ENGINES = "shardlift.dev/role=engine"


def names_the_hang(entries, pod):
    return any(each["reason"] == ENGINE_HUNG and pod in each["message"] for each in entries)


@pytest.mark.slow
def test_a_hung_replica_fails_no_unanswered_request_and_is_named_and_restarted(
    cluster, kube, standin_source
):
    kube.apply(
        secret("team", key="team"),
        standin(
            scaling={"minReplicas": 2, "maxReplicas": 2},
            engine={"env": standin_env(token_seconds=0.2)},
            rollout={"drainSeconds": 3600},
        ),
        resource("ModelGateway", "llm", keys=[key_of("team")]),
    )
    client_of(kube, "team", ["chat"])
    fleet.wait_status(kube, readyReplicas=2)
    pod = fleet.engines(kube)[0]
    name = pod["metadata"]["name"]

    # A stream of one token has either ended or not begun when its replica hangs.
    with Traffic(kube.url("llm"), "chat", "team", tokens=1) as traffic:
        traffic.users = 16
        wait_for(lambda: traffic.failures or len(traffic.answers) == 2, "both to answer")
        urllib.request.urlopen(f"http://{pod['status']['podIP']}:8000/standin/hang", b"").close()
        began = time.monotonic()
        wait_for(lambda: name not in fleet.serving(kube), "the pod to be unready")
        print(f"unready after {time.monotonic() - began:.1f} s")
        assert time.monotonic() - began < 30
        answered = traffic.answers[name]
        kube.wait("sld", "chat", lambda found: names_the_hang(found["status"]["conditions"], name))
        wait_for(lambda: names_the_hang(kube.events("chat"), name), "an Event")
        wait_for(lambda: traffic.failures or traffic.answers[name] > answered, "it to answer again")
    print(f"{traffic.answers.total()} answers")

    # The proxy knows first. The kubelet probes liveness only once its startup probe has passed.
    wait_for(lambda: name in fleet.serving(kube), "the pod to be ready")
    before, processes = lives(kube, ENGINES), cluster.pod_processes(name)
    launcher = next(each for each in processes if "shardlift.launcher" in each.cmdline())
    launcher.send_signal(signal.SIGSTOP)
    wait_for(lambda: lives(kube, ENGINES) != before, "a restart with no drain", timeout=300)
    kube.wait_condition("sld", "chat", "Degraded", reason="PodUnresponsive")
    fleet.wait_status(kube, readyReplicas=2)
    assert "EngineCrashed" not in {each["reason"] for each in kube.events("chat")}
