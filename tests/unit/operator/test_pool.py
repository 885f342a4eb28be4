"""The real operator in virtual time, with pods that follow their assignments."""

import asyncio
import contextlib

import pytest

from shardlift.contract.assignments import PREFETCH_DIR, PREFETCH_NAME, PrefetchList
from shardlift_operator.controller.render.objects import ASSIGNMENT_ANNOTATION, annotation, name_of
from tests.support.fake_api import Fault
from tests.support.namespace import Namespace
from tests.support.simulation import CRASHES
from tests.support.virtual_time import in_virtual_time, until

POOL = ("shared", "EnginePool")


def pooled(team, name, overflow=False, least=0, **spec):
    scaling = {"minReplicas": least, "idleSeconds": 5}
    reference = {"name": "shared", "overflow": overflow}
    return team.add("ModelDeployment", name, **{"poolRef": reference, "scaling": scaling} | spec)


@contextlib.asynccontextmanager
async def asleep(names, pods=1, overflow=False):
    async with Namespace().running() as team:
        team.add("EnginePool", "shared", replicas=pods)
        for name in names:
            pooled(team, name, overflow)
        await until(lambda: {team.status_of(name).phase for name in names} == {"Idle"}, "sleep")
        for name in names:
            team.edit("ModelDeployment", name, scaling={"idleSeconds": 3600})
        await until(lambda: len(team.routes.models) == len(names), "the routes")
        await asyncio.sleep(1)
        assert not any(request.body["spec"]["replicas"] for request in overflows(team))
        yield team


def overflows(team):
    applied = (each for each in team.api.requests if each.kind == "Deployment")
    return [each for each in applied if "-pooled-" in name_of(each.body)]


async def wake(team, name, seconds=10):
    team.load[name] = 1
    return await until(lambda: team.answers(name), f"{name} to answer", seconds)


@in_virtual_time
async def test_models_take_turns_in_one_pod_and_the_status_shows_it():
    async with asleep("abc") as team:
        for name in "abca":
            assert await wake(team, name) < 1.5
            team.load.clear()
            await asyncio.sleep(4)
        [pod] = team.status_of(*POOL).pods
        assert (pod.awake.deployment, pod.awake.start, pod.parked) == ("a", "Parked", ["b", "c"])
        assert team.status_of("a").last_start.kind == "Parked"
        assert [team.status_of(name).phase for name in "abc"] == ["Serving", "Idle", "Idle"]
        assert team.status_of("c").last_scaling.reason == "Displaced"

        writes = len(team.api.requests)
        await team.restart_operator()
        await asyncio.sleep(30)
        assert team.api.requests[writes:] == []


@in_virtual_time
async def test_models_that_are_never_idle_all_get_their_turns():
    async with asleep("abc") as team:
        team.load.update("abc")
        for _ in range(2):
            for name in "abc":
                await until(lambda name=name: team.answers(name), name, seconds=40)


@in_virtual_time
async def test_a_suspended_model_keeps_its_pod():
    async with asleep("ab") as team:
        await wake(team, "a")
        team.load.clear()
        team.edit("ModelDeployment", "a", suspend=True)
        await asyncio.sleep(5)
        team.load["b"] = 1
        await until(lambda: team.reason_of("b") == "PoolFull", "the wait to be explained", 60)
        assert team.awake() == ["a"]
        team.edit("ModelDeployment", "a", suspend=False)
        await wake(team, "b")


@in_virtual_time
async def test_of_two_that_race_for_the_last_pod_one_overflows_and_moves_in_later():
    async with asleep("ab", overflow=True) as team:
        team.load.update("ab")
        await until(lambda: team.answers("a") and team.answers("b"), "both", seconds=10)
        [inside] = team.awake()
        [outside] = {"a", "b"} - {inside}
        assert (len(team.ordinary(outside)), team.ordinary(inside)) == (1, [])

        team.edit("EnginePool", "shared", replicas=2)

        def has_moved():
            assert team.answers(outside)
            return not team.ordinary(outside)

        await until(has_moved, "the ordinary pod to go", seconds=30)


@pytest.mark.parametrize("applied", [False, True])
@in_virtual_time
async def test_an_operator_that_dies_over_a_claim_gives_out_exactly_one_pod(applied):
    async with asleep("a", pods=2) as team:
        claims = []

        def fault(request):
            if request.kind == "Pod" and request.verb == "patch":
                claims.append(request)
                return Fault(500, applied=applied)
            return None

        team.fault, team.load["a"] = fault, 1
        await until(lambda: claims, "a claim", interval=0.01)
        await team.restart_operator()
        team.fault = lambda request: None
        await until(lambda: team.status_of("a").phase == "Serving", "a", seconds=10)
        assert sum(bool(annotation(pod, ASSIGNMENT_ANNOTATION)) for pod in team.pods("pool")) == 1


@in_virtual_time
async def test_a_pod_that_changes_under_a_claim_is_not_overwritten():
    async with asleep("a") as team:
        seen = []

        def fault(request):
            if request.kind == "Pod" and not seen:
                team.pods("pool")[0]["metadata"]["labels"]["changed"] = "meanwhile"
                seen.append(request.body["metadata"]["resourceVersion"])

        team.fault = fault
        writes = len(team.api.requests)
        await wake(team, "a")
        [claim] = [each for each in team.api.requests[writes:] if each.kind == "Pod"]
        assert claim.body["metadata"]["resourceVersion"] != seen[0]


@in_virtual_time
async def test_a_model_that_crashes_says_why_and_keeps_no_other_from_the_pod():
    async with asleep("a") as team:
        pooled(team, "broken", least=1, engine={"args": ["--tokenizer", CRASHES]})
        await until(lambda: team.reason_of("broken") == "EngineCrashed", "the cause")
        assert await wake(team, "a") < 1.5
        for _ in range(120):
            await asyncio.sleep(1)
            assert team.reason_of("broken") == "EngineCrashed"


@in_virtual_time
async def test_a_killed_pod_or_a_changed_pool_moves_its_model_on():
    async with asleep("a", pods=2) as team:
        await wake(team, "a")
        team.api.remove(next(p for p in team.pods("pool") if annotation(p, ASSIGNMENT_ANNOTATION)))
        await asyncio.sleep(0.2)
        assert await wake(team, "a") < 5
        revision = team.status_of("a").revision
        team.edit("EnginePool", "shared", engine={"image": "vllm:2"})
        await until(lambda: team.status_of("a").ready_revision != revision, "the new revision", 60)
        await until(lambda: team.reason_of("a") == "Ready" and team.awake() == ["a"], "one replica")


@in_virtual_time
async def test_without_its_pool_a_model_says_so_and_overflows():
    async with asleep("a", overflow=True) as team:
        await wake(team, "a")
        team.api.remove(team.stored("EnginePool", "shared"))
        await until(lambda: team.ordinary("a") and team.answers("a"), "an ordinary pod", 10)
        assert team.reason_of("a") == "PoolMissing"


@in_virtual_time
async def test_no_pod_is_claimed_on_a_node_that_is_being_drained():
    async with asleep("a") as team:
        metadata = {"name": "node", "namespace": ""}
        node = team.api.add({"kind": "Node", "metadata": metadata, "spec": {"unschedulable": True}})
        await asyncio.sleep(5)
        team.load["a"] = 1
        await until(lambda: team.reason_of("a") == "PoolFull", "the wait to be explained", 60)
        team.api.remove(node)
        await wake(team, "a")


@in_virtual_time
async def test_a_deployment_moves_into_a_pool_rolls_there_and_leaves_with_no_gap():
    async with Namespace().running() as team:
        team.add("EnginePool", "shared", replicas=2)
        stored = team.add("ModelDeployment", "a")
        await until(lambda: team.reason_of("a") == "Ready", "a")

        async def settled(awake, ordinary):
            def holds():
                assert team.answers("a")
                replicas = (team.awake(), len(team.ordinary("a")))
                return team.reason_of("a") == "Ready" and replicas == (awake, ordinary)

            await until(holds, "the rollout", seconds=60)

        team.edit("ModelDeployment", "a", poolRef={"name": "shared"})
        await settled(["a"], 0)
        assert team.stored("Service", "a")["spec"]["selector"]["shardlift.dev/role"] == "activator"
        team.edit("ModelDeployment", "a", model={"maxLength": 99})
        await settled(["a"], 0)
        del stored["spec"]["poolRef"]
        team.api.publish()
        await settled([], 1)
        await until(lambda: not team.pods("activator"), "the activator to go", seconds=30)


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"engine": {"image": "other:1"}}, "engine.image"),
        ({"engine": {"apiKeySecretRef": {"name": "a", "key": "b"}}}, "engine.apiKeySecretRef"),
        ({"pod": {"nodeSelector": {"a": "b"}}}, "pod.nodeSelector"),
        ({"parallelism": {"tensor": 2, "nodes": 2}}, "parallelism.nodes"),
        ({"parallelism": {"tensor": 2}}, "parallelism needs 2 GPUs"),
        ({"model": {"adapters": [{"name": "a", "source": "pvc://a/b"}]}}, "model.adapters"),
        ({"engine": {"args": ["--chat-template", "x" * 2000] * 8}}, "engine.args"),
    ],
)
@in_virtual_time
async def test_what_a_running_pod_cannot_take_on_is_named(spec, field):
    async with Namespace().running() as team:
        team.add("EnginePool", "shared")
        pooled(team, "a", **spec)
        await until(lambda: team.reason_of("a") == "PoolConflict", "the conflict", seconds=20)
        assert team.status_of("a").condition("Stalled").message.startswith(field)


@in_virtual_time
async def test_a_pool_with_a_node_cache_lists_its_sleeping_models_for_its_loaders():
    def listed():
        configs = (each["data"] for each in team.api.all("ConfigMap"))
        texts = [data[PREFETCH_NAME] for data in configs if PREFETCH_NAME in data]
        return [PrefetchList.model_validate_json(text).folders for text in texts]

    async with asleep("a") as team:
        assert listed() == []
        volumes = [{"name": "nvme", "hostPath": {"path": "/mnt"}}]
        cache = {"volume": "nvme", "size": "1Gi"}
        team.edit("EnginePool", "shared", pod={"volumes": volumes}, loader={"cache": cache})
        await until(listed, "the list")
        ((folder,),) = listed()
        (shards,) = team.status_of("a").artifacts
        assert f"{folder.artifact}/{folder.degree.folder}" == shards.uri

        pods = (each["spec"]["template"]["spec"] for each in team.api.all("Deployment"))
        (pod,) = (each for each in pods if PREFETCH_DIR in str(each))
        assert PREFETCH_DIR in str(pod["initContainers"])

        team.api.remove(team.stored("ModelDeployment", "a"))
        await until(lambda: listed() == [()], "an empty list")
