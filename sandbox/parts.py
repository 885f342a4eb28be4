"""The command lines and configuration of a cluster's components, which run in its folder."""

import sys
from collections.abc import Mapping

from sandbox.layout import (
    ADDRESS,
    NODES,
    PROMETHEUS_ADDRESS,
    SERVICE_RANGE,
    STORE_ADDRESS,
    Layout,
)
from sandbox.store import MINIO_ENVIRONMENT, minio_command

_ETCD_URL = "http://127.0.0.1:2379"

_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}

# With no `forward`, names outside the cluster are refused at once.
_COREFILE = f"""\
cluster.local in-addr.arpa {{
  bind {ADDRESS}
  kubernetes cluster.local in-addr.arpa {{
    kubeconfig admin.kubeconfig sandbox
  }}
}}
"""


def write_configuration(layout: Layout) -> None:
    layout.write("audit-policy.json", _AUDIT_POLICY)
    (layout.folder / "Corefile").write_text(_COREFILE)
    pod = "__meta_kubernetes_pod"
    scraped = [f"{pod}_annotation_prometheus_io_scrape", f"{pod}_container_port_name"]
    job = {
        "job_name": "pods",
        "kubernetes_sd_configs": [
            {"role": "pod", "kubeconfig_file": str(layout.kubeconfig("admin"))}
        ],
        "relabel_configs": [
            {"source_labels": scraped, "regex": "true;(http|metrics)", "action": "keep"},
            {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
            {"source_labels": [f"{pod}_name"], "target_label": "pod"},
        ],
    }
    layout.write("prometheus.json", {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})


def commands(layout: Layout) -> dict[str, list[str]]:
    minio_variables = [f"{name}={value}" for name, value in MINIO_ENVIRONMENT.items()]
    no_peers = {"leader-elect": "false", "secure-port": 0}
    return {
        "etcd": command(
            "etcd",
            {
                "data-dir": "/run/etcd",
                "listen-client-urls": _ETCD_URL,
                "advertise-client-urls": _ETCD_URL,
            },
        ),
        "apiserver": _apiserver(layout),
        "controllers": command(
            "kube-controller-manager",
            no_peers
            | {
                "kubeconfig": layout.kubeconfig("controllers"),
                "use-service-account-credentials": "true",
                "service-account-private-key-file": "sa.key",
                "root-ca-file": "ca.crt",
                "flex-volume-plugin-dir": "/run/flex",
                "kube-api-qps": 200,
                "kube-api-burst": 400,
                "node-monitor-grace-period": "30s",
            },
        ),
        "scheduler": command(
            "kube-scheduler", no_peers | {"kubeconfig": layout.kubeconfig("scheduler")}
        ),
        "dns": ["coredns", "-conf", "Corefile"],
        "minio": ["env", *minio_variables, *minio_command(STORE_ADDRESS, layout.folder / "minio")],
        "prometheus": command(
            "prometheus",
            {
                "config.file": "prometheus.json",
                "storage.tsdb.path": "prometheus",
                "web.listen-address": PROMETHEUS_ADDRESS,
            },
        ),
    } | {node: [sys.executable, "-m", "sandbox.node", layout.name, node] for node in NODES}


def command(program: str, flags: Mapping[str, object]) -> list[str]:
    return [program, *(f"--{name}={value}" for name, value in flags.items())]


def _apiserver(layout: Layout) -> list[str]:
    return command(
        "kube-apiserver",
        {
            "etcd-servers": _ETCD_URL,
            "bind-address": ADDRESS,
            "advertise-address": ADDRESS,
            "tls-cert-file": "apiserver.crt",
            "tls-private-key-file": "apiserver.key",
            "client-ca-file": "ca.crt",
            "token-auth-file": "tokens.csv",
            "authorization-mode": "Node,RBAC",
            "enable-admission-plugins": "NodeRestriction,OwnerReferencesPermissionEnforcement",
            "service-cluster-ip-range": SERVICE_RANGE,
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": "sa.key",
            "service-account-signing-key-file": "sa.key",
            "kubelet-client-certificate": "apiserver.crt",
            "kubelet-client-key": "apiserver.key",
            "kubelet-preferred-address-types": "InternalIP",
            "audit-policy-file": "audit-policy.json",
            "audit-log-path": layout.audit_log,
            "audit-log-maxsize": 4096,
            # A lost node's pods are evicted after seconds, not the usual five minutes.
            "default-unreachable-toleration-seconds": 5,
        },
    )
