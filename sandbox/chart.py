"""Installs Shardlift's chart in the embedded cluster, and prepares namespaces for models."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sandbox import images, paths
from sandbox.audit import Request
from sandbox.cluster import Cluster
from sandbox.cpu_engine import CPU_ARGUMENTS, CPU_ENVIRONMENT
from sandbox.kubectl import Kubectl, condition
from sandbox.store import CREDENTIALS, REGION
from sandbox.waiting import wait_for

RELEASE = "shardlift"
OPERATOR_NAMESPACE = "shardlift-system"
STORE_SECRET = "shardlift-store"


def chart_values(cluster: Cluster) -> dict[str, Any]:
    return {
        "image": images.SHARDLIFT,
        "workloads": {"image": images.SHARDLIFT},
        "engine": {"image": images.ENGINE, "env": CPU_ENVIRONMENT, "args": list(CPU_ARGUMENTS)},
        "store": {
            "uri": cluster.bucket.uri,
            "endpoint": cluster.bucket.store.endpoint,
            "region": REGION,
        },
        "prometheus": {"url": cluster.prometheus_url},
    }


def make_tenant(cluster: Cluster, namespace: str) -> Kubectl:
    """Creates a namespace for models, and returns a Kubectl for it.

    The namespace enforces the `restricted` Pod Security level, and has the store's Secret.
    """
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kubectl = cluster.kubectl(namespace)
    kubectl.apply(
        {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": namespace, "labels": labels},
        },
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": STORE_SECRET},
            "stringData": CREDENTIALS,
        },
    )
    kubectl.wait("serviceaccount", "default", bool)
    return kubectl


def install_chart(cluster: Cluster, values: Mapping[str, object] | None = None) -> None:
    """Install or upgrade the release, with `values` laid over the sandbox's own."""
    make_tenant(cluster, OPERATOR_NAMESPACE)
    files = [
        cluster.layout.write("values.json", chart_values(cluster)),
        cluster.layout.write("overrides.json", values or {}),
    ]
    cluster.helm(
        *("upgrade", "--install", RELEASE, str(paths.CHART), f"--namespace={OPERATOR_NAMESPACE}"),
        *(f"--values={file}" for file in files),
        *("--wait", "--timeout=5m"),
    )


def restart_operator(cluster: Cluster) -> None:
    """Kill the operator's pod, and wait for the next."""
    kubectl = cluster.kubectl(OPERATOR_NAMESPACE)
    kubectl.run("delete", "pods", "--all", "--grace-period=1")
    wait_for(
        lambda: any(
            condition(pod, "Ready").get("status") == "True" for pod in kubectl.list("pods")
        ),
        "the operator",
        timeout=300,
        interval=0.4,
    )


def operator_writes(cluster: Cluster, since: float = 0) -> list[Request]:
    """Returns the operator's writes in the audit log, except those to its Lease."""
    operator = f"system:serviceaccount:{OPERATOR_NAMESPACE}:"
    requests = [each for each in cluster.audit(since) if each.resource != "leases"]
    return [each for each in requests if each.is_write and each.user.startswith(operator)]


def make_claim(kubectl: Kubectl, name: str, folder: Path) -> str:
    """Creates a PersistentVolumeClaim for a host folder, and returns its pvc:// source."""
    folder.chmod(0o755)
    volume = f"{kubectl.namespace}-{name}"
    size = {"storage": "100Gi"}
    common = {"accessModes": ["ReadOnlyMany", "ReadWriteMany"], "storageClassName": ""}
    kubectl.apply(
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": volume},
            "spec": {**common, "capacity": size, "hostPath": {"path": str(folder.resolve())}},
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name},
            "spec": {**common, "volumeName": volume, "resources": {"requests": size}},
        },
    )
    kubectl.wait("pvc", name, lambda claim: claim["status"]["phase"] == "Bound")
    return f"pvc://{name}"
