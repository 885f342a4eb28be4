"""The last release worked these digests out. If one changed, an upgrade would run a finished batch,
evaluation or gate again, or slice a model again. The fixture is never regenerated."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from shardlift.contract.reports import PinnedAdapter, TerminationMessage
from shardlift.contract.version import CONTRACT_VERSION
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.render.adapters import adapters_in
from shardlift_operator.controller.render.claim import claim_in
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.pool import pool_revision
from shardlift_operator.controller.render.revision import Revision
from tests.support.world import FACTS, SETTINGS, World

FIXTURE = Path(__file__).parents[2] / "fixtures/resources/v1alpha1-spec-digests.jsonl"
MODELS = {kind.__name__: kind for kind in KINDS}


@pytest.mark.parametrize("pinned", [json.loads(line) for line in FIXTURE.read_text().splitlines()])
def test_a_spec_has_the_digest_that_the_last_release_gave_it(pinned):
    resource = pinned["resource"]
    spec = MODELS[resource["kind"]].model_validate(resource).spec
    assert digest(spec.without_defaults()) == pinned["digest"]


ADAPTER = {"model": {"adapters": [{"name": "a", "source": "hf://acme/a"}]}}
OLD_ENGINE = SETTINGS.engine.model_copy(update={"image": "vllm:old"})


def released_revision(name, lora=None):
    return Revision(name=name, engine=OLD_ENGINE, nodes=1, served_names=(), lora=lora, template={})


@pytest.mark.parametrize(
    ("spec", "name", "lora"),
    [
        (ADAPTER, "c8153ca617", None),
        (ADAPTER, "206bf75681", {"rank": 64}),
        ({"engine": {"args": ["--enable-lora"]}}, "7eea1202d7", None),
        ({"routing": {"policy": "PrefixAware"}}, "a037416fb6", None),
        ({"routing": {"policy": "PrefixAware"}}, "4f7af9f0b8", None),
    ],
)
def test_a_revision_of_an_old_contract_passes_its_engine_to_its_successor(spec, name, lora):
    world, ranked = World(**spec).reconcile(), {"a": PinnedAdapter(identity="i", rank=8)}
    outcome = TerminationMessage(model=FACTS, adapter_sources=ranked if "model" in spec else {})
    fresh = world.end_job(world.one("Job"), outcome).resolved()
    upgraded = replace(fresh, revisions={name: released_revision(name, lora)})
    assert upgraded.revision == fresh.revision != name
    assert (fresh.engine, upgraded.engine) == (SETTINGS.engine, OLD_ENGINE)


def test_a_pool_keeps_its_engine_when_its_contract_changes_and_then_keeps_its_revision():
    spec = {"gpus": 2, "replicas": 7, "pod": {"labels": {"a": "b"}}}
    pool = EnginePool(metadata={"name": "a"}, spec=spec)
    new = pool_revision(pool, SETTINGS, {"1a6890405e": released_revision("1a6890405e")})
    assert (new.contract, new.engine) == (CONTRACT_VERSION, OLD_ENGINE)
    assert new.name != "1a6890405e"

    resized = EnginePool(metadata={"name": "a"}, spec=spec | {"replicas": 1})
    upgraded = SETTINGS.model_copy(update={"image": "shardlift:2"})
    assert pool_revision(resized, upgraded, {new.name: new}) is new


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
