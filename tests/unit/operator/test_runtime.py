"""The controller's object cache, its work queue and its background lookups."""

import asyncio
from types import SimpleNamespace

import pytest

from shardlift_operator.controller.plan.diagnose import last_meaningful_line, pod_problem
from shardlift_operator.controller.runtime.autoscaler import Autoscaler
from shardlift_operator.controller.runtime.cache import Cache, Key
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.lookups import Lookup
from shardlift_operator.controller.runtime.queue import WORKERS, Priority, WorkQueue
from tests.support import virtual_time
from tests.support.world import SETTINGS

OWNER, KEY = Key("ModelDeployment", "team", "chat"), Key("Service", "team", "chat")


def service(version, uid="a"):
    metadata = {"name": "chat", "namespace": "team", "uid": uid, "resourceVersion": str(version)}
    owner = {"shardlift.dev/owner": "ModelDeployment/chat"}
    return {"kind": "Service", "metadata": metadata | {"annotations": owner}}


def test_the_cache_never_goes_back_in_time():
    announced = []
    cache = Cache(announced.append)
    cache.put(service(5))
    cache.put(service(4))
    cache.remove(service(6))
    cache.put(service(5))
    assert announced == [KEY, OWNER, KEY, OWNER]
    assert cache.children(OWNER) == []
    cache.put(service(8, uid="b"))
    cache.remove(service(7))
    assert cache.children(OWNER) == [service(8, uid="b")]


def test_our_own_write_is_reconciled_again_although_its_watch_event_changes_nothing():
    context = ControllerContext(SETTINGS, api=None)
    with context.queueing():
        assert context.cache.put(service(5))
        assert len(context.queue) == 1
        assert not context.cache.put(service(5))


async def test_the_queue_merges_repeats_and_gives_a_key_to_one_worker_at_a_time():
    queue, handled, release = WorkQueue(), [], asyncio.Event()

    async def handle(key):
        handled.append(key.name)
        await release.wait()

    for name in ("a", "a", "b"):
        queue.add(Key("Kind", "team", name), Priority.SCALING if name == "b" else Priority.ROUTINE)
    workers = [asyncio.create_task(queue.work(handle)) for _ in range(3)]
    await asyncio.sleep(0)
    queue.add(Key("Kind", "team", "a"))
    await asyncio.sleep(0.01)
    assert handled == ["b", "a"]
    release.set()
    while len(queue):
        await asyncio.sleep(0)
    assert handled == ["b", "a", "a"]
    for worker in workers:
        worker.cancel()


@pytest.mark.parametrize("heard_as_standby", [False, True])
async def test_an_edit_goes_ahead_of_a_backlog_and_behind_a_scaling_decision(heard_as_standby):
    context, handled = ControllerContext(SETTINGS, api=None), []

    async def handle(key):
        handled.append(key.name)

    def hear():
        for name, generation, observed in (("new", 1, 0), ("settled", 2, 2), ("edited", 2, 1)):
            metadata = {"name": name, "namespace": "team", "uid": name, "resourceVersion": "1"}
            metadata["generation"], status = generation, {"observedGeneration": observed}
            context.put({"kind": OWNER.kind, "metadata": metadata, "status": status})

    if heard_as_standby:
        hear()
    assert len(context.queue) == 0
    with context.queueing():
        hear()
        context.queue.add(OWNER._replace(name="waking"), Priority.SCALING)
        worker = asyncio.create_task(context.queue.work(handle))
        while len(context.queue):
            await asyncio.sleep(0)
    worker.cancel()
    assert handled == ["waking", "edited", "new", "settled"]


async def test_a_lookup_answers_from_memory_and_announces_only_changes():
    answers, notified = iter(["first", "first", None, "second"]), []

    async def ask(_):
        return next(answers)

    lookup, seen = Lookup(ask, notified.append), []
    for _ in range(4):
        seen.append(lookup.peek("question", OWNER, max_age=0))
        await asyncio.sleep(0)
    assert seen == [None, "first", "first", "first"]
    assert (notified, lookup.known("question")) == ([OWNER, OWNER], "second")


async def test_namespaces_take_turns_and_one_that_hangs_cannot_take_every_worker():
    queue, handled = WorkQueue(), []

    async def handle(key):
        handled.append(key.namespace)
        await asyncio.Event().wait()

    for number in range(100):
        queue.add(Key("Kind", "crowd", str(number)))
    queue.add(Key("Kind", "early", "a"))
    workers = [asyncio.create_task(queue.work(handle)) for _ in range(WORKERS)]
    await asyncio.sleep(0)
    queue.add(Key("Kind", "late", "a"))
    await asyncio.sleep(0)
    assert handled == ["crowd", "early", *["crowd"] * 7, "late"]
    for worker in workers:
        worker.cancel()


def test_slow_reconciliations_throttle_their_namespace_except_quick_and_waking_resources():
    async def scenario():
        queue, handled_at = WorkQueue(), {}

        async def handle(key):
            handled_at[key.name] = round(asyncio.get_running_loop().time(), 1)
            queue.charge(key, 1 if key.name.startswith("slow") else 0)

        queue.charge(Key("Kind", "team", "quick"), 0)
        for name in ("slow-1", "slow-2", "quick"):
            queue.add(Key("Kind", "team", name))
        worker = asyncio.create_task(queue.work(handle))
        await asyncio.sleep(1)
        queue.add(Key("Kind", "team", "waking"), Priority.SCALING)
        queue.add(Key("Kind", "other", "stranger"))
        await asyncio.sleep(9)
        worker.cancel()
        return handled_at

    expected = {"slow-1": 0, "quick": 0, "waking": 1, "stranger": 1, "slow-2": 4}
    assert virtual_time.run(scenario()) == expected


@pytest.mark.parametrize(("others", "passes"), [(0, 20), (30, 1)])
@virtual_time.in_virtual_time
async def test_events_are_merged_only_while_many_resources_change(others, passes):
    queue, handled = WorkQueue(), []

    async def handle(key):
        handled.append(key)

    for number in range(others):
        queue.add(OWNER._replace(name=str(number)))
    worker = asyncio.create_task(queue.work(handle))
    for _ in range(20):
        queue.add(OWNER)
        await asyncio.sleep(0.1)
    assert handled.count(OWNER) == passes
    queue.add(OWNER, Priority.EDIT)
    await asyncio.sleep(0.01)
    assert handled.count(OWNER) == passes + 1
    queue.add(OWNER)
    await asyncio.sleep(3.1)
    assert handled.count(OWNER) == passes + 2
    worker.cancel()


@pytest.mark.parametrize(("pods", "queries"), [(500, 30), (1000, 15), (10_000, 6)])
@virtual_time.in_virtual_time
async def test_the_load_of_many_pods_is_read_less_often(pods, queries):
    asked = []

    async def read(_):
        asked.append(True)
        return dict.fromkeys(range(pods))

    task = asyncio.create_task(Autoscaler(SimpleNamespace(read=read), None, WorkQueue()).run())
    await asyncio.sleep(29.5)
    task.cancel()
    assert len(asked) == queries


def test_a_crash_is_described_by_its_error_and_not_by_the_shutdown_message():
    log = "loading\nValueError: max_model_len is too long\nshutting down\n"
    assert last_meaningful_line(log) == "ValueError: max_model_len is too long"


def test_a_pod_cannot_put_any_text_into_a_conditions_reason():
    ended = {"exitCode": 3, "message": '{"problem": {"reason": "a b\\n", "message": "m"}}'}
    pod = {"status": {"containerStatuses": [{"name": "engine", "state": {"terminated": ended}}]}}
    assert pod_problem(pod).reason == "Failed"
