"""Fixtures for the proxy's tests, which run on uvloop."""

import pytest
import uvloop

from tests.unit.proxy.rig import rigged


def pytest_asyncio_loop_factories(config, item):
    return {"uvloop": uvloop.new_event_loop}


@pytest.fixture
async def rig(tmp_path):
    """A Rig, which starts proxies and scripted replicas, and stops them after the test."""
    async with rigged(tmp_path) as rig:
        yield rig
