"""Whole runs in the test's process. tests/workloads runs the command, also on Ray."""

import asyncio
import json
import os
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from aiohttp import web

from shardlift.errors import ShardliftError
from shardlift_operator.contract.batch import BatchTask, RetrievalSettings, RowCounts
from shardlift_operator.jobs.batch import run
from tests.support.scripted_endpoint import MODEL, error, scripted_endpoint

STOPPED_RUN = Path(__file__).parent / "fixtures" / "stopped-run-v1"


@pytest.fixture
def server():
    with scripted_endpoint() as running:
        yield running


@pytest.fixture
def batch(server, tmp_path, monkeypatch):
    def start(prompts=None, **settings):
        if prompts:
            Path("in.txt").write_text("\n".join(prompts), encoding="utf-8")
        paths = {"input": "in.txt", "output": "out.jsonl"}
        task = BatchTask(endpoint=server.url, model=MODEL, **paths | settings)
        return run.run_batch(task, lambda _: None)

    monkeypatch.chdir(tmp_path)
    return start


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_that_any_version_left_is_resumed(batch, server, tmp_path, version):
    shutil.copytree(STOPPED_RUN, tmp_path, dirs_exist_ok=True)
    if version == 2:  # its parts are as version 1's
        state = (STOPPED_RUN.parent / "run-state-v2.json").read_text()
        Path("out.run.json").write_text(state.replace("http://127.0.0.1:8000", server.url))
    assert batch() == RowCounts(done=10, total=10)
    assert sorted(server.prompts) == ["q8", "q9"]
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [row["custom_id"] for row in rows] == [f"row-{n}" for n in range(1, 11)]
    assert not Path("out.parts").exists()


@pytest.mark.parametrize("change", [{"temperature": 0.5}, {"run": "tomorrow"}])
def test_results_of_other_settings_are_not_reused(batch, server, tmp_path, change):
    shutil.copytree(STOPPED_RUN, tmp_path, dirs_exist_ok=True)
    batch(**change)
    assert len(server.prompts) == 10


def test_rows_of_every_task_are_answered_and_previewed(batch):
    bodies = {
        "/chat/completions": {"model": "other", "messages": [{"role": "user", "content": "Hi"}]},
        "/v1/score": {"queries": "red fox", "documents": ["a red hen"]},
        "/v2/rerank": {"query": "red fox", "documents": ["the red fox"]},
        "/v1/audio/transcriptions": {"file_url": "data:audio/wav;base64,c3Bva2Vu", "seed": 1},
    }
    rows = [json.dumps({"url": url, "body": body}) for url, body in bodies.items()]
    Path("in.jsonl").write_text("\n".join(rows))
    assert batch(input="in.jsonl") == RowCounts(done=4, total=4)
    page = Path("out.html").read_text()
    for shown in ("Hi", "red fox", "1", "2  the red fox", "spoken"):
        assert f">{shown}</p>" in page


def test_a_slow_row_holds_up_no_other_part_and_the_concurrency_is_kept(batch, server):
    others_sent = asyncio.Event()

    async def hold_the_first_row(_, body):
        match body["messages"][0]["content"]:
            case "0":
                await others_sent.wait()
            case "199":
                others_sent.set()

    server.intercept = hold_the_first_row
    prompts = [str(number) for number in range(200)]
    assert batch(prompts, concurrency=4).done == 200
    assert server.most_in_flight <= 4
    rows = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [row["response"]["body"]["choices"][0]["message"]["content"] for row in rows] == prompts


def test_a_complete_batch_is_repeated_only_once_its_output_is_gone(batch, server):
    assert batch(["a"]) == batch() == RowCounts(done=1, total=1)
    assert server.prompts == ["a"]
    Path("out.jsonl").unlink()
    batch()
    assert server.prompts == ["a", "a"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input": "missing.txt"}, "no file at missing.txt"),
        ({"input": "empty.txt"}, "has no rows"),
        ({"output": "./in.txt"}, "both the input and the output"),
        ({"template": "{topic}"}, r"no usable row; line 1: the template's \{topic\}"),
        ({"ray_address": "head:6379"}, "Write ray://HOST:10001"),
        ({"mode": "Index", "input": "missing"}, "no folder with text files"),
    ],
)
def test_bad_input_sends_nothing_and_leaves_the_output_alone(batch, server, settings, message):
    Path("empty.txt").write_text("\n")
    Path("out.jsonl").write_text("earlier")
    with pytest.raises(ShardliftError, match=message):
        batch(["a"], **settings)
    assert (server.bodies, Path("out.jsonl").read_text()) == ([], "earlier")


def test_a_run_in_which_every_row_fails_is_a_failure_that_can_be_repeated(batch, server):
    server.max_length = 0
    with pytest.raises(ShardliftError, match=r"every row failed.*out.html.*maximum context length"):
        batch(["a", "b"])
    server.max_length = 9
    assert batch().done == 2


def test_an_index_with_a_hole_is_not_published_until_it_is_filled(batch, server):
    async def reject(_, body):
        return error(400, "no") if "second" in body["input"] else None

    Path("docs").mkdir()
    for name in ("first", "second"):
        Path("docs", name).write_text(name)
    server.intercept = reject
    with pytest.raises(ShardliftError, match="1 chunks could not be embedded"):
        batch(mode="Index", input="docs", output="index")
    assert not Path("index/index.json").exists()
    server.intercept = None
    assert batch(mode="Index", input="docs", output="index").done == 2
    assert json.loads(Path("index/index.json").read_text())["chunks"] == 2


def test_an_index_is_made_again_when_its_model_changes_under_the_same_name(batch, server):
    Path("docs").mkdir()
    Path("docs/a.md").write_text("text")
    manifests = []
    for server.embedding_seed in (0, 1):
        batch(mode="Index", input="docs", output="index")
        manifests.append(json.loads(Path("index/index.json").read_text()))
    assert manifests[0]["vectorsSha256"] != manifests[1]["vectorsSha256"]


def test_the_preview_keeps_text_as_text_and_shows_late_failures(batch, server):
    markup = '</p><script>alert(1)</script><img src="x"onerror="alert(2)">&amp;'
    server.max_length = 3
    batch([markup, *["fine"] * 120, "one word too many"])
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(Path("out.html").read_text(encoding="utf-8"))
    assert not tags & {"script", "img", "link", "a"}
    assert texts.count(markup) == 2
    assert (texts.count("fine"), texts.count("one word too many")) == (2 * 99, 1)


@pytest.mark.parametrize("answer", [{"message": {"content": "so"}}, {"message": {"content": None}}])
def test_the_preview_marks_the_answers_that_were_cut_off(batch, server, answer):
    async def end_as_asked(_, body):
        reason = body["messages"][-1]["content"]
        return web.json_response({"choices": [answer | {"finish_reason": reason}]})

    server.intercept = end_as_asked
    assert batch(["stop", "length", "tool_calls"]).done == 3
    articles = Path("out.html").read_text(encoding="utf-8").split("<article>")[1:]
    assert ["Cut off at the token limit" in each for each in articles] == [False, True, False]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "in.jsonl",
            '{"custom_id": "t-7", "body": {}}\n\n{"prompt": "a"}\n{"custom_id": "t-7", "body": {}}',
            "in.jsonl, line 4: the id 't-7' is also that of line 1",
        ),
        ("in.jsonl", '{"id": 1, "prompt": "a"}\n{"id": "1"}', "line 2: the id '1'"),
        ("in.jsonl", '{"id": "row-2", "prompt": "a"}\n{"prompt": "b"}', "line 2: the id 'row-2'"),
        ("in.jsonl", 2 * '{"id": "\\ud83d", "prompt": "a"}\n', "line 2: the id"),
        ("in.csv", "id,prompt\n7,a\n8,b\n7,c\n", "line 4: the id '7' is also that of line 2"),
    ],
)
def test_a_repeated_id_is_refused_before_any_request(batch, server, name, content, message):
    Path(name).write_text(content)
    with pytest.raises(ShardliftError, match=message):
        batch(input=name)
    assert not server.bodies


def test_conversations_are_answered_with_and_without_retrieval(batch, server):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Which hen?"}]
    Path("in.jsonl").write_text(json.dumps({"messages": turns}))
    assert batch(input="in.jsonl").done == 1
    assert server.bodies[-1]["messages"] == turns

    Path("docs").mkdir()
    Path("docs/a.md").write_text("the red hen")
    batch(mode="Index", input="docs", output="index")
    retrieval = RetrievalSettings(index="index", endpoint=server.url, model=MODEL)
    assert batch(input="in.jsonl", retrieval=retrieval, template="{context} | {prompt}").done == 1
    last = {"role": "user", "content": "[a.md]\nthe red hen | Which hen?"}
    assert server.bodies[-1]["messages"] == [turns[0], last]


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        ({"input": "docs/a.txt"}, "out.jsonl"),
        ({"mode": "Index", "input": "docs", "output": "index"}, "index/preview.html"),
    ],
)
def test_another_input_of_the_same_size_and_time_gets_its_own_results(batch, settings, result):
    Path("docs").mkdir()
    for text in ("red fox", "wet hen"):
        Path("docs/a.txt").write_text(text)
        os.utime("docs/a.txt", (0, 0))
        batch(**settings)
        assert text in Path(result).read_text()


def test_answers_of_another_server_with_the_same_model_name_are_not_reused(batch):
    batch(["a"])
    with scripted_endpoint() as other:
        task = BatchTask(input="in.txt", output="out.jsonl", endpoint=other.url, model=MODEL)
        run.run_batch(task, lambda _: None)
    assert other.prompts == ["a"]
