"""The process that holds a cluster's namespaces, and clears up when the cluster ends.

All of a cluster runs below one init process. When that dies, the kernel ends the rest and drops
their mounts, links and rules, which leaves only cgroups and files to remove.
"""

import os
import shutil
import socket
import sys
from pathlib import Path

from sandbox import cgroups, linux
from sandbox.layout import ADDRESS, Layout
from sandbox.linux import call, ip, set_network_option
from sandbox.paths import SandboxError


def clear_up(layout: Layout) -> None:
    """Removes a stopped cluster's cgroups and files."""
    if layout.cgroup_list.exists():
        cgroups.remove(map(Path, layout.cgroup_list.read_text().splitlines()))
    if layout.folder.exists():
        shutil.rmtree(layout.folder)


def _set_up_namespaces(layout: Layout) -> None:
    call("mount", "--make-rprivate", "/")
    call("mount", "-t", "proc", "proc", "/proc")
    resolver = Path("/etc/resolv.conf").resolve()
    call("mount", "-n", "-t", "tmpfs", "run", "/run")
    if resolver.is_relative_to("/run"):  # as under systemd-resolved
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    (layout.folder / "resolv.conf").write_text(f"nameserver {ADDRESS}\n")
    call("mount", "--bind", layout.folder / "resolv.conf", resolver)
    socket.sethostname("localhost")
    # There is no default route, and no link to the host: nothing in here can reach out.
    ip(
        "link set lo up",
        "link add nodes address 02:00:00:00:00:01 type bridge",
        f"address add {ADDRESS}/24 dev nodes",
        "link set nodes up",
    )
    set_network_option("ipv4/ip_forward", 1)
    set_network_option("ipv4/conf/all/send_redirects", 0)
    set_network_option("ipv4/conf/nodes/send_redirects", 0)
    set_network_option("bridge/bridge-nf-call-iptables", 0)


def keep(layout: Layout, holder: list[str]) -> None:
    """Creates the cluster's namespaces, runs `holder` in them, and cleans up when it exits."""
    outer_pid = os.pipe()
    linux.unshare(linux.PIDS)
    if init := os.fork():
        os.write(outer_pid[1], str(init).encode())
        os.waitpid(init, 0)
        # After a failed start, `lifecycle.up` cleans up, since it reads the log first.
        if layout.init_pid.exists():
            clear_up(layout)
            layout.lock.unlink()
        return
    linux.unshare(linux.NETWORK | linux.MOUNTS | linux.HOSTNAME | linux.IPC)
    _set_up_namespaces(layout)
    staging = layout.init_pid.with_suffix(".partial")
    staging.write_bytes(os.read(outer_pid[0], 32))
    staging.rename(layout.init_pid)
    os.execvp("tini", ["tini", "--", *holder])


if __name__ == "__main__":
    try:
        keep(Layout(sys.argv[1]), sys.argv[2:])
    except SandboxError as error:
        sys.exit(str(error))
