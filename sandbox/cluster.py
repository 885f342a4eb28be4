"""Runs commands in a running cluster, and stops and starts its components."""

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
    """Returns the environment of the cluster's processes, which inherit nothing from the caller.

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
    """A running embedded cluster. `init_pid` is the process that holds its namespaces."""

    layout: Layout
    init_pid: int

    address = ADDRESS
    """The address on which a test's own server must listen for pods to reach it."""
    prometheus_url = f"http://{PROMETHEUS_ADDRESS}"

    @property
    def kubeconfig(self) -> Path:
        return self.layout.kubeconfig("admin")

    @cached_property
    def bucket(self) -> Bucket:
        """The bucket that the chart uses as its store. It is reachable only after `enter()`."""
        return Bucket(Store(f"http://{STORE_ADDRESS}"), BUCKET)

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point kubectl and helm at this cluster and at its folder."""
        folder = self.layout.folder
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(folder / "kubectl"),
            **{f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def enter(self) -> None:
        """Moves this thread, and all that it starts, into the cluster's network permanently."""
        linux.join_network(self._network)
        os.environ.update(self.environment, PATH=f"{paths.TOOLS}:{os.environ['PATH']}")
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]

    def in_network(self, work: Callable[[], Result]) -> Result:
        """Calls `work` on a thread in the cluster's network, and returns its result."""
        with ThreadPoolExecutor(1, "", linux.join_network, (self._network,)) as thread:
            return thread.submit(work).result()

    def command(self, *command: str) -> list[str]:
        """Returns a command line that runs `command` in the cluster's network."""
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
        """Returns the requests of service accounts outside kube-system, since a Unix time."""
        return audit.read_requests(self.layout.audit_log, since)

    def start(self, *names: str) -> None:
        """Starts these components together, and waits until each is ready."""
        self.launch(*names)
        self.wait_until_ready(*names)

    def launch(self, *names: str) -> None:
        """Starts those of these components that are not running, without waiting for readiness."""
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
        """Kills a component with SIGKILL, as a crash would. Its files are kept."""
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
        """Disconnects a node from the network for the length of the block.

        Do not use it on the first node, through which Services are reached.
        """
        link = self._inside(paths.tool("ip"), "link", "set", node)
        call(*link, "down")
        try:
            yield
        finally:
            call(*link, "up")
            self.wait_until_ready(node)

    def pod_processes(self, pod: str) -> list[psutil.Process]:
        """Returns the processes of all of a pod's containers, parents first."""
        found = []
        for process in psutil.Process(self.init_pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.environ().get("HOSTNAME") == pod and process.name() != "pause":
                    found.append(process)
        return found

    def pod_process(self, pod: str) -> int:
        """Returns the host's PID of the first process of a pod that has one container."""
        if not (processes := self.pod_processes(pod)):
            raise SandboxError(f"the pod {pod} has no process")
        return processes[0].pid

    @contextlib.contextmanager
    def cut_off_from_api(self, pod: str) -> Iterator[None]:
        """Blocks a pod's traffic to the API server, and no other, for the length of the block."""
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
            return True  # a node is writing the PID of its own init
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
        """Routes Service addresses through one node's kube-proxy, for clients outside the nodes."""
        if node := next((node for node in NODES.values() if self.is_running(node.name)), None):
            route = ("route", "replace", SERVICE_RANGE, "via", node.address)
            call(*self._inside(paths.tool("ip"), *route))
