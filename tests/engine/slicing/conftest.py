"""Fixtures for slicing with the pinned and the newest vLLM."""

import pytest

from sandbox import paths
from tests.support.checkpoints import tiny_llama
from tests.support.slicing import cut, running_slicer

NEWEST_PYTHON = paths.CACHE / "engine-newest/venv/bin/python"


@pytest.fixture(scope="session")
def pinned_slicer(engine_python):
    with running_slicer(engine_python) as slicer:
        yield slicer


@pytest.fixture(scope="session")
def newest_slicer():
    with running_slicer(paths.installed(NEWEST_PYTHON)) as slicer:
        yield slicer


@pytest.fixture(
    scope="session", params=["pinned", pytest.param("newest", marks=pytest.mark.matrix)]
)
def slicer(request):
    return request.getfixturevalue(f"{request.param}_slicer")


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny_llama(tmp_path_factory.mktemp("llama"), files=3)


@pytest.fixture(scope="session")
def reference(pinned_slicer, llama, tmp_path_factory):
    """An artifact of the tiny Llama at TP 1, 2, 4 and 8, from one run with no faults.

    Tests share it, and must not change it.
    """
    return cut(pinned_slicer, llama, tmp_path_factory.mktemp("reference"), 1, 2, 4, 8)
