"""`helm upgrade` from the last release's operator, chart and pods to this checkout's."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from sandbox import chart, images, paths
from sandbox.kubectl import condition
from sandbox.store import REGION
from sandbox.waiting import wait_for
from tests.support.deployments import answer, client, jobs_created, pods
from tests.support.gateways import resource
from tests.support.manifests import standin
from tests.support.pod_options import PREFERRED, REQUIRED
from tests.support.traffic import Traffic

HELM_RELEASE = (chart.RELEASE, f"--namespace={chart.OPERATOR_NAMESPACE}", "--wait", "--timeout=5m")
OUTLASTS_UNROUTING = 800  # tokens, at 10 ms each

_ENGINE = {"image": images.RELEASED_STANDIN_ENGINE}
# The null and the empty list are as a Helm template leaves them, and are part of the revision.
_APART = {
    "nodeAffinity": None,
    "podAntiAffinity": {
        PREFERRED: [],
        REQUIRED: [
            {
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": {"shardlift.dev/deployment": "spread"}},
                "matchLabelKeys": ["shardlift.dev/group"],
            }
        ],
    },
}
MANIFESTS = (
    standin(
        "single",
        engine=_ENGINE,
        scaling={"maxReplicas": 2, "targetRequests": 4, "scaleDownDelaySeconds": 0},
    ),
    standin(
        "spread",
        engine=_ENGINE | {"executor": "Native"},
        parallelism={"tensor": 2, "nodes": 2},
        pod={"affinity": _APART},
    ),
    # With no GPU, so that no placement of the others can leave a node without one for `spread`.
    standin(
        "asleep",
        engine=_ENGINE,
        gpu={"enabled": False},
        scaling={"minReplicas": 0, "idleSeconds": 1},
    ),
)
SERVING = ("single", "spread")
NO_LONGER_VALID = resource(
    "ModelGateway", "misnamed", pod={"sidecars": [{"name": "gateway", "image": "agent:1"}]}
)
HELD_BACK = ("single", "asleep")
"""These have a spec that cannot run at the time of the upgrade, so their old revisions stay."""


def install_release(cluster, release):
    chart.make_tenant(cluster, chart.OPERATOR_NAMESPACE)
    store = cluster.bucket
    values = {
        "image": images.RELEASED_SHARDLIFT,
        "workloads": {"image": images.RELEASED_SHARDLIFT},
        "engine": {"image": images.ENGINE},
        "store": {"uri": store.uri, "endpoint": store.store.endpoint, "region": REGION},
        "prometheus": {"url": cluster.prometheus_url},
    }
    file = cluster.layout.write("released-values.json", values)
    cluster.helm("install", *HELM_RELEASE, str(release / "charts/shardlift"), f"--values={file}")


def write_released_artifact(release, folder):
    script = "from tests.support.tiny_artifact import *; write_tiny_artifact(Path(sys.argv[1]))"
    variables = os.environ | {"PYTHONPATH": f"{release / 'loader'}:{release / 'operator'}"}
    command = [sys.executable, "-c", f"import sys; {script}", folder]
    subprocess.run(command, cwd=release, env=variables, check=True)
    return folder


@pytest.fixture
def kube(cluster, release, tmp_path):
    """A namespace in which the last release serves on one node, on two, and at zero replicas."""
    install_release(cluster, release)
    kube = chart.make_tenant(cluster, "team")
    cluster.bucket.upload(write_released_artifact(release, tmp_path / "artifact"), "team/tiny")
    kube.run("create", "--filename=-", input="".join(map(json.dumps, MANIFESTS)))
    cluster.kubectl("default").apply(NO_LONGER_VALID)
    for name in SERVING:
        kube.wait_ready("sld", name)
    wait_status(kube, "asleep", phase="Idle", desiredReplicas=0)
    wait_for(lambda: not any_pods(kube, "asleep"), "its replica to end", interval=1)
    assert len({pod["spec"]["nodeName"] for pod in pods(kube, "spread")}) == 2
    yield kube
    print(kube.run("get", "sld,pods,jobs", "--output=wide"), kube.run("events"), sep="\n")
    print(cluster.kubectl(chart.OPERATOR_NAMESPACE).logs("deployment/shardlift"))


def wait_status(kube, name, **fields):
    return kube.wait("sld", name, lambda found: fields.items() <= found["status"].items())["status"]


def any_pods(kube, name):
    """Returns a deployment's engine pods, including those that are terminating."""
    return kube.list("pods", f"shardlift.dev/deployment={name},shardlift.dev/role=engine")


def loader_images(kube, name):
    return {pod["spec"]["initContainers"][0]["image"] for pod in any_pods(kube, name)}


def what_must_stay(kube):
    return {
        item["metadata"]["name"]: (
            kube.url(item["metadata"]["name"]),
            item["spec"]["pod"],
            item["status"]["model"]["inputs"],
            [artifact["uri"] for artifact in item["status"]["artifacts"]],
        )
        for item in kube.list("sld")
    }


def set_max_length(kube, tokens):
    for name in HELD_BACK:
        kube.patch("sld", name, {"spec": {"model": {"maxLength": tokens}}})


def upgrade(cluster):
    changes = (f"--set=image={images.SHARDLIFT}", f"--set=workloads.image={images.SHARDLIFT}")
    cluster.helm("upgrade", *HELM_RELEASE, str(paths.CHART), "--reuse-values", *changes)


def wait_replaced(kube, name):
    wait_for(
        lambda: loader_images(kube, name) == {images.SHARDLIFT},
        f"the old pods of {name} to drain",
        timeout=600,
        interval=1,
    )
    kube.wait_ready("sld", name)
    assert answer(client(kube, name), name) == "word"


def scale_and_wake_old_revisions(kube, traffic):
    """Scales and wakes deployments, and asserts that new replicas run the last release's code."""
    first_start = kube.get("sld", "single")["status"]["lastStart"]["pod"]
    kube.patch("sld", "asleep", {"spec": {"scaling": {"idleSeconds": 600}}})
    traffic.users = 8
    assert answer(client(kube, "asleep").with_options(timeout=600), "asleep") == "word"
    wait_status(kube, "single", readyReplicas=2)
    reported = kube.wait("sld", "single", lambda s: s["status"]["lastStart"]["pod"] != first_start)
    assert {"transfer", "engineInit"} <= reported["status"]["lastStart"]["phases"].keys()
    assert condition(reported, "UsingShards")["status"] == "True"
    for name in HELD_BACK:
        assert loader_images(kube, name) == {images.RELEASED_SHARDLIFT}
    traffic.users = 2
    wait_status(kube, "single", desiredReplicas=1, replicas=1)


def test_an_upgrade_replaces_model_pods_under_load_and_those_that_wait_go_on_scaling(cluster, kube):
    # Long streams never stop, so each replica that is removed has some to finish.
    with contextlib.ExitStack() as stack:
        traffic = {}
        for name in SERVING:
            client(kube, name)
            streams = Traffic(kube.url(name), name, tokens=OUTLASTS_UNROUTING, most_users=8)
            traffic[name] = stack.enter_context(streams)
            streams.users = 2

        before, jobs = what_must_stay(kube), jobs_created(cluster, kube, "")
        set_max_length(kube, 1_000_000)
        for name in HELD_BACK:
            kube.wait_condition("sld", name, "Stalled")
        upgrade(cluster)
        wait_replaced(kube, "spread")
        stall = cluster.kubectl("default").wait_condition(
            "slg", "misnamed", "Stalled", reason="InvalidSpec"
        )
        assert "'gateway': one of the operator's containers" in stall["message"]

        scale_and_wake_old_revisions(kube, traffic["single"])
        set_max_length(kube, None)
        for name in HELD_BACK:
            wait_replaced(kube, name)
        assert what_must_stay(kube) == before
        assert jobs_created(cluster, kube, "") == jobs, "nothing is inspected or sliced again"
        for streams in traffic.values():
            streams.wait_for_more(1)
