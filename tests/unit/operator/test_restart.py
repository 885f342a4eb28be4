import pytest

from shardlift_operator.controller.render.objects import name_of
from tests.support.world import TWO_NODES, World


def annotate(world, **annotations):
    prefixed = {f"shardlift.dev/{name}": value for name, value in annotations.items()}
    world.resource["metadata"]["annotations"] = prefixed
    return world.reconcile()


def pods(world):
    return set(map(name_of, world.all("Pod", "engine")))


@pytest.mark.parametrize("spec", [{}, TWO_NODES, {"preprocess": {"enabled": False}}])
def test_each_new_value_replaces_the_replicas_and_runs_no_job(spec):
    world = World(scaling={"minReplicas": 2}, **spec).settle()
    for value in ("1", "any text,\n$(even) this"):
        before = pods(world)
        assert annotate(world, restart=value).status.restart == value
        assert (world.status.is_true("Ready"), world.all("Job")) == (False, [])
        assert pods(world) == before
        assert world.settle().status.is_true("Ready")
        assert len(pods(world)) == len(before)
        assert not pods(world) & before


@pytest.mark.parametrize("annotations", [{}, {"restart": ""}, {"restart": "1"}])
def test_losing_the_annotation_or_repeating_it_replaces_nothing(annotations):
    world = annotate(World().settle(), restart="1").settle()
    before = pods(world)
    assert pods(annotate(world, **annotations).settle()) == before


def test_a_restart_whose_pods_crash_leaves_the_old_ones_serving():
    world = World().settle()
    before = pods(world)
    annotate(world, restart="1").run_pods("crashing")
    assert (world.reason, world.status.is_true("Available")) == ("EngineCrashed", True)
    assert before <= pods(world)


def test_a_restart_takes_up_the_charts_engine():
    world = World().settle()
    engine = world.settings.engine.model_copy(update={"image": "vllm:2"})
    world.settings = world.settings.model_copy(update={"engine": engine})
    annotate(world, restart="1").settle()
    assert world.one("Pod", "engine")["spec"]["containers"][0]["image"] == "vllm:2"


@pytest.mark.parametrize(("role", "policy"), [("activator", "Service"), ("router", "LeastLoaded")])
def test_a_restart_leaves_the_proxy_to_the_models_that_share_it(role, policy):
    world = World(scaling={"minReplicas": 0}, routing={"policy": policy}).settle()
    before = world.one("Deployment", role)["spec"]["template"]
    assert annotate(world, restart="1").one("Deployment", role)["spec"]["template"] == before
