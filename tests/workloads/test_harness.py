"""The real harness against a scripted server. tests/cluster compares its scores on real vLLM."""

import json
from pathlib import Path

import lm_eval
import pytest
from aiohttp import web

from shardlift.errors import ShardliftError
from shardlift_operator.contract.evaluation import EvaluationTask, Measure
from shardlift_operator.jobs.evaluation.run import run_evaluation
from tests.support.examples import example
from tests.support.scripted_endpoint import MODEL, scripted_endpoint

STORED = Path(__file__).parent / "fixtures" / "evaluation-v1.json"
REPEAT = """
task: repeat
dataset_path: json
dataset_kwargs: {data_files: {test: words.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "{{say}}"
doc_to_target: "{{expect}}"
generation_kwargs: {until: ["."], do_sample: false, max_gen_toks: 5}
metric_list: [{metric: exact_match}]
"""


@pytest.fixture
def server():
    with scripted_endpoint() as started:
        yield started


@pytest.fixture
def evaluate(server, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("nltk.data.path", [])
    monkeypatch.setattr("nltk.download", lambda _: False)  # as when it cannot connect
    pairs = [("a", "a"), ("b", "b"), ("c", "c"), ("d", "x"), ("e", "x")]
    words = "".join(json.dumps({"say": say, "expect": expect}) + "\n" for say, expect in pairs)
    own = example("evaluation/task.yaml")[0]["data"] | {"repeat.yml": REPEAT, "words.jsonl": words}

    def start(task, files=None, **settings):
        folder = tmp_path / "tasks"
        folder.mkdir(exist_ok=True)
        for name, text in (own | (files or {})).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        given = {"task_folders": [str(folder)], "results": str(tmp_path / "out.json")} | settings
        return run_evaluation(
            EvaluationTask(endpoint=server.url, model=MODEL, tasks=[task], **given)
        )

    return start


@pytest.mark.parametrize("chat", [False, True])
def test_a_generating_task_runs_on_either_endpoint_with_the_chosen_settings(
    evaluate, server, tmp_path, monkeypatch, chat
):
    server.key = "secret"
    monkeypatch.setenv("VLLM_API_KEY", server.key)
    [score] = evaluate("repeat", chat=chat, limit=4, temperature=0.5, top_p=0.9).scores
    assert (score.metric, score.value, score.stderr) == ("exact_match", 0.75, 0.25)
    settings = [(b["temperature"], b["top_p"], b["max_tokens"], b["stop"]) for b in server.bodies]
    assert settings == [(0.5, 0.9, 5, ["."])] * 4
    assert all(("messages" in body) == chat for body in server.bodies)
    written = json.loads((tmp_path / "out.json").read_text())
    assert written["harness"]["n-samples"]["repeat"] == {"original": 5, "effective": 4}
    assert written | {"harness": {}} == json.loads(STORED.read_text())


def test_a_group_is_scored_as_a_whole_and_a_threshold_may_name_its_member(evaluate):
    group = "{group: both, task: [repeat], aggregate_metric_list: [{metric: exact_match}]}"
    judged = [Measure(task="repeat", metric="exact_match")]
    report = evaluate("both", {"both.yaml": group}, judged=judged)
    assert [(score.task, score.value) for score in report.scores] == [
        ("repeat", 0.6),
        ("both", 0.6),
    ]


@pytest.mark.parametrize(
    ("task", "settings", "reason", "message"),
    [
        ("gsm8kk", {}, "UnknownTask", "Did you mean gsm8k.*taskFiles has: everyday, repeat"),
        ("gsm8k", {}, "TaskDataUnreachable", "fetch their data from the Hugging Face hub"),
        ("everyday", {"chat": True}, "TaskNeedsCompletions", "Set endpoint: Completions"),
        ("repeat", {"judged": [{"task": "x", "metric": "acc"}]}, "UnknownTask", "use one of: rep"),
        ("repeat", {"files": {"bad.yaml": "a: b\n c: d"}}, "InvalidTask", "bad.yaml.*line 2"),
        ("repeat", {"files": {"words.jsonl": '{"a": 1}'}}, "InvalidTask", "'say' is undefined"),
        ("repeat", {"task_folders": ["/nowhere"]}, "TaskFilesMissing", "Create the ConfigMap"),
    ],
)
def test_a_task_that_cannot_run_is_explained_before_any_request(
    evaluate, server, task, settings, reason, message
):
    with pytest.raises(ShardliftError, match=message) as raised:
        evaluate(task, **settings)
    assert (raised.value.reason, server.bodies) == (reason, [])


def with_own_data(name, file, rows):
    """One of the harness's tasks, with its own code but these rows for its data set."""
    task = {
        "include": str(Path(lm_eval.__file__).parent / "tasks" / file),
        "task": name,
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": {"train": "rows.jsonl", "test": "rows.jsonl"}},
    }
    return {"own.yaml": json.dumps(task), "rows.jsonl": "\n".join(map(json.dumps, rows))}


def at_least_two_sentences(prompt):
    return {
        "key": 1,
        "prompt": prompt,
        "instruction_id_list": ["length_constraints:number_sentences"],
        "kwargs": [{"relation": "at least", "num_sentences": 2}],
    }


INSTRUCTIONS = [
    at_least_two_sentences("Here is one. Here is more."),
    at_least_two_sentences("One."),
]
IFEVAL = pytest.mark.parametrize(
    ("name", "file"),
    [("ifeval", "ifeval/ifeval.yaml"), ("leaderboard_ifeval", "leaderboard/ifeval/ifeval.yaml")],
)
# With no abbreviations to know of, it splits at each full stop.
UNTRAINED_PUNKT = {
    f"nltk_data/tokenizers/punkt_tab/english/{file}": ""
    for file in ("collocations.tab", "sent_starters.txt", "abbrev_types.txt", "ortho_context.tab")
}


@IFEVAL
def test_instruction_following_is_scored_with_sentence_data_from_the_task_files(
    evaluate, name, file
):
    report = evaluate(name, with_own_data(name, file, INSTRUCTIONS) | UNTRAINED_PUNKT)
    assert {score.value for score in report.scores} == {0.5}


@IFEVAL
def test_missing_sentence_data_is_reported_before_any_request(evaluate, server, name, file):
    with pytest.raises(ShardliftError, match="as nltk_data/tokenizers/punkt_tab") as raised:
        evaluate(name, with_own_data(name, file, INSTRUCTIONS))
    assert (raised.value.reason, server.bodies) == ("TaskDataUnreachable", [])


@pytest.mark.parametrize(
    "file", ["minerva_math/minerva_math_algebra.yaml", "leaderboard/math/math_algebra.yaml"]
)
def test_mathematics_is_scored_by_value_and_not_by_spelling(evaluate, server, file):
    async def answer(request, _):
        text = r"Final Answer: The final answer is $\frac{2}{4}$. I hope it is correct."
        completion = web.json_response({"choices": [{"text": text}]})
        return completion if request.path == "/v1/completions" else None

    server.intercept = answer
    rows = [
        {"problem": "Halve one.", "solution": rf"\boxed{{{value}}}", "level": "Level 5"}
        for value in (r"\frac{1}{2}", "3")
    ]
    report = evaluate("sums", with_own_data("sums", file, rows))
    assert [score.value for score in report.scores] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("code", "reason", "advice"),
    [
        ("import absent_package", "TaskPackageMissing", "absent_package.*workloads.image"),
        ("import datasets; raise datasets.exceptions.DatasetNotFoundError", "InvalidTask", "HF_TO"),
        ("1 / 0", "InvalidTask", "Check the task's file and data$"),
    ],
)
def test_the_advice_fits_the_cause_when_a_task_does_not_load(evaluate, code, reason, advice):
    files = {"repeat.yml": f"{REPEAT}process_docs: !function own.prepare", "own.py": code}
    with pytest.raises(ShardliftError, match=advice) as raised:
        evaluate("repeat", files)
    assert raised.value.reason == reason
