"""Deployments whose status has identities of version 1, which two different sources can share."""

from functools import partial

import pytest

from shardlift.contract.identity import qualified
from shardlift.contract.reports import PinnedAdapter, TerminationMessage
from shardlift_operator.controller.plan.deployment.observed import Shards
from shardlift_operator.controller.render.objects import name_of
from tests.support.world import DRAFT, FACTS, WITH_DRAFT, World, task_of

STAMP = "5" * 64
SALES, LEGAL = "/shardlift/claims/models/sales/final", "/shardlift/claims/models/legal/final"


def own(place):
    return qualified(STAMP, place)


def adapters(*names, place="pvc://models"):
    return [{"name": name, "source": f"{place}/{name}"} for name in names]


def inspected(world, model=STAMP, draft=None, **pins):
    outcome = TerminationMessage(
        model=FACTS.model_copy(update={"identity": model}),
        adapter_sources={k: PinnedAdapter(identity=v, rank=8) for k, v in pins.items()},
        draft=draft,
    )
    return world.end_job(world.reconcile().one("Job", "inspect"), outcome)


def as_first_pinned(world, **pins):
    inspected(world, **pins).settle()
    del world.resource["status"]["model"]["identityVersion"]
    return world


@pytest.fixture
def made_from(monkeypatch):
    """A function that makes the store report its folders as made from a given source."""

    def say(world, origin):
        monkeypatch.setattr("tests.support.world.Shards", partial(Shards, origin=origin))
        return world.reconcile()

    return say


def replicas(world):
    return sorted(map(name_of, world.all("Pod", "engine")))


def assigned_adapters(world):
    observed = world.observed()
    adapters = observed.adapters(observed.revisions[world.status.revision])
    return [each.source.identity for each in adapters]


@pytest.mark.parametrize("origin", [LEGAL, ""], ids=["another's", "unknown"])
def test_a_deployment_on_anothers_shards_gets_its_own_while_its_pods_serve(made_from, origin):
    world = as_first_pinned(World(model={"source": "pvc://models/sales/final"}))
    shared, old = world.resolved().artifact, replicas(world)
    inspected(made_from(world, origin), own("a"))
    assert task_of(world.one("Job", "preprocess"))["artifact"] != shared
    assert replicas(world) == old
    assert task_of(world.settle().one("Pod", "engine"))["artifact"] != shared
    assert world.reason == "Ready"


@pytest.mark.parametrize(
    ("source", "origin"),
    [
        ("pvc://models/sales/final", SALES),
        ("pvc://models/sales/final", f"{SALES}/snapshots/abc"),
        ("hf://acme/final", "hf://other/final"),
    ],
)
def test_a_deployment_on_its_own_or_the_hubs_shards_is_left_alone(made_from, source, origin):
    world = as_first_pinned(World(model={"source": source}))
    before = world.status
    assert (made_from(world, origin).status, world.all("Job")) == (before, [])


def test_sources_whose_hashes_agree_go_on_sharing(made_from):
    world = as_first_pinned(World(model={"source": "s3://a/final"}))
    before = world.status.artifacts, replicas(world)
    inspected(made_from(world, "s3://b/final")).run_pods()
    assert (world.status.artifacts, replicas(world)) == before
    assert (world.all("Job"), world.reason) == ([], "Ready")


def test_no_job_fills_a_folder_that_another_source_could_share():
    world = as_first_pinned(World(model={"source": "pvc://models/sales/final"}))
    world.change(preprocess={"tensorParallelDegrees": [2]})
    assert world.all("Job") == [world.one("Job", "inspect")]


def test_anothers_draft_is_replaced_and_the_model_stays_at_its_commit(made_from):
    world = as_first_pinned(World(**WITH_DRAFT), draft=DRAFT)
    before = world.resolved()
    job = made_from(world, LEGAL).one("Job", "inspect")
    assert task_of(job)["source"]["revision"] == FACTS.revision
    after = inspected(world, draft=DRAFT.model_copy(update={"identity": own("d")})).resolved()
    assert (after.artifact == before.artifact, after.draft == before.draft) == (True, False)


@pytest.mark.parametrize("place", ["pvc://models", "s3://gateway"])
def test_adapters_with_one_identity_get_their_own(place):
    spec = {"adapters": adapters("legal", "sales", place=place)}
    world = as_first_pinned(World(model=spec), legal=STAMP, sales=STAMP)
    before = world.status
    inspected(world, legal=own("a"), sales=own("b")).settle()
    assert world.status.artifacts == before.artifacts
    assert assigned_adapters(world) == [own("a"), own("b")]


def test_an_adapter_from_a_bucket_joins_running_pods_and_nothing_is_sliced():
    spec = {"source": "gs://models/base", "adapters": adapters("a", place="gs://models")}
    world = as_first_pinned(World(model=spec), a="1" * 64)
    before = world.status.artifacts, replicas(world)
    world.change(model={"adapters": adapters("a", "b", place="gs://models")})
    inspected(world, own("c"), a=qualified("1" * 64, "a"), b=own("b")).settle()
    assert (world.status.artifacts, replicas(world)) == before
    assert assigned_adapters(world) == [qualified("1" * 64, "a"), own("b")]


def test_a_refresh_gives_a_deployment_its_own_identity():
    world = as_first_pinned(World(model={"source": "pvc://models/sales/final"}))
    world.facts = FACTS.model_copy(update={"identity": own("a")})
    assert world.refresh().status.model.facts.identity == own("a")
