"""A control plane, a Prometheus, and the operator as a process under its chart's own RBAC."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from sandbox import chart, paths
from sandbox.cluster import Cluster
from sandbox.lifecycle import running_cluster
from sandbox.servers import free_port, running
from sandbox.store import CREDENTIALS
from shardlift.contract.layout import REPORT_PORT


@dataclass(frozen=True)
class ControlPlane:
    cluster: Cluster
    operator_pid: int
    prometheus_url: str


@contextlib.contextmanager
def _prometheus(cluster: Cluster) -> Iterator[str]:
    """Runs Prometheus, and yields its URL.

    One target has every replica's series, so that scraping leaves the cores free.
    """
    address, folder = f"127.0.0.1:{free_port()}", cluster.layout.folder
    job = {
        "job_name": "replicas",
        "scrape_interval": "2s",
        "honor_labels": True,
        "static_configs": [{"targets": [f"{cluster.address}:{REPORT_PORT}"]}],
    }
    command = [
        paths.tool("prometheus"),
        f"--config.file={cluster.layout.write('replicas.json', {'scrape_configs': [job]})}",
        f"--storage.tsdb.path={folder / 'replicas'}",
        f"--web.listen-address={address}",
    ]
    with running(command, folder / "replicas.log", ready_url=f"http://{address}/-/ready"):
        yield f"http://{address}"


def _install(cluster: Cluster, prometheus_url: str) -> str:
    """Applies the chart without the operator's Deployment, and returns the operator's settings."""
    values = chart.chart_values(cluster) | {"prometheus": {"url": prometheus_url}}
    rendered = cluster.helm(
        *("template", chart.RELEASE, str(paths.CHART), f"--namespace={chart.OPERATOR_NAMESPACE}"),
        f"--values={cluster.layout.write('values.json', values)}",
    )
    objects = [item for item in yaml.safe_load_all(rendered) if item]
    kubectl = chart.make_tenant(cluster, chart.OPERATOR_NAMESPACE)
    kubectl.apply(*(item for item in objects if item["kind"] != "Deployment"))
    kubectl.run("wait", "--for=condition=Established", "crd", "--all")
    return str(kubectl.get("configmap", chart.RELEASE)["data"]["settings.yaml"])


@contextlib.contextmanager
def control_plane() -> Iterator[ControlPlane]:
    with running_cluster(nodes=0) as cluster:
        cluster.enter()
        for idle in ("scheduler", "prometheus"):
            cluster.stop(idle)
        with _prometheus(cluster) as prometheus_url:
            settings, port = cluster.layout.folder / "settings.yaml", free_port()
            settings.write_text(_install(cluster, prometheus_url))
            identity = cluster.kubeconfig_for(chart.OPERATOR_NAMESPACE, chart.RELEASE)
            command = [sys.executable, "-m", "shardlift_operator", "operator"]
            with running(
                [*command, f"--settings={settings}", f"--port={port}"],
                cluster.layout.log("operator"),
                ready_url=f"http://127.0.0.1:{port}/readyz",
                environment=CREDENTIALS | {"KUBECONFIG": str(identity)},
            ) as operator:
                yield ControlPlane(cluster, operator.pid, prometheus_url)
