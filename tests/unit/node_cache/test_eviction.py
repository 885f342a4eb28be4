from shardlift.loader.node_cache.eviction import Occupant, plan_eviction, reserve_per_file

OLD, MIDDLE, NEW = (Occupant(name, 10, used) for used, name in enumerate(("old", "middle", "new")))


def test_nothing_goes_while_all_fits():
    plan = plan_eviction([NEW, OLD], 10, size=30, free=10)
    assert (plan.evicted, plan.shortfall) == ((), 0)


def test_the_least_recently_used_go_first_and_no_more_than_must():
    plan = plan_eviction([NEW, OLD, MIDDLE], 11, size=30, free=100)
    assert (plan.evicted, plan.shortfall) == (("old", "middle"), 0)


def test_a_disk_that_fills_before_the_size_is_reached_evicts_too():
    assert plan_eviction([NEW, OLD], 10, size=1000, free=5).evicted == ("old",)


def test_space_that_other_pods_are_about_to_fill_is_not_free():
    loading = Occupant("loading", 10, 9, pinned=True, unwritten=8)
    assert plan_eviction([loading, OLD], 10, size=1000, free=15).evicted == ("old",)


def test_a_folder_of_unknown_size_goes_unless_a_pod_is_loading_it():
    unknown = [Occupant("damaged", None, 9), Occupant("loading", None, 9, pinned=True)]
    assert plan_eviction([OLD, *unknown], 10, size=1000, free=1000).evicted == ("damaged",)


def test_what_a_pod_is_loading_stays_however_old():
    plan = plan_eviction([Occupant("loading", 10, -1, pinned=True), NEW], 15, size=20, free=100)
    assert (plan.evicted, plan.shortfall) == (("new",), 5)


def test_the_last_files_bear_a_shortfall_and_lose_nothing_that_they_hold():
    sizes = {1: 10, 2: 10, 3: 10}
    assert reserve_per_file({0: 7, 3: 4}, sizes, 8) == {0: 7, 1: 10, 2: 8, 3: 4}
    assert reserve_per_file({3: 4}, sizes, 1000) == {1: 0, 2: 0, 3: 4}
