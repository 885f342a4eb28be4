import asyncio
import re
from types import SimpleNamespace

import pytest

from shardlift.errors import ShardliftError
from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.api.labels import LABEL_NAME
from shardlift_operator.cli.manifests import status_command
from shardlift_operator.cli.manifests.status_text import log_command
from shardlift_operator.controller.render.batch import batch_job
from shardlift_operator.controller.render.evaluation import evaluation_job
from shardlift_operator.controller.render.inspect_job import inspect_job
from tests.support.fake_api import FakeApi
from tests.support.job_world import SETTINGS, served

STATUSES = {
    ("ModelDeployment", "chat"): {
        "schedule": {"minReplicas": 3, "leadSeconds": 90, "nextWindowTime": "2030-01-01T07:00:00Z"}
    },
    ("ModelEvaluation", "chat"): {
        "scores": [{"task": "gsm8k", "metric": "acc", "value": 0.5, "stderr": 0.01}],
        "results": "s3://store/results.json",
    },
    ("ModelBatch", "answers"): {
        "rows": {"done": 4, "failed": 1, "total": 10},
        "preview": "s3://store/run.html",
        "ofANewerOperator": 1,
    },
}


@pytest.fixture
def status(monkeypatch, capsys):
    api = FakeApi()
    for (kind, name), found in STATUSES.items():
        metadata = {"name": name, "namespace": "team"}
        api.add({"kind": kind, "metadata": metadata, "spec": {}, "status": found})
    metadata, spec = {"name": "pooled", "namespace": "team"}, {"poolRef": {"name": "shared"}}
    api.add({"kind": "ModelDeployment", "metadata": metadata, "spec": spec})

    async def connect():
        return SimpleNamespace(get=api.get, list=api.list, close=lambda: asyncio.sleep(0))

    def show(reference):
        asyncio.run(status_command.show_status(reference, "team", watch=False))
        return capsys.readouterr().out

    monkeypatch.setattr(status_command.Kubernetes, "connect", connect)
    return show


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("chat", "at least 3 now; the next window opens at 2030-01-01T07:00:00Z"),
        ("sle/chat", "gsm8k acc 0.5 ± 0.01"),
        ("ModelEvaluation/chat", "s3://store/results.json"),
        ("answers", "###############............... 4 done and 1 failed of 10 rows"),
        ("modelbatch.shardlift.dev/answers", "s3://store/run.html"),
        ("modelbatches/answers", "kubectl logs -n team -l shardlift.dev/batch=answers"),
        ("pooled", "kubectl logs -n team -l shardlift.dev/pool=shared"),
    ],
)
def test_every_kind_is_shown_under_any_name_that_kubectl_takes(status, reference, words):
    assert words in status(reference)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("answer", "Did you mean answers?"),
        ("slb/chat", "there is no ModelBatch chat in namespace team"),
        ("pod/chat", "pod is none of Shardlift's kinds"),
        ("slb/", "is not a name"),
    ],
)
def test_what_is_not_there_is_explained(status, reference, message):
    with pytest.raises(ShardliftError, match=re.escape(message)):
        status(reference)


@pytest.mark.parametrize("reference", ["chat", "slb/answers"])
def test_a_status_that_no_operator_keeps_up_says_so_first(status, reference):
    title, first, *_ = status(reference).splitlines()
    assert title.endswith("(as last recorded)")
    assert first.startswith("  Operator    no operator holds a Lease for namespace team")


@pytest.mark.parametrize("name", ["nightly", "2024.q1", "n" * 253])
def test_the_log_command_selects_the_pods_of_each_kinds_job(name):
    model, common = served(), {"modelRef": {"name": "chat"}}
    batch = ModelBatch(metadata={"name": name}, spec=common | {"input": "store://in.txt"})
    evaluation = ModelEvaluation(metadata={"name": name}, spec=common | {"tasks": ["gsm8k"]})
    jobs = {
        "ModelDeployment": inspect_job(served(name), SETTINGS),
        "ModelBatch": batch_job(batch, "run", {"chat": model}, SETTINGS, "inputs"),
        "ModelEvaluation": evaluation_job(evaluation, model, "s3://s/r.json", SETTINGS, "inputs"),
    }
    for kind, job in jobs.items():
        key, value = re.search(r"-l (\S+)=(\S+)", log_command(kind, "team", name)).groups()
        assert job["spec"]["template"]["metadata"]["labels"][key] == value
        assert job["metadata"]["labels"][key] == value
        assert re.fullmatch(LABEL_NAME, value)
        assert value == name or kind == "ModelDeployment" or len(name) > 63
