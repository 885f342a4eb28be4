"""The faults that a seed gives."""

import pytest

from shardlift_operator.api.gateway import ModelGateway
from tests.soak.schedule import Kind, schedule
from tests.soak.specs import ALIAS, STEADY_TOKEN

HOUR = 3600
SEEDS = pytest.mark.parametrize("seed", range(5))


def test_a_seed_gives_the_same_faults_for_any_length():
    assert schedule(1, HOUR) == schedule(1, HOUR) != schedule(2, HOUR)
    assert schedule(1, 600)[:20] == schedule(1, HOUR)[:20]


@SEEDS
def test_ten_minutes_have_every_kind_of_fault(seed):
    faults = schedule(seed, 600)
    assert {fault.kind for fault in faults} == set(Kind)
    targets = {"engine", "pool", "gateway", "operator", "apiserver", "store", "aliases", "keys"}
    assert {fault.target for fault in faults} >= targets


@SEEDS
@pytest.mark.parametrize("seconds", [100, 333, HOUR])
def test_every_outage_ends_and_nothing_is_done_while_the_api_server_is_down(seed, seconds):
    down = set()
    for fault in schedule(seed, seconds):
        assert "apiserver" not in down or fault.name == "start apiserver"
        if fault.kind in (Kind.STOP, Kind.START):
            assert (fault.target in down) == (fault.kind == Kind.START)
            down ^= {fault.target}
    assert not down


@SEEDS
def test_edits_are_valid_and_lock_the_steady_streams_out_only_on_purpose(seed):
    edits = [fault for fault in schedule(seed, HOUR) if fault.kind == Kind.EDIT]
    for fault in edits:
        ModelGateway.model_validate(fault.spec.manifest())
        assert fault.spec.backends(ALIAS)
        assert fault.spec.grants(STEADY_TOKEN, ALIAS) == (fault.target != "no keys")
    assert edits[-1].spec.keys
