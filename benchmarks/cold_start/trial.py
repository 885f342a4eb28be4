"""One start, timed as a client sees it: through a Service, to the first streamed token."""

import json
import socket
import subprocess
import time
import urllib.parse
import urllib.request
import uuid
from dataclasses import dataclass, field
from http.client import HTTPException
from pathlib import Path

from benchmarks.cold_start.pods import MODEL_NAME, Spec
from sandbox.cluster import Cluster
from sandbox.kubectl import Kubectl
from sandbox.paths import tool
from sandbox.waiting import wait_for
from shardlift.contract.layout import HTTP_PORT, REPORT_PATH, REPORT_PORT
from shardlift.contract.reports import ReplicaReport

_SERVICE = "race"


@dataclass(frozen=True)
class Result:
    seconds: float
    token: str
    bytes_received: int
    """By the node, from the store and from anything else."""
    phases: dict[str, float] = field(default_factory=dict)


def make_service(kubectl: Kubectl) -> None:
    spec = {"selector": {"app": _SERVICE}, "ports": [{"port": 80, "targetPort": HTTP_PORT}]}
    kubectl.apply(
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": _SERVICE}, "spec": spec}
    )


def limit_link(cluster: Cluster, bytes_a_second: float | None) -> None:
    """What the node can receive."""
    shaper = ["pfifo"]
    if bytes_a_second:
        shaper = ["tbf", "rate", f"{bytes_a_second * 8:.0f}bit", "burst", "4mb", "latency", "20ms"]
    command = (tool("tc"), "qdisc", "replace", "dev", "node1", "root", *shaper)
    subprocess.run(cluster.command(*command), check=True)


def _bytes_received() -> int:
    """This process is in the cluster's network, at the other end of the node's link."""
    lines = Path("/proc/thread-self/net/dev").read_text().splitlines()
    (counts,) = (line.partition(":")[2] for line in lines if line.strip().startswith("node1:"))
    return int(counts.split()[8])


def time_start(kubectl: Kubectl, spec: Spec) -> Result:
    received = _bytes_received()
    name, url = f"race-{uuid.uuid4().hex[:6]}", kubectl.url(_SERVICE)
    metadata = {"name": name, "labels": {"app": _SERVICE, "apps.kubernetes.io/pod-index": "0"}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    kubectl.run("create", "--validate=false", "--filename=-", input=json.dumps(pod))
    created = time.time()
    try:
        (token,) = wait_for(
            lambda: _try_first_token(url),
            f"{name} to answer",
            timeout=600,
            interval=0.05,
            ignore=(OSError, HTTPException),
        )
        answered = time.time()
        has_loader = any("restartPolicy" in each for each in spec.get("initContainers", ()))
        phases = _phases(kubectl, name, created, answered) if has_loader else {}
    finally:
        kubectl.run("delete", "pod", name, "--grace-period=1")
    return Result(answered - created, token, _bytes_received() - received, phases)


def _try_first_token(url: str) -> tuple[str]:
    address = urllib.parse.urlsplit(url)
    # With no endpoint the proxy refuses only a few connections a second, and drops the rest.
    socket.create_connection((str(address.hostname), address.port or 80), timeout=0.05).close()
    return (first_token(url, MODEL_NAME),)


def first_token(url: str, model: str) -> str:
    body = {"model": model, "prompt": "The capital of France is", "temperature": 0}
    request = urllib.request.Request(
        f"{url}/v1/completions",
        json.dumps(body | {"max_tokens": 1, "stream": True}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=600) as response:
        # During a long wait the gateway sends comment lines first.
        event = next(line for line in response if line.startswith(b"data: "))
    return str(json.loads(event.removeprefix(b"data: "))["choices"][0]["text"])


def _phases(kubectl: Kubectl, name: str, created: float, answered: float) -> dict[str, float]:
    url = f"http://{kubectl.get('pod', name)['status']['podIP']}:{REPORT_PORT}{REPORT_PATH}"
    with urllib.request.urlopen(url, timeout=30) as response:
        report = ReplicaReport.model_validate_json(response.read())
    if (
        report.fallback
        or report.weights == "Checkpoint"
        or not report.engine_started_at
        or not report.ready_at
    ):
        raise RuntimeError(f"{name} did not stream the weights that it was given: {report}")
    return {
        "pod": report.engine_started_at - created,
        **report.phases,
        "probeAndRequest": answered - report.ready_at,
    }
