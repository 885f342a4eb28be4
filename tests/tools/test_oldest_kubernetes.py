"""The chart, its CRDs and the operator's objects on the oldest API server that the chart allows.

That server itself decides which CEL functions exist, what a rule may cost, and which fields stay.
"""

import json
import subprocess

import pytest
import yaml

from sandbox import paths
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.render.gateway import gateway_deployment
from shardlift_operator.controller.render.pool import pool_deployment, pool_revision
from tests.support import pod_options, refusals
from tests.support.api_server import assert_refused, dry_run, lone_api_server
from tests.support.examples import ROOT
from tests.support.manifests import model_deployment
from tests.support.pod_options import resource
from tests.support.world import SETTINGS, TWO_NODES, World


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    """An API server in which the chart is installed."""
    program = paths.installed(paths.CACHE / "oldest-kubernetes/kube-apiserver")
    values = (
        "--set=image=shardlift:1,store.uri=s3://models,operator.replicas=2,prePull.enabled=true"
    )
    chart = subprocess.check_output(["helm", "template", "shardlift", paths.CHART, values])
    with lone_api_server(program, tmp_path_factory.mktemp("kubernetes")) as kube:
        kube.run("create", "--filename=-", input=chart.decode())
        kube.run("wait", "--for=condition=Established", "--timeout=300s", "crd", "--all")
        yield kube


def test_the_server_is_the_oldest_that_the_chart_allows(kube):
    version = json.loads(kube.run("get", "--raw=/version"))
    chart = yaml.safe_load((paths.CHART / "Chart.yaml").read_text())
    assert chart["kubeVersion"] == f">={version['major']}.{version['minor']}.0-0"


def test_valid_manifests_are_accepted(kube):
    examples = [
        document | {"metadata": {"name": "example"}}
        for file in (ROOT / "examples").rglob("*.yaml")
        for document in yaml.safe_load_all(file.read_text())
        if isinstance(document, dict) and "shardlift.dev/" in document.get("apiVersion", "")
    ]
    manifests = [
        *examples,
        *pod_options.FREE_PORTS,
        *(model_deployment(**spec) for spec in refusals.ACCEPTED),
        *(resource("ModelDeployment", **spec) for spec in pod_options.ACCEPTED_SPECS.values()),
        *(resource("EnginePool", pod=options) for options in pod_options.ACCEPTED.values()),
    ]
    assert len(dry_run(kube, *manifests).splitlines()) == len(manifests)


def test_invalid_manifests_are_refused_with_the_entry_at_fault(kube):
    specs = [*refusals.REFUSED, *pod_options.REFUSED_SPECS.values()]
    pods = pod_options.INVALID.values()
    cases = [
        *pod_options.TAKEN_PORTS,
        *((model_deployment(**spec), words) for spec, words in specs),
        *((resource("ModelGateway", pod=options), words) for options, words in pods),
    ]
    assert_refused(kube, cases)


def children():
    """Yields an example of each kind of object that the operator makes."""
    for spec in (
        {"scaling": {"minReplicas": 0}},
        TWO_NODES | {"routing": {"policy": "LeastLoaded"}},
    ):
        world = World(**spec).settle()
        written = [each.body for each in world.api.requests if each.verb in ("create", "apply")]
        yield from {(each["kind"], each["metadata"]["name"]): each for each in written}.values()
    metadata = {"name": "shared", "uid": "uid"}
    pool = EnginePool(metadata=metadata)
    yield pool_deployment(pool, pool_revision(pool, SETTINGS, {}))
    yield gateway_deployment(ModelGateway(metadata=metadata), {}, SETTINGS)


def dropped(sent, stored, path=""):
    """Yields the paths of the values that were sent and not stored."""
    if isinstance(sent, dict):
        for name, value in sent.items():
            yield from dropped(value, (stored or {}).get(name), f"{path}.{name}")
    elif isinstance(sent, list):
        for value, kept in zip(sent, stored or (), strict=True):
            yield from dropped(value, kept, f"{path}[]")
    elif sent and stored is None:
        yield path


def test_every_field_of_the_operators_objects_is_known_and_kept(kube):
    sent = [
        each | {"metadata": {"name": each["metadata"]["name"]}}
        for each in children()
        if each["kind"] != "Event"
    ]
    assert {"Job", "Deployment", "StatefulSet", "NetworkPolicy"} <= {each["kind"] for each in sent}
    options = ("--dry-run=server", "--validate=strict", r'--output=jsonpath={@}{"\n"}')
    output = kube.run("create", *options, "--filename=-", input="".join(map(json.dumps, sent)))
    assert list(dropped(sent, [json.loads(line) for line in output.splitlines()])) == []
