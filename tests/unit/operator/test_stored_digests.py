"""The last release worked these digests out. If one changed, an upgrade would run a finished batch,
evaluation or gate again, or replace pods. The fixture is never regenerated."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from shardlift.contract.reports import PinnedAdapter, TerminationMessage
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.render.adapters import adapters_in
from shardlift_operator.controller.render.claim import claim_in
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.pool import pool_revision_name
from shardlift_operator.controller.render.revision import Revision
from tests.support.world import FACTS, SETTINGS, World

FIXTURE = Path(__file__).parents[2] / "fixtures/resources/v1alpha1-spec-digests.jsonl"
MODELS = {kind.__name__: kind for kind in KINDS}


@pytest.mark.parametrize("pinned", [json.loads(line) for line in FIXTURE.read_text().splitlines()])
def test_a_spec_has_the_digest_that_the_last_release_gave_it(pinned):
    resource = pinned["resource"]
    spec = MODELS[resource["kind"]].model_validate(resource).spec
    assert digest(spec.without_defaults()) == pinned["digest"]


@pytest.mark.parametrize(
    ("spec", "name"),
    [
        ({"routing": {"policy": "PrefixAware"}}, "4f7af9f0b8"),
        ({"model": {"adapters": [{"name": "a", "source": "hf://acme/a"}]}}, "c8153ca617"),
        ({"engine": {"args": ["--enable-lora"]}}, "7eea1202d7"),
    ],
)
def test_a_revision_that_would_now_be_made_otherwise_keeps_its_name_and_its_pods(spec, name):
    world, ranked = World(**spec).reconcile(), {"a": PinnedAdapter(identity="i", rank=8)}
    outcome = TerminationMessage(model=FACTS, adapter_sources=ranked if "model" in spec else {})
    fresh = world.end_job(world.one("Job"), outcome).resolved()
    stored = Revision(name=name, engine=SETTINGS.engine, nodes=1, served_names=(), template={})
    assert fresh.revision != name == replace(fresh, revisions={name: stored}).revision


def test_a_pool_keeps_its_revision_whatever_its_size_and_the_charts_images():
    spec = {"gpus": 2, "replicas": 7, "pod": {"labels": {"a": "b"}}}
    upgraded = SETTINGS.model_copy(update={"image": "shardlift:2"})
    pool = EnginePool(metadata={"name": "a"}, spec=spec)
    assert pool_revision_name(pool, upgraded) == "1a6890405e"


def test_a_claim_and_a_revisions_adapters_are_read_as_they_were_first_written():
    task = (
        '{"servedName":"chat","deployment":"team/chat","artifact":"s3://models/team/a",'
        '"adapters":[{"name":"a","source":{"uri":"hf://acme/a","identity":"i"}}],"loraRank":64}'
    )
    text = f'{{"deployment":"chat","revision":"r","count":2,"serial":7,"task":{task}}}'
    claim = claim_in({"metadata": {"annotations": {"shardlift.dev/claim": text}}})
    assert (claim.count, claim.token, claim.task.lora_rank) == (2, "chat/r/7", 64)
    [adapter] = adapters_in({"data": {"assignment.json": f'{{"revision":"r","task":{task}}}'}})
    assert (adapter.name, adapter.source.identity) == ("a", "i")
