import pytest

from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.controller.plan.evaluation import plan_evaluation
from shardlift_operator.controller.render.naming import candidate_service
from tests.support.job_world import SETTINGS, World, served

SCORES = {
    "scores": [
        {"task": "quiz", "metric": "acc", "value": 0.8, "stderr": 0.04},
        {"task": "quiz", "metric": "match,strict", "value": 0.2},
        {"task": "quiz", "metric": "match,loose", "value": 0.6},
    ]
}


def world(*models, **spec):
    spec = {"modelRef": {"name": "chat"}, "tasks": ["quiz"]} | spec
    return World(
        ModelEvaluation,
        spec,
        lambda it, observations, _: plan_evaluation(it, observations, SETTINGS),
        *models,
    )


def scored(**spec):
    evaluation = world(served(), **spec)
    evaluation.settle()
    evaluation.end_job(SCORES)
    return evaluation


@pytest.mark.parametrize(
    ("models", "reason"),
    [
        ([], "ModelNotFound"),
        ([served(ready=False, ready_revision="old")], "WaitingForModel"),
        ([served(model={"task": "Embed"})], "WrongModelTask"),
    ],
)
def test_no_job_starts_until_the_models_current_spec_can_be_scored(models, reason):
    evaluation = world(*models)
    assert (evaluation.settle().reason, evaluation.children) == (reason, [])
    evaluation.models["chat"] = served()
    assert (evaluation.settle().reason, evaluation.jobs_made) == ("Running", 1)


def test_the_job_gets_the_models_name_and_key_and_only_its_own_namespace():
    key = {"name": "keys", "key": "chat"}
    model = served(model={"servedName": "acme/big"}, engine={"apiKeySecretRef": key})
    evaluation = world(model, taskFiles={"source": "store://tasks"})
    evaluation.settle()
    task = evaluation.task
    assert (task["endpoint"], task["model"]) == ("http://chat.team.svc", "acme/big")
    assert task["taskFolders"] == ["s3://store/team/tasks"]
    assert {"name": "VLLM_API_KEY", "valueFrom": {"secretKeyRef": key}} in evaluation.container[
        "env"
    ]


@pytest.mark.parametrize("source", ["store://../other", "s3://store/other"])
def test_task_files_cannot_come_from_another_namespace(source):
    with pytest.raises(ValueError, match="source must"):
        world(taskFiles={"source": source})


def test_a_candidate_is_scored_while_its_deployment_waits_for_that():
    evaluation = world(served(ready=False), modelRef={"name": "chat", "candidate": True})
    evaluation.settle()
    assert evaluation.task["endpoint"] == f"http://{candidate_service('chat')}.team.svc"


@pytest.mark.parametrize(
    ("threshold", "miss"),
    [
        ({"metric": "acc", "min": 0.8}, None),
        ({"metric": "acc,none", "min": 0, "max": 0.9}, None),
        ({"metric": "match,loose", "min": 0.5}, None),
        ({"metric": "acc", "min": 0.81}, "quiz acc 0.8 ± 0.04 is under the minimum of 0.81."),
        ({"metric": "acc", "max": 0}, "quiz acc 0.8 ± 0.04 is over the maximum of 0."),
        ({"metric": "match", "min": 0.5}, "quiz match,strict 0.2 is under the minimum of 0.5."),
        ({"metric": "f1", "min": 0}, "quiz has no score for f1."),
    ],
)
def test_thresholds_decide_whether_it_passes(threshold, miss):
    evaluation = scored(thresholds=[{"task": "quiz"} | threshold])
    verdict = evaluation.settle()
    assert evaluation.status.passed is (miss is None)
    assert (
        (verdict.state, verdict.message) == ("Stalled", miss) if miss else verdict.state == "Ready"
    )


def test_scores_outlive_the_job_and_the_model_but_not_the_spec():
    evaluation = scored()
    evaluation.settle()
    evaluation.api.remove(evaluation.children[0])
    evaluation.models = {}
    assert (evaluation.settle().phase, len(evaluation.status.scores)) == ("Completed", 3)
    evaluation.edit(limit=5)
    evaluation.step()
    assert (evaluation.status.passed, evaluation.status.scores) == (None, [])


def test_a_job_whose_pod_vanished_with_the_scores_runs_again():
    evaluation = scored()
    evaluation.api.remove(evaluation.children[-1])
    assert (evaluation.settle().phase, evaluation.jobs_made) == ("Running", 2)


def test_a_failure_is_explained_and_retried_only_when_asked():
    evaluation = world(served())
    evaluation.settle()
    evaluation.end_job({"problem": {"reason": "UnknownTask", "message": "no quiz"}}, exit_code=3)
    verdict = evaluation.settle()
    assert (verdict.state, verdict.reason, evaluation.jobs_made) == ("Stalled", "UnknownTask", 1)
    assert evaluation.status.passed is None
    evaluation.refresh()
    assert (evaluation.settle().phase, evaluation.jobs_made) == ("Running", 2)
