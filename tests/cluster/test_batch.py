"""examples/batch on real vLLM."""

import json

import pytest

from sandbox.kubectl import condition
from shardlift.container.api_keys import ApiKeys
from shardlift_operator.jobs.batch.index import embedding_body
from shardlift_operator.jobs.batch.requests import user_message
from shardlift_operator.jobs.batch.routes import CHAT, EMBEDDINGS
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig
from tests.support.argocd import argocd_health
from tests.support.examples import ROOT, example
from tests.support.manifests import merged
from tests.support.scripted_endpoint import MODEL, scripted_endpoint

RIGHT_PAGES = ["batch.md", "batch.md", "evaluation.md"]
KEY = "open-sesame"
# Left to itself, so small a model may pad its JSON with blanks until it runs out of tokens.
COMPACT_JSON = '--structured-outputs-config={"backend":"xgrammar","disable_any_whitespace":true}'
SCHEMA = {
    "type": "object",
    "properties": {"even": {"type": "boolean"}},
    "required": ["even"],
    "additionalProperties": False,
}


def read(cluster, uri):
    return cluster.bucket.read(uri.split("/", 3)[3]).decode()


def rows_of(cluster, batch):
    return [json.loads(line) for line in read(cluster, batch["status"]["output"]).splitlines()]


def answer(row):
    return row["response"]["body"]["choices"][0]["message"]["content"]


def is_shaped_within(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_shaped_within(part[key], whole[key]) for key in part)
    return (
        is_shaped_within(part[0], whole[0]) if isinstance(part, list) else type(part) is type(whole)
    )


def check_scripted_endpoint_against(generator, embedder):
    too_long = user_message("word " * 5000)
    calls = [
        (generator, CHAT, user_message("Hello") | {"max_tokens": 1}),
        (generator, CHAT, too_long),
        (generator, "/tokenize", too_long),
        (embedder, EMBEDDINGS, embedding_body("Hello")),
    ]
    with scripted_endpoint() as scripted:
        for server, path, body in calls:
            with (
                EndpointClient(server, 1) as real,
                EndpointClient(EndpointConfig(scripted.url, MODEL), 1) as standin,
            ):
                [expected], [found] = (
                    real.post_all([(path, body)]),
                    standin.post_all([(path, body)]),
                )
            assert found.status == expected.status, (path, expected.message)
            assert is_shaped_within(found.body, expected.body), path


@pytest.mark.timeout(2400)
@pytest.mark.slow
def test_the_manual_is_indexed_and_answers_questions_and_a_killed_batch_resumes(
    cluster, kube, pvc, chat_model, embedding_model, tmp_path
):
    cluster.bucket.upload(ROOT / "docs", f"{kube.namespace}/manual/docs")
    questions = (ROOT / "examples/batch/questions.txt").read_bytes()
    cluster.bucket.write(f"{kube.namespace}/manual/questions.txt", questions)
    embedder, answerer = example("batch/models.yaml")
    quick = {"preprocess": {"enabled": False}, "model": {"dtype": "float32"}}
    embedding = {"model": {"source": pvc(embedding_model)}, "scaling": {"idleSeconds": 1}}
    answering = {
        "model": {"source": pvc(chat_model), "maxLength": 1024},
        "engine": {"apiKeySecretRef": {"name": "key", "key": "key"}, "args": [COMPACT_JSON]},
        "scaling": {"idleSeconds": 3600},
    }
    kube.run("create", "secret", "generic", "key", f"--from-literal=key={KEY}")
    kube.apply(
        merged(embedder, {"spec": merged(quick, embedding)}),
        merged(answerer, {"spec": merged(quick, answering)}),
    )
    kube.wait("sld", "embedder", lambda found: found["status"].get("phase") == "Idle", 900)
    kube.patch("sld", "embedder", {"spec": {"scaling": {"idleSeconds": 3600}}})

    batches = example("batch/batches.yaml")
    for batch in batches:
        batch["spec"]["schedule"] = "0 0 29 2 *"  # the example's times could fall within this test
    kube.apply(*batches)
    index = kube.wait_ready("slb", "manual-index", timeout=900)["status"]
    assert index["rows"]["done"] == index["rows"]["total"] > 20
    assert index["nextScheduleTime"].endswith("-02-29T00:00:00Z")
    answers = kube.wait_ready("slb", "manual-answers", timeout=900)
    assert answers["status"]["rows"] == {"done": 3, "failed": 0, "total": 3}
    assert argocd_health(answers)[0] == "Healthy"
    preview = read(cluster, answers["status"]["preview"])
    (tmp_path / "preview.html").write_text(preview, encoding="utf-8")
    for row, page in zip(rows_of(cluster, answers), RIGHT_PAGES, strict=True):
        print([(source["path"], source["score"]) for source in row["sources"]], answer(row))
        assert page in [source["path"] for source in row["sources"]]
        assert answer(row).strip()
        assert page in preview

    check_scripted_endpoint_against(
        EndpointConfig(kube.url("answerer"), "answerer", ApiKeys(KEY)),
        EndpointConfig(kube.url("embedder"), "embedder"),
    )
    kube.delete("sld", "embedder", wait=False)
    resume_a_killed_batch(cluster, kube, pvc, tmp_path / "input")


def resume_a_killed_batch(cluster, kube, pvc, folder):
    folder.mkdir()
    numbers = [*map(str, range(79)), ""]
    table = "ID;Number\r\n" + "".join(f"n{n};{number}\r\n" for n, number in enumerate(numbers))
    (folder / "numbers.csv").write_text(table, encoding="utf-16")
    spec = {
        "modelRef": {"name": "answerer"},
        "input": f"{pvc(folder)}/numbers.csv",
        "column": "number",
        "template": "Is {number} even?",
        "answerSchema": json.dumps(SCHEMA),
        "maxTokens": 24,
        "temperature": 0,
        "concurrency": 1,
    }
    metadata = {"name": "numbers"}
    kube.apply(
        {"apiVersion": "shardlift.dev/v1alpha1", "kind": "ModelBatch", "metadata": metadata}
        | {"spec": spec}
    )
    running = kube.wait("slb", "numbers", lambda b: b["status"].get("rows", {}).get("done"), 900)
    assert running["status"]["rows"]["total"] == 80
    assert condition(running, "Ready")["status"] == "False"
    # One row at a time leaves ample time to get here. The edit kills the Job and starts another.
    kube.patch("slb", "numbers", {"spec": {"concurrency": 64}})

    finished = kube.wait_ready("slb", "numbers", timeout=900)
    assert finished["status"]["rows"] == {"done": 79, "failed": 1, "total": 80}
    *rows, empty = rows_of(cluster, finished)
    assert [row["custom_id"] for row in rows] == [f"n{n}" for n in range(79)]
    assert all(json.loads(answer(row))["even"] in (True, False) for row in rows)
    assert empty["error"]["message"] == "line 81: 'number' is empty"
    assert "Resuming after" in kube.run("logs", "--selector=shardlift.dev/role=batch", "--tail=-1")
