"""Gives each node its own cgroup, which the node sees as the root. Works on cgroup v1 and v2."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from sandbox.linux import call
from sandbox.paths import SandboxError
from sandbox.waiting import wait_for

ROOT = Path("/sys/fs/cgroup")
_KUBELET_NEEDS = {"cpu", "cpuset", "memory", "pids"}


def is_v2(root: Path = ROOT) -> bool:
    return (root / "cgroup.controllers").exists()


def memberships(listing: str) -> dict[str, str]:
    """Parses /proc/PID/cgroup into the process's path in each hierarchy.

    The keys are the hierarchies' controllers, or "" for v2.
    """
    rows = (line.split(":", 2) for line in listing.splitlines())
    return {controllers: path.lstrip("/") for _, controllers, path in rows}


def choose_parents(listing: str, root: Path = ROOT) -> list[Path]:
    """Returns the cgroups under which a cluster's cgroups are made.

    They are as near to the caller's as possible, so that its limits still apply.
    """
    own = memberships(listing)
    if not is_v2(root):
        mounts = {root / name.removeprefix("name="): path for name, path in own.items() if name}
        return [mount / path for mount, path in mounts.items() if mount.is_dir()]
    # A v2 cgroup that holds processes cannot hand controllers down, so look above it too.
    caller = root / own[""]
    for parent in (caller, *caller.parents):
        if (
            parent.is_relative_to(root)
            and _words(parent / "cgroup.subtree_control") >= _KUBELET_NEEDS
        ):
            return [parent]
    needs = " ".join(f"+{name}" for name in sorted(_KUBELET_NEEDS))
    raise SandboxError(
        "no cgroup hands down the controllers that the kubelet needs. "
        f"Run: echo '{needs}' > {root}/cgroup.subtree_control"
    )


def join(clusters: Iterable[Path], node: str) -> None:
    """Makes a node's cgroup under each of the cluster's cgroups, and moves this process there."""
    for cluster in clusters:
        _make(cluster)
        if is_v2():
            _hand_down_controllers(cluster)
        _make(cluster / node)
        (cluster / node / "cgroup.procs").write_text(str(os.getpid()))


def mount_as_root() -> None:
    """Remounts /sys so that this process's cgroup appears as the root.

    The caller must be in new mount and cgroup namespaces.
    """
    v2 = is_v2()
    hierarchies = [name for name in memberships(Path("/proc/self/cgroup").read_text()) if name]
    call("umount", "--recursive", "--lazy", "/sys")
    call("mount", "-t", "sysfs", "sysfs", "/sys")
    if v2:
        call("mount", "-t", "cgroup2", "cgroup2", ROOT)
        _make(ROOT / "init")
        (ROOT / "init/cgroup.procs").write_text(str(os.getpid()))
        _hand_down_controllers(ROOT)
        return
    call("mount", "-t", "tmpfs", "cgroup", ROOT)
    for name in hierarchies:
        mount = ROOT / name.removeprefix("name=")
        mount.mkdir()
        options = f"none,{name}" if name.startswith("name=") else name
        call("mount", "-t", "cgroup", "-o", options, "cgroup", mount)
        if "," in name:
            for controller in name.split(","):
                (ROOT / controller).symlink_to(name)


def remove(cgroups: Iterable[Path]) -> None:
    """Remove these trees, once the kernel has finished with their dying processes."""

    def all_gone() -> bool:
        for folder in [folder for top in tops for folder, _, _ in os.walk(top, topdown=False)]:
            with contextlib.suppress(FileNotFoundError):
                os.rmdir(folder)
        return True

    tops = list(cgroups)
    wait_for(all_gone, "the cluster's cgroups to empty", ignore=OSError)


def _make(cgroup: Path) -> None:
    cgroup.mkdir(exist_ok=True)
    if not is_v2():
        for name in ("cpuset.cpus", "cpuset.mems"):  # v1 starts them empty, which admits nobody
            if (cgroup / name).exists():
                (cgroup / name).write_text((cgroup.parent / name).read_text())


def _hand_down_controllers(cgroup: Path) -> None:
    controllers = " ".join(f"+{name}" for name in _words(cgroup / "cgroup.controllers"))
    (cgroup / "cgroup.subtree_control").write_text(controllers)


def _words(file: Path) -> set[str]:
    return set(file.read_text().split())
