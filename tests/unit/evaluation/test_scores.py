import pytest

from shardlift.errors import ShardliftError
from shardlift_operator.contract.evaluation import EvaluationTask
from shardlift_operator.jobs.evaluation.scores import measurements, select_report

MEMBERS = {
    f"member_{n}": {"alias": "m", "acc,none": n / 99, "acc_stderr,none": 0.1} for n in range(99)
}


def report(results, tasks, *judged):
    judged = [{"task": task, "metric": metric} for task, metric in judged]
    task = EvaluationTask(endpoint="", model="", results="", tasks=tasks, judged=judged)
    return select_report(task, measurements(results))


def test_a_group_reports_its_own_score_and_those_that_thresholds_need():
    results = MEMBERS | {"group": {"acc,none": 0.5, "acc_stderr,none": "N/A"}}
    scores = report(results, ["group"], ("member_98", "acc")).scores
    assert [(score.task, score.stderr) for score in scores] == [("member_98", 0.1), ("group", None)]


def test_a_tag_of_many_tasks_still_fits_a_termination_message():
    found = report(MEMBERS, ["tag"], ("member_98", "acc"))
    assert 3800 < len(found.model_dump_json()) < 4096
    assert found.scores[0].task == "member_98"


@pytest.mark.parametrize("metric", ["accuracy", "perplexity"])
def test_a_threshold_on_a_missing_or_undefined_score_cannot_pass(metric):
    results = {"quiz": {"acc,none": 1, "perplexity,none": float("nan")}}
    with pytest.raises(ShardliftError, match=r"It gave: acc\."):
        report(results, ["quiz"], ("quiz", metric))
