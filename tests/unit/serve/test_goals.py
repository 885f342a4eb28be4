import pytest

from shardlift.launcher.pool.goals import EngineSnapshot, next_goals

PARKED, VACATED = EngineSnapshot("Sleep"), EngineSnapshot("Vacate", sleep_bytes=10)
WANTED, AWAKE = EngineSnapshot("Sleep", assigned=True), EngineSnapshot("Serve", assigned=True)
ENDING = EngineSnapshot("End", reached=False)


@pytest.mark.parametrize(
    ("engines", "goals"),
    [
        ([WANTED, EngineSnapshot("Serve")], "Sleep Vacate"),
        ([WANTED, EngineSnapshot("Serve", started=False)], "Sleep End"),
        ([WANTED, EngineSnapshot("Vacate", reached=False)], "Sleep Vacate"),
        ([WANTED, VACATED], "Sleep Sleep"),
        ([WANTED, EngineSnapshot("Sleep", reached=False)], "Sleep Sleep"),
        ([WANTED, ENDING], "Sleep End"),
        ([WANTED, PARKED], "Serve Sleep"),
        ([EngineSnapshot("Vacate", reached=False, assigned=True)], "Serve"),
    ],
)
def test_an_engine_wakes_only_when_all_others_have_left_the_gpu(engines, goals):
    assert next_goals(engines, most_parked=1, spare_bytes=100) == goals.split()


@pytest.mark.parametrize(
    ("engines", "most", "spare_bytes", "goals"),
    [
        ([PARKED, PARKED, VACATED], 2, 10, "End Sleep Sleep"),
        ([VACATED], 0, 10, "End"),
        ([EngineSnapshot("Vacate", sleep_bytes=None)], 2, 10, "End"),
        ([PARKED, PARKED, VACATED], 9, 9, "End Sleep Vacate"),
        ([ENDING, PARKED, VACATED], 9, 9, "End Sleep Vacate"),
        ([WANTED, VACATED], 9, 9, "Sleep End"),
        ([PARKED, PARKED, AWAKE], 9, -1, "End Sleep Serve"),
        ([ENDING, PARKED, AWAKE], 9, -1, "End Sleep Serve"),
        ([WANTED, PARKED], 9, -1, "Serve End"),
    ],
)
def test_the_least_recently_used_engines_are_ended_first(engines, most, spare_bytes, goals):
    assert next_goals(engines, most, spare_bytes) == goals.split()
