"""A cluster's addresses and files. Each cluster has its own network, with the same addresses."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from sandbox.paths import CACHE, SandboxError

ADDRESS = "10.200.0.1"
"""Where the control plane, DNS, the store and Prometheus listen."""
API_URL = f"https://{ADDRESS}:6443"
STORE_ADDRESS = f"{ADDRESS}:9000"
PROMETHEUS_ADDRESS = f"{ADDRESS}:9090"
SERVICE_RANGE, API_SERVICE_ADDRESS = "10.96.0.0/16", "10.96.0.1"
POD_RANGE = "10.244.0.0/16"


@dataclass(frozen=True)
class Node:
    name: str
    address: str
    pod_range: str


NODES = {
    f"node{index}": Node(f"node{index}", f"10.200.0.1{index}", f"10.244.{index}.0/24")
    for index in (1, 2)
}


@dataclass(frozen=True)
class Layout:
    """The paths of the files of the cluster that has this name."""

    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,30}", self.name):
            raise SandboxError(f"{self.name!r} cannot name a cluster: use a-z, 0-9 and hyphens")

    @property
    def folder(self) -> Path:
        return CACHE / "clusters" / self.name

    @property
    def lock(self) -> Path:
        """The file that `sandbox.keeper` keeps locked while any part of the cluster exists."""
        return self.folder.with_suffix(".lock")

    @property
    def init_pid(self) -> Path:
        return self.folder / "init.pid"

    @property
    def cgroup_list(self) -> Path:
        return self.folder / "cgroups"

    @property
    def images(self) -> Path:
        return self.folder / "images"

    @property
    def audit_log(self) -> Path:
        return self.log("audit")

    def log(self, part: str) -> Path:
        return self.folder / "logs" / f"{part}.log"

    def kubeconfig(self, user: str) -> Path:
        return self.folder / f"{user}.kubeconfig"

    def write(self, name: str, document: object) -> Path:
        """Writes a configuration file as JSON, which is also YAML, and returns its path."""
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(document, indent=2))
        return file
