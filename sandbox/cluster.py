"""A cluster that is up: running things in it, and stopping and starting its parts."""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import psutil

from sandbox import audit, linux, parts, paths
from sandbox.credentials import write_kubeconfig
from sandbox.kubectl import Kubectl, KubectlError, condition
from sandbox.layout import (
    ADDRESS,
    NODES,
    PROMETHEUS_ADDRESS,
    SERVICE_RANGE,
    STORE_ADDRESS,
    Layout,
)
from sandbox.linux import call
from sandbox.paths import SandboxError
from sandbox.servers import answers
from sandbox.store import Bucket, Store
from sandbox.waiting import Result, wait_for

GPU_RESOURCE = "nvidia.com/gpu"
GPUS_A_NODE = 4
BUCKET = "shardlift"
_START_SECONDS = 300


def bare_environment(layout: Layout) -> dict[str, str]:
    """For the cluster's own processes, which inherit none of the caller's variables.

    SANDBOX_KUBERNETES may name a folder with the programs of another Kubernetes release.
    """
    kubernetes = Path(os.environ.get("SANDBOX_KUBERNETES") or paths.TOOLS)
    paths.installed(kubernetes / "kubelet")
    return {
        "PATH": f"{kubernetes}:{paths.TOOLS}:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(layout.folder),
        "PYTHONPATH": str(paths.CHECKOUT),
        "SHARDLIFT_CACHE": str(paths.CACHE),
    }


@dataclass(frozen=True)
class Cluster:
    layout: Layout
    init_pid: int

    address = ADDRESS
    """Pods reach a server that listens here."""
    prometheus_url = f"http://{PROMETHEUS_ADDRESS}"

    @property
    def kubeconfig(self) -> Path:
        return self.layout.kubeconfig("admin")

    @cached_property
    def bucket(self) -> Bucket:
        """The chart's store. It answers a process that has entered the cluster."""
        return Bucket(Store(f"http://{STORE_ADDRESS}"), BUCKET)

    @property
    def environment(self) -> dict[str, str]:
        """What points kubectl and helm at this cluster, and keeps their files in its folder."""
        folder = self.layout.folder
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(folder / "kubectl"),
            **{f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def enter(self) -> None:
        """Move this thread, and all that it starts, into the cluster's network for good."""
        linux.join_network(self._network)
        os.environ.update(self.environment, PATH=f"{paths.TOOLS}:{os.environ['PATH']}")
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]

    def in_network(self, work: Callable[[], Result]) -> Result:
        """Do some work in the cluster's network, and stay outside it."""
        with ThreadPoolExecutor(1, "", linux.join_network, (self._network,)) as thread:
            return thread.submit(work).result()

    def command(self, *command: str) -> list[str]:
        """The command, made to run in the cluster's network."""
        variables = (f"{name}={value}" for name, value in self.environment.items())
        return ["nsenter", f"--target={self.init_pid}", "--net", "env", *variables, *command]

    def kubectl(self, namespace: str = "default") -> Kubectl:
        return Kubectl(self.command(paths.tool("kubectl")), namespace)

    def helm(self, *arguments: str) -> str:
        return call(*self.command(paths.tool("helm"), *arguments), label=f"helm {arguments[0]}")

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        token = self.kubectl(namespace).run("create", "token", service_account, "--duration=24h")
        return write_kubeconfig(self.layout, f"{namespace}.{service_account}", token.strip())

    def audit(self, since: float = 0) -> list[audit.Request]:
        """The requests of service accounts outside kube-system, from a Unix time on."""
        return audit.read_requests(self.layout.audit_log, since)

    def start(self, *names: str) -> None:
        """Start these parts together, and wait until each is ready."""
        self.launch(*names)
        self.wait_until_ready(*names)

    def launch(self, *names: str) -> None:
        commands = parts.commands(self.layout)
        record_pid = 'echo $$ >"$0.pid" && exec "$@"'
        for name in names:
            if self.is_running(name):
                continue
            with self.layout.log(name).open("ab") as log:
                subprocess.run(
                    self._inside("setsid", "--fork", "sh", "-c", record_pid, name, *commands[name]),
                    env=bare_environment(self.layout),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    check=True,
                )
            wait_for(self._pid_file(name).read_text, ignore=FileNotFoundError, interval=0.01)

    def wait_until_ready(self, *names: str) -> None:
        for name in names:
            self._wait(name, self._readiness(name))
        if any(name in NODES for name in names):
            self._route_services()

    def stop(self, name: str) -> None:
        """End a server with no warning, as a crash would. Its disk survives."""
        call(*self._inside("sh", "-c", f"kill -KILL {self._pid_file(name).read_text()}"))
        wait_for(lambda: not self.is_running(name), f"{name} to end")
        self._pid_file(name).unlink()

    @contextlib.contextmanager
    def stopped(self, name: str) -> Iterator[None]:
        self.stop(name)
        try:
            yield
        finally:
            self.start(name)

    @contextlib.contextmanager
    def unplugged(self, node: str) -> Iterator[None]:
        """Pull a node's cable. Not the first node's: Services are reached through that one."""
        link = self._inside(paths.tool("ip"), "link", "set", node)
        call(*link, "down")
        try:
            yield
        finally:
            call(*link, "up")
            self.wait_until_ready(node)

    def pod_processes(self, pod: str) -> list[psutil.Process]:
        """The processes of all of a pod's containers, parents first."""
        found = []
        for process in psutil.Process(self.init_pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.environ().get("HOSTNAME") == pod and process.name() != "pause":
                    found.append(process)
        return found

    def pod_process(self, pod: str) -> int:
        """The host's number for the first process of a pod that has one container."""
        if not (processes := self.pod_processes(pod)):
            raise SandboxError(f"the pod {pod} has no process")
        return processes[0].pid

    @contextlib.contextmanager
    def cut_off_from_api(self, pod: str) -> Iterator[None]:
        """The pod can reach everything but the API server."""
        address = self.kubectl().get("service", "kubernetes")["spec"]["clusterIP"]
        route = ("nsenter", f"--target={self.pod_process(pod)}", "--net", paths.tool("ip"), "route")
        call(*route, "add", "blackhole", address)
        try:
            yield
        finally:
            call(*route, "delete", "blackhole", address)

    def is_running(self, name: str) -> bool:
        try:
            pid = int(self._pid_file(name).read_text())
        except FileNotFoundError:
            return False
        except ValueError:
            return True  # a node is writing the number of its own init
        return Path(f"/proc/{self.init_pid}/root/proc/{pid}").exists()

    def _pid_file(self, name: str) -> Path:
        return self.layout.folder / f"{name}.pid"

    def _inside(self, *command: str) -> list[str]:
        namespaces = ("--net", "--mount", "--pid", "--uts", "--ipc")
        enter = ("nsenter", f"--target={self.init_pid}", *namespaces)
        return [*enter, "env", f"--chdir={self.layout.folder}", *command]

    def _wait(self, name: str, is_ready: Callable[[], object]) -> None:
        def probe() -> object:
            if not self.is_running(name):
                tail = self.layout.log(name).read_text(errors="replace")[-2000:]
                raise SandboxError(f"{name} did not start. Its log ends:\n{tail}")
            return is_ready()

        wait_for(probe, name, timeout=_START_SECONDS, interval=0.3, ignore=KubectlError)

    def _readiness(self, name: str) -> Callable[[], object]:
        kubectl = self.kubectl()

        probes: dict[str, Callable[[], object]] = {
            "apiserver": lambda: kubectl.run("get", "--raw=/readyz"),
            "controllers": lambda: kubectl.run("get", "sa/default", "cm/kube-root-ca.crt"),
            "minio": lambda: self._answers(f"http://{STORE_ADDRESS}/minio/health/cluster"),
            "prometheus": lambda: self._answers(f"{self.prometheus_url}/-/ready"),
        }
        if name in NODES:
            return lambda: self._node_is_ready(name)
        return probes.get(name, lambda: True)

    def _node_is_ready(self, name: str) -> bool:
        kubectl = self.kubectl()
        node = kubectl.get("node", name)
        gpus = {GPU_RESOURCE: str(GPUS_A_NODE)}
        # A kubelet that starts zeroes the resources that it does not know.
        if not gpus.items() <= node["status"].get("allocatable", {}).items():
            kubectl.patch(
                "node", name, {"status": {"capacity": gpus, "allocatable": gpus}}, "status"
            )
            return False
        ready, booted = condition(node, "Ready"), self._pid_file(name).stat().st_mtime
        return (
            ready.get("status") == "True"
            and datetime.fromisoformat(ready["lastHeartbeatTime"]).timestamp() >= int(booted)
            and not node["spec"].get("taints")
            and self._answers(f"http://{NODES[name].address}:10256/livez")  # kube-proxy
        )

    def _answers(self, url: str) -> bool:
        return self.in_network(lambda: answers(url))

    @property
    def _network(self) -> Path:
        return Path(f"/proc/{self.init_pid}/ns/net")

    def _route_services(self) -> None:
        """From outside the nodes, Services are reached through one node's kube-proxy."""
        if node := next((node for node in NODES.values() if self.is_running(node.name)), None):
            route = ("route", "replace", SERVICE_RANGE, "via", node.address)
            call(*self._inside(paths.tool("ip"), *route))
