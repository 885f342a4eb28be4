"""The self-test's verdicts, manifests and options."""

import json

import pytest
import yaml

from shardlift.contract.selftest import Completion, SelftestTask
from shardlift.errors import ShardliftError
from shardlift_operator.api.deployment_status import DeploymentStatus, Start
from shardlift_operator.cli.self_test import verdicts
from shardlift_operator.cli.self_test.cluster import pod_problem
from shardlift_operator.cli.self_test.manifests import (
    DEFAULT_TP2_MODEL,
    LABEL,
    Manifests,
    without_selected_labels,
)
from shardlift_operator.cli.self_test.options import read_options
from shardlift_operator.cli.self_test.verdicts import CheckRow, CheckVerdict
from shardlift_operator.controller.plan.deployment.pool_spec import pool_conflict
from shardlift_operator.controller.plan.pending import scheduling_problem
from shardlift_operator.controller.render.resolved_spec import model_settings
from tests.support.examples import ROOT
from tests.support.manifests import model_deployment
from tests.support.world import SETTINGS

TIME = "2027-01-01T00:00:00Z"


def completion(*tokens, margin=3.0):
    return Completion(tokens=tokens, margins=(margin,) * len(tokens), seconds=1)


def start(**fields):
    return Start(pod="p", time=TIME, total_seconds=1, phases={}, **fields)


def spec_like(tmp_path, model=None, **spec):
    (tmp_path / "like.yaml").write_text(yaml.safe_dump(model_deployment(**spec)))
    return read_options(str(tmp_path / "like.yaml"), model)[0]


@pytest.mark.parametrize(
    ("found", "expected", "result"),
    [
        (completion(1, 2, 3), completion(1, 2, 3), "pass"),
        (completion(1, 9, 3), completion(1, 2, 3), "FAIL"),
        (completion(1, 2), completion(1, 2, 3), "FAIL"),
        (completion(1, 9, margin=0.1), completion(1, 2, margin=0), "pass"),
        (completion(1, 9, margin=0), completion(1, 2), "FAIL"),
        (completion(9, 2, margin=0), completion(1, 2, margin=0), "FAIL"),
    ],
)
def test_tokens_may_part_only_at_a_near_tie_of_both_after_the_first(found, expected, result):
    assert verdicts.judge_tokens(found, expected, "stock").result == result


def test_right_tokens_that_did_not_come_from_shards_fail():
    copy = {"type": "UsingShards", "status": "False", "reason": "Copy", "lastTransitionTime": TIME}
    status, same = DeploymentStatus(conditions=[copy]), completion(1)
    assert verdicts.judge_shards(same, same, status, sliced=True).result == "FAIL"
    assert verdicts.judge_shards(same, same, status, sliced=False).result == "pass"


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("Miss", "Hit", "pass"),
        ("Miss", "Miss", "FAIL"),
        ("Miss", None, "FAIL"),
        (None, None, "skip"),
    ],
)
def test_the_compile_cache_passes_only_with_a_hit(first, second, result):
    starts = start(compile_cache=first), start(compile_cache=second)
    assert verdicts.judge_compile_cache(*starts, published=True).result == result


def test_a_pool_fails_if_a_model_was_not_woken_or_woke_with_other_tokens():
    right, wrong = completion(1, 2), completion(1, 3)
    parked, afresh = start(kind="Parked"), start(kind="Warm", why_not_woken="it said nonsense")
    assert verdicts.judge_pool([right] * 3, right, parked).result == "pass"
    assert verdicts.judge_pool([right, right, wrong], right, parked).result == "FAIL"
    assert verdicts.judge_pool([right, wrong, right], right, parked).result == "FAIL"
    verdict = verdicts.judge_pool([right] * 3, right, afresh)
    assert (verdict.result, verdict.detail.endswith("it said nonsense")) == ("FAIL", True)


def test_the_table_names_a_setting_only_for_a_failure_and_prints_no_control_character():
    rows = [
        CheckRow(verdicts.WAKE, CheckVerdict("FAIL", "it said \x1b[2J"), 2),
        CheckRow(verdicts.POOL, CheckVerdict("pass", "woken"), 1),
    ]
    text = verdicts.table(rows)
    assert "`scaling.minReplicas: 1`" in text
    assert "parked: 0" not in text
    assert "\x1b" not in text


def test_each_run_has_shards_of_its_own_and_keeps_the_users_overrides(tmp_path):
    spec = spec_like(tmp_path, engine={"args": ["--hf-overrides.rope_theta=5"]})
    one, other = (Manifests(run, "team", spec, SETTINGS).deployment(1) for run in "ab")
    assert model_settings(one, SETTINGS.engine) != model_settings(other, SETTINGS.engine)
    assert json.loads(one.spec.engine.args[-1].partition("=")[2])["rope_theta"] == 5


def test_the_users_placement_is_kept_and_nothing_is_exposed(tmp_path):
    spec = spec_like(
        tmp_path,
        pod={"nodeSelector": {"gpu": "l4"}, "serviceAccountName": "models"},
        service={"type": "LoadBalancer"},
        scaling={"minReplicas": 5},
        engine={"apiKeySecretRef": {"name": "key", "key": "key"}},
    )
    manifests = Manifests("abc", "team", spec, SETTINGS)
    applied = manifests.to_apply(manifests.deployment(1))
    assert applied["spec"].keys() == {"model", "engine", "pod"}
    assert pool_conflict(manifests.pooled("a").spec, manifests.pool().spec) is None
    helper = manifests.helper_pod("1", SelftestTask())
    assert helper["metadata"]["labels"] == applied["metadata"]["labels"] == {LABEL: "abc"}
    assert helper["spec"]["serviceAccountName"] == "models"
    assert "nodeSelector" not in helper["spec"]  # a GPU node's taint would keep it out


def test_no_label_stays_by_which_a_users_service_would_select_the_pods(tmp_path):
    spec = spec_like(tmp_path, pod={"labels": {"app": "chat", "identity": "true"}})
    selectors = [{"selector": {"app": "chat"}}, {"selector": {"identity": "true", "a": "b"}}, {}]
    assert without_selected_labels(spec, [{"spec": each} for each in selectors]).pod.labels == {
        "identity": "true"
    }


def test_another_model_is_not_given_the_files_length_or_trust(tmp_path):
    fields = {"maxLength": 32768, "trustRemoteCode": True, "revision": "v2", "dtype": "float16"}
    (tmp_path / "big.yaml").write_text(yaml.safe_dump(model_deployment(model=fields)))
    spec, namespace = read_options(str(tmp_path / "big.yaml"), "acme/small")
    assert (spec.model.without_defaults(), namespace) == (
        {"source": "hf://acme/small", "dtype": "float16"},
        None,
    )


def test_a_file_with_a_pool_gives_its_first_deployment():
    spec, _ = read_options(str(ROOT / "examples/pool.yaml"), None)
    deployment = Manifests("abc", "team", spec, SETTINGS).deployment(1)
    assert (deployment.spec.pool_ref, deployment.spec.gpu.fraction) == (None, 1)


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("EngineCrashed", "preprocess.enabled"),
        ("InvalidDegree", "even number"),
        (verdicts.NOT_INSPECTED, "--model store://PATH"),
        ("InsufficientGpus", "FAIL it failed\n"),
    ],
)
def test_the_advice_for_a_failed_start_follows_its_cause(reason, words):
    verdict = verdicts.judge_error(verdicts.TP2, ShardliftError("it failed", reason))
    assert words in " ".join(verdicts.table([CheckRow(verdicts.TP2, verdict)]).split()) + "\n"


def test_a_missing_claim_is_not_blamed_on_the_nodes():
    message = '0/1 nodes are available: persistentvolumeclaim "nope" not found.'
    scheduled = {"type": "PodScheduled", "reason": "Unschedulable", "message": message}
    problem = scheduling_problem({"metadata": {}, "status": {"conditions": [scheduled]}})
    assert "Create that claim" in problem.message


def test_only_the_default_model_gives_way_to_another_at_tp_2():
    default, own = (
        Manifests("abc", "team", read_options(None, model)[0], SETTINGS)
        .deployment(2)
        .spec.model.source
        for model in (None, "acme/mine")
    )
    assert (default, own) == (DEFAULT_TP2_MODEL, "hf://acme/mine")


@pytest.mark.parametrize(
    ("spec", "model", "words"),
    [
        ({"model": {"task": "Embed"}}, None, "Add --model"),
        ({"poolRef": {"name": "shared"}}, None, "EnginePool shared, which is not in"),
        ({"gpus": {}}, None, "like.yaml:6: spec.gpus"),
        ({}, "/srv/models", "cannot read the folder"),
    ],
)
def test_options_that_cannot_be_tested_are_refused(tmp_path, spec, model, words):
    (tmp_path / "like.yaml").write_text(yaml.safe_dump(model_deployment(**spec)))
    with pytest.raises(ShardliftError, match=words):
        read_options(str(tmp_path / "like.yaml"), model)


@pytest.mark.parametrize(
    ("state", "problem"),
    [
        ({"waiting": {"reason": "PodInitializing"}}, ("", False)),
        ({"waiting": {"reason": "ErrImagePull", "message": "slow"}}, ("slow", False)),
        ({"waiting": {"reason": "ImagePullBackOff", "message": "none"}}, ("none", True)),
        (
            {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
            ("it ended with status 137 (OOMKilled)", True),
        ),
    ],
)
def test_a_pod_that_cannot_start_ends_the_wait(state, problem):
    pod = {"status": {"phase": "Pending", "containerStatuses": [{"state": state}]}}
    assert pod_problem(pod) == problem
