"""Fixtures that take the last release from Git's history, and run it in a separate cluster."""

import compileall
import py_compile
import subprocess

import pytest

from sandbox import images, paths
from sandbox.lifecycle import running_cluster

LAST_RELEASE = "2f305a8"
# An image keeps no modification times, by which Python would judge the bytecode stale.
UNCHECKED = py_compile.PycInvalidationMode.UNCHECKED_HASH


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the last release's source code."""
    folder = tmp_path_factory.mktemp("release")
    git = subprocess.run(
        ["git", "-C", paths.CHECKOUT, "archive", LAST_RELEASE], capture_output=True
    )
    assert git.returncode == 0, f"this test needs the history back to {LAST_RELEASE}: {git.stderr}"
    subprocess.run(["tar", "-xC", folder], input=git.stdout, check=True)
    for package in ("loader", "operator"):  # pods cannot write their own bytecode
        compileall.compile_dir(folder / package, quiet=2, invalidation_mode=UNCHECKED)
    return folder


@pytest.fixture(scope="session")
def cluster(release, tmp_path_factory):
    archives = images.write_release_images(tmp_path_factory.mktemp("images") / "release", release)
    with running_cluster(archives=archives) as cluster:
        cluster.enter()
        yield cluster
