import json

import pytest

from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.controller.plan.batch import ObservedBatch, awaited_indexer, plan_batch
from shardlift_operator.controller.render.objects import to_seconds
from tests.support import world as deployments
from tests.support.job_world import SETTINGS, START, World, served

DONE = {"done": 9, "failed": 1, "total": 10}
EMBEDDER = served("embed", model={"task": "Embed"})
RETRIEVAL = {"index": "store://batches/work/", "modelRef": {"name": "embed"}}


def world(*models, progress=None, indexer=None, **spec):
    def planner(batch, observations, now):
        return plan_batch(ObservedBatch(batch, observations, progress, indexer), SETTINGS, now)

    spec = {"modelRef": {"name": "chat"}, "input": "store://in.txt"} | spec
    batch = World(ModelBatch, spec, planner, *models or [served(), EMBEDDER])
    batch.settle()
    return batch


def finished(**spec):
    batch = world(**spec)
    batch.end_job(DONE)
    batch.settle()
    return batch


def test_status_follows_a_run_to_its_output():
    batch = world(progress=RowCounts(done=3, total=10))
    assert (batch.status.phase, batch.status.rows.done, batch.status.output) == ("Running", 3, None)
    output = batch.task["output"]
    assert output == f"s3://store/team/batches/work/{batch.status.run.name}.jsonl"
    batch.end_job(DONE)
    assert batch.settle().reason == "CompletedWithFailures"
    assert (batch.status.rows.to_json(), batch.status.output) == (DONE, output)
    assert batch.status.preview == output.replace(".jsonl", ".html")
    batch.api.remove(batch.children[0])
    assert (batch.settle().state, batch.jobs_made) == ("Ready", 1)


def test_an_edit_resumes_an_unfinished_run_and_follows_a_finished_one_with_another():
    batch = world()
    first = batch.task["run"]
    batch.end_job({"problem": {"reason": "OutOfMemory", "message": "more"}}, exit_code=1)
    assert batch.settle().state == "Stalled"
    batch.edit(resources={"limits": {"memory": "8Gi"}})
    batch.settle()
    assert (batch.task["run"], batch.jobs_made) == (first, 2)
    batch.end_job(DONE)
    batch.settle()
    batch.refresh()
    assert batch.settle().phase == "Running"
    assert batch.task["run"] != first
    assert batch.status.rows is None


def test_a_schedule_repeats_the_batch_at_its_times():
    batch = finished(schedule="0 6 * * *")
    assert batch.step()[0].requeue == 3600
    first = batch.status.output
    batch.now += 3600
    batch.step(write_status=False)
    batch.step(write_status=False)
    batch.settle()
    assert batch.jobs_made == 2
    assert batch.task["run"].startswith("20300101T060000Z")
    assert (batch.status.output, batch.status.next_schedule_time) == (first, "2030-01-02T06:00:00Z")


def test_times_that_pass_during_a_run_lead_to_one_run_after_it():
    batch = world(schedule="@hourly")
    batch.now = to_seconds("2030-01-01T09:30:00Z")
    batch.settle()
    assert batch.jobs_made == 1
    for _ in range(2):
        batch.end_job(DONE)
        batch.settle()
        assert batch.jobs_made == 2
    assert batch.status.next_schedule_time == "2030-01-01T10:00:00Z"


def test_a_failed_run_does_not_stop_the_schedule():
    batch = world(schedule="@hourly")
    batch.end_job({"problem": {"reason": "InputNotFound", "message": "no"}}, exit_code=3)
    batch.settle()
    batch.now += batch.step()[0].requeue
    assert (batch.settle().phase, batch.jobs_made) == ("Running", 2)


def test_changing_the_schedule_runs_nothing():
    batch = finished(schedule="@hourly")
    batch.edit(schedule="@weekly")
    batch.settle()
    assert (batch.jobs_made, batch.status.next_schedule_time) == (1, "2030-01-06T00:00:00Z")


@pytest.mark.parametrize("schedule", ["daily", "61 * * * *", "* * * * * *", "0 0 30 2 *", ""])
def test_a_schedule_that_never_fires_is_explained(schedule):
    batch = world(schedule=schedule)
    assert (batch.settle().reason, batch.jobs_made) == ("InvalidSchedule", 0)


@pytest.mark.parametrize(
    ("models", "spec", "reason"),
    [
        ([served(ready=False)], {}, "WaitingForModel"),
        ([served(ready=False, ready_revision="old")], {}, "Running"),
        ([served()], {"mode": "Index"}, "WrongModelTask"),
        ([served(model={"task": "Rerank"})], {}, "Running"),
        ([served(model={"task": "Transcribe"})], {}, "Running"),
        ([served()], {"retrieval": RETRIEVAL}, "ModelNotFound"),
        ([], {"retrieval": RETRIEVAL, "indexer": "other"}, "WaitingForIndex"),
    ],
)
def test_a_batch_waits_for_what_it_needs(models, spec, reason):
    batch = world(*models, **spec)
    assert (batch.settle().reason, batch.jobs_made) == (reason, reason == "Running")


def test_a_batch_waits_while_its_model_is_suspended_at_zero():
    model = deployments.World(scaling={"minReplicas": 0}).settle()
    model.advise(0)
    batch = world(model.run_pods().change(suspend=True).deployment)
    verdict = batch.settle()
    assert (verdict.reason, batch.jobs_made) == ("WaitingForModel", 0)
    assert "spec.suspend is true" in verdict.message
    batch.models["chat"] = model.change(suspend=False).deployment
    assert (batch.settle().reason, batch.jobs_made) == ("Running", 1)


@pytest.mark.parametrize(("reason", "linked"), [("AllRowsFailed", True), ("InputNotFound", False)])
def test_a_failed_run_links_its_preview_if_it_has_left_one(reason, linked):
    batch = world(progress=RowCounts(failed=3, total=10))
    preview = batch.task["output"].replace(".jsonl", ".html")
    batch.end_job({"problem": {"reason": reason, "message": "no"}}, exit_code=3)
    assert (batch.settle().reason, batch.status.output) == (reason, None)
    assert batch.status.preview == (preview if linked else None)
    assert batch.status.rows.failed == (10 if linked else 3)


@pytest.mark.parametrize("exit_code", [0, 3])
def test_a_sidecar_that_runs_on_neither_hides_the_end_of_a_batch_nor_stays(exit_code):
    batch = world()
    ended = {"exitCode": exit_code, "finishedAt": START, "message": json.dumps(DONE)}
    states = {"a-mesh": {"running": {}}, "batch": {"terminated": ended}}
    containers = [{"name": name, "state": state} for name, state in states.items()]
    batch.add_pod({"phase": "Running", "containerStatuses": containers})
    verdict = batch.settle()
    if exit_code:
        assert batch.api.all("Pod")[0]["spec"] == {"activeDeadlineSeconds": 1}
    else:
        assert (verdict.phase, batch.api.all("Job"), batch.jobs_made) == ("Completed", [], 1)


def test_a_batch_that_is_evicted_again_and_again_says_so_and_its_pods_do_not_pile_up():
    batch = world()
    for _ in range(5):
        batch.add_pod({"phase": "Failed", "reason": "Evicted", "message": "low on disk."})
    assert (batch.settle().reason, len(batch.api.all("Pod"))) == ("Evicted", 2)


def test_only_the_first_run_of_an_index_is_waited_for():
    reader = world(retrieval=RETRIEVAL).resource
    indexer = world(mode="Index", modelRef={"name": "embed"})
    assert awaited_indexer(reader, [reader, indexer.resource], SETTINGS) == "work"
    indexer.end_job(DONE)
    indexer.settle()
    indexer.refresh()
    indexer.settle()
    assert awaited_indexer(reader, [reader, indexer.resource], SETTINGS) is None


@pytest.mark.parametrize(
    "spec",
    [
        {"input": "store://a/../../other/in.txt"},
        {"input": "/etc/passwd"},
        {"output": "store://../other"},
        {"output": "s3://store/other"},
        {"retrieval": RETRIEVAL | {"index": "store://.."}},
    ],
)
def test_no_path_leaves_the_namespace(spec):
    with pytest.raises(ValueError, match="must"):
        world(**spec)


def test_a_template_cannot_expand_the_pods_secrets():
    assert world(template="$(VLLM_API_KEY) {prompt}").task["template"].startswith("$$(")
