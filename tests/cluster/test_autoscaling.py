"""The autoscaler, driven by the cluster's real Prometheus."""

import contextlib
import os
import re
import subprocess
import sys
import time

from tests.support import fleet
from tests.support.gateways import assert_dashboard_has_data
from tests.support.manifests import model_deployment, standin
from tests.support.traffic import Traffic

ENDLESS = 30_000  # tokens


@contextlib.contextmanager
def output_of(command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process.stdout
        finally:
            process.kill()


@contextlib.contextmanager
def timing_the_next_pod(kube, label):
    """Times from the start of the block until one more pod is created, and asserts a limit."""
    known = {f"pod/{pod['metadata']['name']}\n" for pod in kube.list("pods")}
    watch = [*kube.command, f"--namespace={kube.namespace}", "get", "pods", "--watch", "-oname"]
    with output_of(watch) as names:
        names.readline()
        began = time.monotonic()
        yield
        next(name for name in names if name not in known)
        seconds = time.monotonic() - began
    print(f"{label}: a pod was created after {seconds:.2f} s")
    assert seconds < 15  # generous, to allow for a busy machine


def assert_status_shows(cluster, kube, *phrases):
    command = [sys.executable, "-m", "shardlift_operator", "status", "-n", kube.namespace]
    environment = os.environ | {"KUBECONFIG": str(cluster.kubeconfig)}
    with output_of([*command, "chat", "--watch"], env=environment) as lines:
        for phrase in phrases:
            assert any(phrase in line for line in lines)
    typo = subprocess.run([*command, "caht"], env=environment, capture_output=True, text=True)
    assert typo.stderr.endswith("Did you mean chat?\n")


def test_real_vllm_goes_from_zero_to_two_and_back(cluster, kube, standin_source):
    scaling = {"minReplicas": 0, "maxReplicas": 3, "targetRequests": 4, "idleSeconds": 3}
    kube.apply(model_deployment("chat", standin_source, scaling=scaling))
    fleet.wait_asleep(kube)

    with Traffic(kube.url("chat"), tokens=100) as traffic:
        traffic.users = 1
        traffic.wait_for_more(1)
        fleet.wait_status(kube, desiredReplicas=1, readyReplicas=1)
        assert fleet.service_target(kube) == "engine"
        traffic.users = 7
        fleet.wait_status(kube, desiredReplicas=2, readyReplicas=2)
        traffic.wait_for_more(10)
        assert_dashboard_has_data(cluster, kube, of_gateway=False)
    fleet.wait_asleep(kube)

    steps = sorted(message.partition(":")[0] for message in fleet.scaling_events(kube))
    assert sorted(set(steps)) == ["0 -> 1", "1 -> 0", "1 -> 2", "2 -> 0"]


def test_a_burst_is_met_at_once_and_the_count_holds_without_metrics(cluster, kube, standin_source):
    scaling = {
        "minReplicas": 0,
        "maxReplicas": 6,
        "targetRequests": 4,
        "scaleDownDelaySeconds": 0,
        "idleSeconds": 2,
    }
    kube.apply(standin(scaling=scaling, engine={"args": ["--max-num-seqs=4"]}))
    fleet.wait_asleep(kube)
    kube.patch("sld", "chat", {"spec": {"scaling": {"idleSeconds": 600}}})

    with Traffic(kube.url("chat")) as traffic:
        with timing_the_next_pod(kube, "Wake"):
            first = traffic.send()
        busy = first.result()
        kube.wait_ready("sld", "chat")
        lasting = traffic.send(ENDLESS)

        with timing_the_next_pod(kube, "Burst"):
            burst = [traffic.send(ENDLESS) for _ in range(9)]
        fleet.wait_status(kube, desiredReplicas=3, readyReplicas=3)
        # They wait in the engine, or in the activator if the Service has not yet left it.
        cause = next(event for event in fleet.scaling_events(kube) if "-> 3:" in event)
        assert sum(map(int, re.findall(r"(\d+) (?:running|waiting|held)", cause))) in (9, 10)
        assert_status_shows(cluster, kube, "3 of 3 ready", "-> 3 at", "Last start", "###")

        with cluster.stopped("prometheus"):
            problem = kube.wait_condition("sld", "chat", "MetricsAvailable", "False")
            assert "cannot be reached" in problem["message"]
            for request in burst:
                request.cancel()
            assert kube.get("sld", "chat")["status"]["desiredReplicas"] == 3
        kube.wait_condition("sld", "chat", "MetricsAvailable", "True")
        fleet.wait_status(kube, desiredReplicas=1, readyReplicas=1)
        assert fleet.serving(kube) == {busy}
        lasting.cancel()
