"""Fixtures for tests in the embedded cluster.

Set SANDBOX_CLUSTER to use a cluster that is already up, and SANDBOX_KEEP to keep each test's
namespace.
"""

import contextlib
import itertools
import os
import re
import uuid

import pytest
import yaml

from sandbox import chart
from sandbox.kubectl import KubectlError
from sandbox.lifecycle import find_cluster, running_cluster

LOG_LINES = 60
# Even in eager mode, the first request at TP 2 or with an adapter would compile for 40 seconds.
VALUES = {"engine": {"env": {"TORCH_COMPILE_DISABLE": "1"}}}


@pytest.fixture(scope="session")
def bare_cluster():
    """The embedded cluster, without installing the chart. The tests run in its network."""
    name = os.environ.get("SANDBOX_CLUSTER")
    with contextlib.nullcontext(find_cluster(name)) if name else running_cluster() as cluster:
        cluster.enter()
        yield cluster


@pytest.fixture(scope="session")
def cluster(bare_cluster):
    """The embedded cluster, with the chart installed."""
    chart.install_chart(bare_cluster, VALUES)
    return bare_cluster


@pytest.fixture
def own_release(cluster):
    """Lets a test change the operator's Helm release, and restores the release afterwards."""
    yield
    chart.install_chart(cluster, VALUES)


@pytest.fixture
def bare_kube(bare_cluster, request):
    """A Kubectl for a new namespace that enforces `restricted` and holds the store's Secret."""
    words = re.sub("[^a-z0-9]+", "-", request.node.name.removeprefix("test_").lower())
    kube = chart.make_tenant(bare_cluster, f"{words[:24].strip('-')}-{uuid.uuid4().hex[:5]}")
    yield kube
    if not os.environ.get("SANDBOX_KEEP"):
        # The next test needs the GPUs and the cores, and cannot wait for pods to drain.
        kube.run("delete", "namespace", kube.namespace, "--wait=false", "--ignore-not-found")
        kube.run("delete", "pods", "--all", "--grace-period=1", "--wait=false")


@pytest.fixture
def kube(cluster, bare_kube):
    """A Kubectl for a new namespace, as from `bare_kube`, in a cluster with the chart installed."""
    return bare_kube


@pytest.fixture
def pvc(bare_kube):
    """A function that takes a folder, and returns a pvc:// source with the folder's files."""
    numbers = itertools.count(1)
    return lambda folder: chart.make_claim(bare_kube, f"claim-{next(numbers)}", folder)


@pytest.fixture
def standin_source(bare_cluster, bare_kube, tiny_artifact):
    """The store:// source of a tiny artifact that is already sliced, in the test's namespace."""
    bare_cluster.bucket.upload(tiny_artifact, f"{bare_kube.namespace}/tiny")
    return "store://tiny"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Adds the state of the test's and the operator's namespaces to a failed test's report."""
    report = yield
    fixtures = item.funcargs or {}
    if report.failed and report.when != "teardown" and "bare_cluster" in fixtures:
        cluster = fixtures["bare_cluster"]
        namespaces = [fixtures["bare_kube"].namespace] if "bare_kube" in fixtures else []
        for namespace in [*namespaces, chart.OPERATOR_NAMESPACE]:
            try:
                text = "\n".join(describe(cluster.kubectl(namespace)))
            except KubectlError as error:
                text = str(error)
            report.sections.append((f"namespace {namespace}", text))
    return report


def describe(kube):
    """Yields a namespace's statuses, workloads, events and the ends of its pods' logs, as text."""
    if kinds := kube.run("api-resources", "--api-group=shardlift.dev", "--output=name").split():
        for found in kube.list(",".join(kinds)):
            title = f"{found['kind']}/{found['metadata']['name']}"
            yield yaml.safe_dump({title: found.get("status")}, width=160)
    yield kube.run("get", "pods,jobs,deployments,statefulsets,services", "--output=wide")
    yield "\n".join(kube.run("events").splitlines()[-LOG_LINES:])
    for pod in kube.list("pods"):
        name, status = pod["metadata"]["name"], pod["status"]
        for state in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
            for previous in [True, False] if state["restartCount"] else [False]:
                with contextlib.suppress(KubectlError):
                    lines = kube.logs(name, state["name"], previous=previous).splitlines()
                    yield f"\n--- {name} {state['name']}{' (previous run)' if previous else ''}"
                    yield from lines[-LOG_LINES:]
