"""Pooled models through a change of the contract version, in virtual time."""

import asyncio

import pytest

from shardlift.contract.version import CONTRACT_VERSION
from shardlift_operator.controller.render import pool, replica_template, resolved_spec
from tests.support.namespace import Namespace
from tests.support.virtual_time import in_virtual_time, until
from tests.unit.operator.test_pool import pooled


def raise_contract_version(monkeypatch):
    version = CONTRACT_VERSION + 1
    for module in (pool, replica_template, resolved_spec):
        monkeypatch.setattr(module, "CONTRACT_VERSION", version)
    monkeypatch.setattr(resolved_spec.ResolvedSpec._names_of, "__defaults__", (version, ()))


@pytest.mark.parametrize("minimums", [{"a": 1}, {"a": 2}, {"a": 1, "b": 1}])
@in_virtual_time
async def test_models_that_fill_a_pool_come_back_in_their_new_revisions(monkeypatch, minimums):
    async with Namespace().running() as team:
        team.add("EnginePool", "shared", replicas=sum(minimums.values()))
        for name, least in minimums.items():
            pooled(team, name, least=least)
        await asyncio.sleep(30)
        before = {name: team.status_of(name).ready_revision for name in minimums}
        assert all(before.values())

        def is_replaced(name):
            status = team.status_of(name)
            is_whole = team.awake().count(name) == status.updated_replicas == minimums[name]
            return status.ready_revision != before[name] and is_whole

        raise_contract_version(monkeypatch)
        await team.restart_operator()
        await until(lambda: all(map(is_replaced, minimums)), "the new revisions", seconds=60)
