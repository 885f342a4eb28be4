"""Fixtures that start replicas as processes, with no cluster."""

import contextlib
import itertools

import pytest

from sandbox.paths import CHECKOUT
from tests.engine.serve.replicas import Replica
from tests.support.tiny_artifact import write_tiny_artifact


@pytest.fixture
def artifact(tmp_path):
    return write_tiny_artifact(tmp_path / "artifact")


@pytest.fixture
def start(tmp_path, engine_environment):
    """A function that starts a replica on real vLLM. The replica is stopped when the test ends."""
    numbers = itertools.count()
    with contextlib.ExitStack() as running:

        def start(task, unroute_seconds=0, **variables):
            folder, environment = tmp_path / f"pod{next(numbers)}", engine_environment | variables
            return running.enter_context(Replica(folder, task, environment, unroute_seconds))

        yield start


@pytest.fixture
def start_standin(start):
    """Like `start`, but on the stand-in engine, to which no start-up speed-up applies."""
    path = str(CHECKOUT / "tests/support/standin")
    return lambda task, **options: start(task, PYTHONPATH=path, **options)
