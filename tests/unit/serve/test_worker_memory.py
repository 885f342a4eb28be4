import pytest

from shardlift.contract.engine_control import WorkerMemory
from shardlift.launcher.pool.goals import EngineSnapshot, next_goals
from shardlift.launcher.pool.parking_memory import can_wake, freed_bytes, sleep_bytes
from shardlift.plugin.worker_memory import pinned_bytes

MIB = 1 << 20


def worker(backup=0, cached=0, free=0):
    return WorkerMemory(backup_bytes=backup, cached_host_bytes=cached, free_device_bytes=free)


@pytest.mark.parametrize(
    ("sizes", "pinned"), [([64 * MIB], 64 * MIB), ([260 * MIB, 130 * MIB], 768 * MIB), ([0], 0)]
)
def test_each_block_is_rounded_up_to_a_power_of_two(sizes, pinned):
    assert pinned_bytes(sizes) == pinned


def test_cached_memory_lowers_the_cost_only_of_a_later_sleep_of_the_same_worker():
    workers = [worker(backup=100, cached=130), worker(backup=100, cached=60)]
    assert sleep_bytes(workers, has_slept=False) == 200
    assert sleep_bytes(workers, has_slept=True) == 40


def test_a_wake_must_fit_on_every_gpu():
    needed = freed_bytes([worker(free=1), worker(free=3)], [worker(free=6), worker(free=4)])
    assert can_wake([worker(free=5), worker(free=1)], needed)
    assert not can_wake([worker(free=4), worker(free=9)], needed)


def test_a_wake_that_lacks_gpu_memory_ends_one_parked_engine_at_a_time():
    waking = EngineSnapshot("Serve", reached=False, assigned=True, lacks_gpu_memory=True)
    assert next_goals([EngineSnapshot("Sleep"), EngineSnapshot("Sleep"), waking], 4, 1) == [
        "End",
        "Sleep",
        "Serve",
    ]
    assert next_goals([EngineSnapshot("End"), EngineSnapshot("Sleep"), waking], 4, 1) == [
        "End",
        "Sleep",
        "Serve",
    ]
