"""Fixtures for tests that run vLLM's CUDA build on simulated GPUs."""

import contextlib
import functools

import pytest

from tests.cuda_platform.families import write_family
from tests.cuda_platform.nodes import GPUS, RELEASES, Node, python_of
from tests.support.slicing import running_slicer

NODES = [(release, gpu) for release in RELEASES for gpu in GPUS]


@pytest.fixture(scope="session")
def family(tmp_path_factory):
    """A function that returns the folder of a tiny checkpoint, by its name in families.py."""
    return functools.cache(lambda name: write_family(name, tmp_path_factory.mktemp("checkpoint")))


@pytest.fixture(scope="session")
def slicers():
    """A function that returns a vLLM release's slicer. As in a Job, it has no GPU driver."""
    with contextlib.ExitStack() as running:
        yield functools.cache(lambda name: running.enter_context(running_slicer(python_of(name))))


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session", params=NODES, ids="-".join)
def node(request, tmp_path_factory, home):
    """A simulated GPU node, for each combination of vLLM release and GPU."""
    with Node(*request.param, tmp_path_factory.mktemp("node"), home) as node:
        node.release, node.gpu = request.param
        yield node
