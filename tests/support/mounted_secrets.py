"""Updates mounted Secrets as the kubelet does. tests/cluster/test_rotation.py uses the real one."""

import shutil
import tempfile
import time
from pathlib import Path

from sandbox.kubectl import KubectlError
from sandbox.waiting import wait_for


def sync_secret(folder, **values):
    """Write a new version, swap the link `..data` to it, and remove the last one."""
    folder.mkdir(exist_ok=True)
    data, version = folder / "..data", Path(tempfile.mkdtemp(prefix="..", dir=folder))
    last = data.resolve()
    for name, text in values.items():
        (version / name).write_bytes(text.encode())
    (folder / "..data_tmp").symlink_to(version.name)
    (folder / "..data_tmp").rename(data)
    for name in values:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    if last != data.absolute():
        shutil.rmtree(last)


def sync_now(kube, holds, what):
    """Makes the kubelet refresh the pods' volumes until `holds()` is true.

    Any change to a pod causes a refresh, so annotating the pods saves a minute's wait.
    """

    def probe():
        if holds():
            return True
        kube.run("annotate", "pods", "--all", "--overwrite", f"synced={time.monotonic()}")
        return False

    wait_for(probe, what, timeout=300, interval=1, ignore=KubectlError)
