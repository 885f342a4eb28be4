"""Runs one node: containerd, the kubelet and kube-proxy, in namespaces inside the cluster's."""

import json
import os
import resource
import socket
import subprocess
import sys
from pathlib import Path

from sandbox import cgroups, images, linux
from sandbox.layout import ADDRESS, NODES, POD_RANGE, Layout, Node
from sandbox.linux import call, ip, set_network_option
from sandbox.parts import command
from sandbox.paths import DEBIAN
from sandbox.waiting import wait_for

_CONTAINERD_SOCKET = Path("/run/containerd/containerd.sock")

# The kubelet would set these for the whole machine, so files with these values are mounted there.
_KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}

_CONTAINERD_CONFIG = """\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "{plugins}", conf_dir = "{folder}/cni"}}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
base_runtime_spec = "{folder}/runtime-spec.json"
"""


def boot(layout: Layout, node: Node) -> None:
    cgroups.join(map(Path, layout.cgroup_list.read_text().splitlines()), node.name)
    _connect_network(node)
    linux.unshare(linux.MOUNTS | linux.CGROUPS | linux.HOSTNAME | linux.IPC)
    call("mount", "--make-rprivate", "/")
    cgroups.mount_as_root()
    linux.unshare(linux.PIDS)
    if init := os.fork():
        (layout.folder / f"{node.name}.pid").write_text(str(init))  # killing it stops the node
        return
    socket.sethostname(node.name)
    _mount_private_folders(layout.folder / node.name)
    _start_containerd(layout, node)
    _start_kubelet(layout, node)
    _start_proxy(layout, node)
    os.execvp("tini", ["tini", "--", "sleep", "infinity"])


def _connect_network(node: Node) -> None:
    ip(
        f"netns add {node.name}",
        f"link add {node.name} type veth peer name eth0 netns {node.name}",
        f"link set {node.name} master nodes up",
        f"route replace {node.pod_range} via {node.address}",
    )
    linux.join_network(Path("/run/netns", node.name))
    ip(
        f"netns delete {node.name}",  # only the name: the network now lasts as long as the node
        "link set lo up",
        f"address add {node.address}/24 dev eth0",
        "link set eth0 up",
        f"route add default via {ADDRESS}",
    )
    set_network_option("ipv4/ip_forward", 1)
    set_network_option("bridge/bridge-nf-call-iptables", 1)


def _mount_private_folders(folder: Path) -> None:
    call("mount", "-t", "proc", "proc", "/proc")
    call("mount", "-t", "tmpfs", "run", "/run")
    for name in ("var/lib", "var/log"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        call("mount", "--bind", folder / name, f"/{name}")
    for name, value in _KERNEL_SETTINGS.items():
        stand_in = Path("/run", name.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        call("mount", "--bind", stand_in, f"/proc/sys/{name}")
    call("mount", "--make-rshared", "/")


def _start_containerd(layout: Layout, node: Node) -> None:
    bridge = {
        "type": "bridge",
        "bridge": "pods",
        "isDefaultGateway": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "subnet": node.pod_range},
    }
    network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
    layout.write(f"{node.name}/cni/pods.conflist", network)
    layout.write(f"{node.name}/runtime-spec.json", _runtime_spec())
    folder = layout.folder / node.name
    config = folder / "containerd.toml"
    config.write_text(
        _CONTAINERD_CONFIG.format(pause=images.PAUSE, plugins=DEBIAN / "usr/lib/cni", folder=folder)
    )
    _spawn(layout.log(f"{node.name}-containerd"), ["containerd", f"--config={config}"])
    wait_for(_CONTAINERD_SOCKET.exists, "containerd")
    for archive in layout.images.glob("*.tar"):
        call("ctr", "--namespace=k8s.io", "images", "import", archive)


def _runtime_spec() -> object:
    """Returns the base OCI spec of every container.

    It mounts the host's folders, so that pods need no hostPath volume.
    """
    spec = json.loads(call("ctr", "oci", "spec"))
    del spec["process"]["rlimits"], spec["linux"]["cgroupsPath"]
    spec["mounts"] = [mount for mount in spec["mounts"] if mount["destination"] != "/run"] + [
        {"destination": inside, "source": str(host), "type": "bind", "options": ["rbind", "ro"]}
        for inside, host in images.host_folders().items()
    ]
    return spec


def _start_kubelet(layout: Layout, node: Node) -> None:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{_CONTAINERD_SOCKET}",
        "authentication": {"x509": {"clientCAFile": str(layout.folder / "ca.crt")}},
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "cgroupDriver": "cgroupfs",
        "failCgroupV1": False,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "volumePluginDir": "/run/flex",
        # The node shares the host: it raises no limit, and the host's disk is not its concern.
        "protectKernelDefaults": True,
        "oomScoreAdj": 0,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "evictionHard": dict.fromkeys(
            ("memory.available", "nodefs.available", "imagefs.available"), "0%"
        ),
        "imageGCHighThresholdPercent": 100,
    }
    flags = {
        "config": layout.write(f"{node.name}/kubelet.json", config),
        "kubeconfig": layout.kubeconfig(node.name),
        "node-ip": node.address,
    }
    _spawn(layout.log(f"{node.name}-kubelet"), command("kubelet", flags))


def _start_proxy(layout: Layout, node: Node) -> None:
    flags = {
        "kubeconfig": layout.kubeconfig("proxy"),
        "proxy-mode": "nftables",
        "feature-gates": "NFTablesProxyMode=true",  # off by default before Kubernetes 1.31
        "cluster-cidr": POD_RANGE,
        "conntrack-max-per-core": 0,
        "oom-score-adj": 0,
    }
    # kube-proxy backs off for a long time if its Node does not exist yet.
    find_node = ("kubectl", f"--kubeconfig={layout.kubeconfig('admin')}", "wait", "--for=create")
    call(*find_node, "--timeout=300s", f"node/{node.name}")
    _spawn(layout.log(f"{node.name}-proxy"), command("kube-proxy", flags))


def _spawn(log: Path, program: list[str]) -> None:
    with log.open("ab") as output:
        subprocess.Popen(program, stdout=output, stderr=output)


if __name__ == "__main__":
    boot(Layout(sys.argv[1]), NODES[sys.argv[2]])
