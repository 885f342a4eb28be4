"""Starts, finds and stops embedded clusters."""

import compileall
import contextlib
import fcntl
import os
import platform
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from sandbox import cgroups, images, parts, paths
from sandbox.cluster import BUCKET, Cluster, bare_environment
from sandbox.credentials import write_credentials
from sandbox.keeper import clear_up
from sandbox.layout import NODES, Layout
from sandbox.paths import SandboxError
from sandbox.waiting import wait_for

_HOST_PROGRAMS = {"nsenter": "util-linux", "mount": "mount", "openssl": "openssl", "gcc": "gcc"}


def check_prerequisites() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise SandboxError("the embedded cluster runs on x86-64 Linux only. Use a virtual machine.")
    if os.geteuid() != 0:
        raise SandboxError("the embedded cluster makes namespaces and cgroups. Run this as root.")
    for program, package in _HOST_PROGRAMS.items():
        if not shutil.which(program):
            raise SandboxError(f"{program} is missing. On Debian: apt-get install {package}")
    paths.tool("kubelet")


def find_cluster(name: str) -> Cluster:
    layout = Layout(name)
    with contextlib.suppress(FileNotFoundError), layout.lock.open() as lock:
        if not _take(lock):
            return Cluster(layout, int(layout.init_pid.read_text()))
    raise SandboxError(f"no cluster named {name} is up. Run: python -m sandbox up --name {name}")


def up(name: str, nodes: int, archives: Sequence[Path] = (), *, tie: int | None = None) -> Cluster:
    """Start a cluster whose nodes also hold the images in `archives`.

    With `tie`, a pipe's reading end, the cluster ends when the pipe's last writer does.
    """
    check_prerequisites()
    layout = Layout(name)
    layout.lock.parent.mkdir(parents=True, exist_ok=True)
    lock = layout.lock.open("w")
    if not _take(lock):
        lock.close()
        raise SandboxError(
            f"cluster {name} is already up. Run: python -m sandbox down --name {name}"
        )
    try:
        with lock:
            _prepare(layout, nodes, archives)
            cluster = _start_keeper(layout, lock, tie)
        _start_parts(cluster, list(NODES)[:nodes])
    except BaseException:
        down(name)
        raise
    return cluster


def down(name: str) -> None:
    """Stops a cluster if it is running, and removes its cgroups and files."""
    layout = Layout(name)
    layout.lock.parent.mkdir(parents=True, exist_ok=True)
    with layout.lock.open("a") as lock:

        def has_ended() -> bool:
            if _take(lock):
                return True
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                _kill_init(layout)
            return False

        wait_for(has_ended, f"cluster {name} to end", timeout=300)
        clear_up(layout)  # in case the keeper was killed, or the host restarted
        layout.lock.unlink(missing_ok=True)


@contextlib.contextmanager
def running_cluster(
    nodes: int = 2, name: str = "", archives: Sequence[Path] = ()
) -> Iterator[Cluster]:
    """Yields a new cluster, which ends with the block, or with this process if that is killed."""
    name = name or f"run-{os.urandom(4).hex()}"
    reading_end, writing_end = os.pipe()
    with open(reading_end), open(writing_end, "w"):
        cluster = up(name, nodes, archives, tie=reading_end)
        try:
            yield cluster
        finally:
            down(name)


def _take(lock: IO[str]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _kill_init(layout: Layout) -> None:
    pid = int(layout.init_pid.read_text())
    # The PID may have passed to another process since the cluster's init died.
    if Path(f"/proc/{pid}/cwd").readlink() == layout.folder.resolve():
        os.kill(pid, signal.SIGKILL)


def _prepare(layout: Layout, nodes: int, archives: Sequence[Path]) -> None:
    clear_up(layout)
    layout.folder.mkdir(mode=0o700)
    layout.log("keeper").parent.mkdir()
    write_credentials(layout)
    parts.write_configuration(layout)
    if not nodes:
        return
    parents = cgroups.choose_parents(Path("/proc/self/cgroup").read_text())
    own = f"shardlift-{layout.name}-{os.urandom(2).hex()}"
    layout.cgroup_list.write_text("".join(f"{parent / own}\n" for parent in parents))
    images.write_images(layout.images)
    for index, archive in enumerate(archives):
        (layout.images / f"{index}.tar").symlink_to(archive.resolve())
    for package in ("loader", "operator"):  # pods cannot write their own bytecode
        compileall.compile_dir(paths.CHECKOUT / package, quiet=2)


def _start_keeper(layout: Layout, lock: IO[str], tie: int | None) -> Cluster:
    holder = ["sleep", "infinity"] if tie is None else ["cat"]
    with layout.log("keeper").open("wb") as log:
        keeper = subprocess.Popen(
            [sys.executable, "-m", "sandbox.keeper", layout.name, *holder],
            env=bare_environment(layout),
            cwd=layout.folder,
            stdin=subprocess.DEVNULL if tie is None else tie,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    wait_for(lambda: layout.init_pid.exists() or keeper.poll() is not None, interval=0.02)
    if not layout.init_pid.exists():
        raise SandboxError(layout.log("keeper").read_text().strip())
    return Cluster(layout, int(layout.init_pid.read_text()))


def _start_parts(cluster: Cluster, nodes: list[str]) -> None:
    cluster.launch("etcd", "apiserver", "minio")
    cluster.wait_until_ready("apiserver")
    cluster.start("controllers", "scheduler", "dns", "prometheus", "minio", *nodes)
    cluster.in_network(lambda: cluster.bucket.store.make_bucket(BUCKET))
