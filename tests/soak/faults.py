"""Carries out the faults of a schedule on the embedded cluster."""

import contextlib
import json
import os
import signal
import urllib.request
from collections.abc import Callable
from pathlib import Path

import psutil

from sandbox.chart import OPERATOR_NAMESPACE, RELEASE
from sandbox.cluster import Cluster
from sandbox.kubectl import Kubectl, condition
from shardlift.contract.admission import Presence
from shardlift.contract.layout import READY_PATH, READY_PORT
from tests.soak.history import History, Injection, SpecVersion
from tests.soak.schedule import Fault, Kind
from tests.soak.specs import GATEWAY, POOL, GatewaySpec
from tests.support.gateways import live

_POD_FAULTS = (Kind.DELETE, Kind.KILL, Kind.HANG, Kind.FREEZE)
_PARTS = {"apiserver": "apiserver", "store": "minio"}
_LISTEN = "0A"
_RESOURCES = {"pool": ("slp", POOL), "gateway": ("slg", GATEWAY)}


class Injector:
    def __init__(
        self, cluster: Cluster, kube: Kubectl, history: History, clock: Callable[[], float]
    ) -> None:
        self._cluster, self._kube, self._history, self._clock = cluster, kube, history, clock
        self._system = cluster.kubectl(OPERATOR_NAMESPACE)
        self._servers: list[psutil.Process] = []

    def prepare(self, fault: Fault) -> Injection | None:
        """Chooses the fault's pod, if it needs one. None if no pod of that role serves."""
        if fault.kind not in _POD_FAULTS:
            return Injection(fault, self._clock())
        is_operator = fault.target == "operator"
        pods = self._system.list("pods") if is_operator else live(self._kube, fault.target)
        ready = {
            pod["metadata"]["name"]: pod["status"]["podIP"]
            for pod in pods
            if condition(pod, "Ready").get("status") == "True"
        }
        names = sorted(ready)
        if not names:
            return None
        first = fault.number % len(names)
        if fault.kind not in (Kind.HANG, Kind.FREEZE):
            return Injection(fault, self._clock(), names[first])
        for name in names[first:] + names[:first]:
            if presence := _awake_engine(ready[name]):
                # A pool's pod has parked engines too.
                processes = self._cluster.pod_processes(name)
                self._servers = [each for each in processes if _listens(each, presence.port)]
                if self._servers:
                    return Injection(fault, self._clock(), name, deployment=presence.deployment)
        return None

    def inject(self, injection: Injection) -> None:
        # It is recorded first, since a request can fail before the action returns.
        self._history.injections.append(injection)
        fault, pod = injection.fault, injection.pod or ""
        match fault.kind:
            case Kind.DELETE:
                self._kube.run("delete", "pod", pod, "--wait=false", "--ignore-not-found")
            case Kind.KILL:
                _send(signal.SIGKILL, self._cluster.pod_processes(pod))
            case Kind.HANG:
                _send(signal.SIGUSR1, self._servers)
            case Kind.FREEZE:
                _send(signal.SIGSTOP, self._servers)
            case Kind.STOP | Kind.START if fault.target == "operator":
                replicas = int(fault.kind == Kind.START)
                self._system.run("scale", f"deployment/{RELEASE}", f"--replicas={replicas}")
            case Kind.STOP:
                self._cluster.stop(_PARTS[fault.target])
            case Kind.START:
                self._cluster.start(_PARTS[fault.target])
            case Kind.RESTART:
                annotation = f"shardlift.dev/restart={fault.number}"
                self._kube.run("annotate", *_RESOURCES[fault.target], "--overwrite", annotation)
            case Kind.ROLL_OUT:
                engine = {"args": [f"--seed={fault.number}"]}
                self._kube.patch("sld", fault.target, {"spec": {"engine": engine}})
            case Kind.SCALE:
                before = self._kube.get("sld", fault.target)["spec"]["scaling"]["minReplicas"]
                scaling = {"minReplicas": 1 if before > 1 else 2}
                self._kube.patch("sld", fault.target, {"spec": {"scaling": scaling}})
            case Kind.EDIT if fault.spec:
                self._edit_gateway(fault.spec)
        injection.ended = self._clock()

    def _edit_gateway(self, spec: GatewaySpec) -> None:
        self._history.versions.append(version := SpecVersion(spec, self._clock()))
        text = json.dumps(spec.manifest())
        stored = self._kube.run("apply", "--filename=-", "--output=json", input=text)
        version.generation = json.loads(stored)["metadata"]["generation"]


def _awake_engine(address: str) -> Presence | None:
    """Returns the Presence of the pod at this address, or None if it has no engine awake."""
    try:
        with urllib.request.urlopen(
            f"http://{address}:{READY_PORT}{READY_PATH}", timeout=5
        ) as said:
            presence = Presence.model_validate_json(said.read())
    except OSError:
        return None
    return presence if presence.deployment else None


def _listens(process: psutil.Process, port: int) -> bool:
    """Whether the process has this port. psutil sees only its own network namespace."""
    folder = Path(f"/proc/{process.pid}")
    try:
        rows = [line.split() for line in (folder / "net/tcp").read_text().splitlines()[1:]]
        held = {Path(os.path.realpath(file)).name for file in folder.glob("fd/*")}
    except OSError:
        return False
    return any(
        row[1].endswith(f":{port:04X}") and row[3] == _LISTEN and f"socket:[{row[9]}]" in held
        for row in rows
    )


def _send(number: signal.Signals, processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
