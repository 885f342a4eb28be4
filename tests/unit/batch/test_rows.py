import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest

from shardlift.errors import ShardliftError
from shardlift_operator.contract.batch import BatchTask, RetrievalSettings
from shardlift_operator.jobs.batch.requests import RequestBuilder, json_line
from shardlift_operator.jobs.batch.rows import read_rows

PROMPTS = ["What is a shard?", 'Café, thé; ou "chocolat"?', "Что такое ранг, 什么是分片"]
CLEAN = {
    "in.txt": "".join(f"{prompt}\n" for prompt in PROMPTS),
    "in.jsonl": "".join(json.dumps({"prompt": p}, ensure_ascii=False) + "\n" for p in PROMPTS),
    "in.csv": 'topic,prompt\na,What is a shard?\nb,"Café, thé; ou ""chocolat""?"\n'
    'c,"Что такое ранг, 什么是分片"\n',
}
SAVED = {
    "clean": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be-unmarked": lambda text: text.encode("utf-16-be"),
    "utf-16-le-unmarked": lambda text: text.encode("utf-16-le"),
    "blank-lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "no-last-newline": lambda text: text.rstrip().encode(),
    "trailing-spaces": lambda text: text.replace("\n", "  \n").encode(),
    "other-case": lambda text: text.replace("prompt", "PROMPT ").encode(),
}


@pytest.fixture
def requests_of(tmp_path):
    def read(name, content, **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        task = BatchTask(input=name, output="out", endpoint="http://m", model="m", **settings)
        builder, rows = RequestBuilder(task), read_rows(tmp_path / name, name, task.column)
        return [builder.build(row, number) for number, row in enumerate(rows, 1)]

    return read


def sent(requests):
    return [request.body["messages"][0]["content"] for request in requests]


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("name", CLEAN)
def test_files_as_people_save_them_read_like_clean_ones(requests_of, name, way):
    requests = requests_of(name, SAVED[way](CLEAN[name]))
    assert sent(requests) == PROMPTS
    assert [request.custom_id for request in requests] == ["row-1", "row-2", "row-3"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_unmarked_utf_16_that_cannot_be_recognised_is_refused(requests_of, encoding):
    with pytest.raises(ShardliftError, match="Save the file as UTF-8"):
        requests_of("in.txt", "Что такое ранг\n".encode(encoding))


@pytest.mark.parametrize(
    "content",
    [
        "id;prompt\n7;Red, or green?\n",
        "id\tprompt\n7\tRed, or green?\n",
        "sep=;\nID;Prompt;\n7;Red, or green?;\n;;\n",
        'Questions of May\n\nid, prompt\n7, "Red, or green?" \nid, prompt\n',
        '```csv\nid,prompt\n7,"Red, or green?"\n```\n',
    ],
)
def test_a_table_shows_its_delimiter_in_its_header(requests_of, content):
    [request] = requests_of("in.csv", content)
    assert (request.custom_id, request.question) == ("7", "Red, or green?")


def test_a_table_of_one_column_needs_no_quotes(requests_of):
    assert sent(requests_of("in.csv", 'prompt\na, b; c\n"d\ne"\n')) == ["a, b; c", "d\ne"]


def test_parquet_is_read_by_its_named_column(requests_of):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table({"ID": [0, 1], "Question": ["Why?", None]}), sink)
    good, empty = requests_of("in.parquet", sink.getvalue().to_pybytes(), column="question")
    assert (good.custom_id, good.question) == ("0", "Why?")
    assert empty.problem == "row 2: 'question' is empty"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.txt", "ok\ncafé\n".encode("cp1252"), "in.txt, line 2: character 4 .* as UTF-8"),
        ("in.txt", gzip.compress(b"a"), "compressed with gzip"),
        ("in.csv", b"PK\x03\x04", "office document"),
        ("in.csv", "\nid;text\n1;a\n", "line 2: no column is named 'prompt'.*'id', 'text'"),
        ("in.csv", "prompt,Prompt\na,b\n", "line 1: two columns"),
        ("in.csv", 'id,prompt\n1,a\n2,"b\n3,c\n', "line 3: a quoted cell does not close"),
        ("in.jsonl", '[{"prompt": "a"}]', "line 1: this is JSON, not JSON Lines"),
        ("in.parquet", "prompt\na\n", "cannot be read as Parquet"),
        ("in.xlsx", "", r"Use one of \.txt"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(requests_of, name, content, message):
    with pytest.raises(ShardliftError, match=message):
        requests_of(name, content)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"prompt": "a",}', "not valid JSON at character"),
        ('"a"', "not a JSON object"),
        ('{"text": "a"}', "no field is named 'prompt'; there are text"),
        ('{"prompt": " "}', "'prompt' is empty"),
        ('{"prompt": ["a"]}', "'prompt' must be text"),
        ('{"prompt": ' + "[" * 100_000, "JSON that is nested too deeply"),
        ('{"url": "/v1/load_lora_adapter", "body": {}}', "the request must be a POST to one of"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_names_its_line_and_spares_its_neighbours(requests_of, line, problem):
    good = '{"prompt": "ok"}'
    before, bad, after = requests_of("in.jsonl", f"{good}\n\n{line}\n{good}")
    assert bad.problem.startswith(f"line 3: {problem}")
    assert sent([before, after]) == ["ok", "ok"]


def test_an_unquoted_comma_is_not_taken_for_the_end_of_a_prompt(requests_of):
    [request] = requests_of("in.csv", "id,prompt\n1,Red, or green?\n")
    assert request.problem.startswith("line 2: 3 cells under a header of 2")


def test_a_row_in_openai_format_keeps_its_own_settings_and_never_streams(requests_of):
    body = {"prompt": "Once", "max_tokens": 3, "stream": True, "stream_options": {}}
    row = {"custom_id": "x", "method": "POST", "url": "/v1/completions", "body": body}
    [request] = requests_of("in.jsonl", json.dumps(row), max_tokens=9, temperature=0)
    assert (request.custom_id, request.path) == ("x", "/v1/completions")
    assert request.body == {"prompt": "Once", "max_tokens": 3, "temperature": 0}


@pytest.mark.parametrize(
    ("url", "route"),
    [
        ("/chat/completions", "/v1/chat/completions"),
        ("v1/chat/completions/", "/v1/chat/completions"),
        ("/openai/deployments/a/chat/completions?api-version=2024-10-21", "/v1/chat/completions"),
        ("https://elsewhere.example/v1/completions", "/v1/completions"),
        ("/embeddings", "/v1/embeddings"),
        ("/openai/v1/responses", "/v1/responses"),
        *[(url, "/v1/score") for url in ("/score", "/v1/score")],
        *[(url, "/v1/rerank") for url in ("/rerank", "/v1/rerank", "/v2/rerank")],
        ("/v1/classify", "/classify"),
    ],
)
def test_a_url_as_other_batch_services_write_it_finds_its_route(requests_of, url, route):
    [request] = requests_of("in.jsonl", json.dumps({"url": url, "body": {}}), max_tokens=9)
    assert (request.path, request.problem) == (route, None)
    assert ("max_tokens" in request.body) == route.endswith("completions")


@pytest.mark.parametrize("file", [None, "http://127.0.0.1:9/a.wav", "data:audio/wav;base64,*"])
def test_a_row_of_sound_must_hold_the_sound(requests_of, file):
    row = {"url": "/v1/audio/transcriptions", "body": {"file_url": file}}
    [request] = requests_of("in.jsonl", json.dumps(row))
    assert "data:audio/wav;base64" in request.problem


def test_a_template_is_filled_once_and_leaves_json_alone(requests_of):
    template = 'In {Target Language}, as {"text": 1}: {prompt}'
    content = "prompt,target_language\n{target_language} {0.__class__},French\n"
    assert sent(requests_of("in.csv", content, template=template)) == [
        'In French, as {"text": 1}: {target_language} {0.__class__}'
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"template": "Hello"}, r"Write \{prompt\}"),
        (
            {
                "template": "{prompt}",
                "retrieval": RetrievalSettings(index="i", endpoint="e", model="m"),
            },
            r"needs \{context\} once",
        ),
        ({"answer_schema": "{"}, "no JSON Schema"),
        ({"answer_schema": '{"type": "text"}'}, "no JSON Schema"),
    ],
)
def test_settings_that_would_spoil_every_row_are_refused(requests_of, settings, message):
    with pytest.raises(ShardliftError, match=message):
        requests_of("in.txt", "a", **settings)


def test_half_a_surrogate_pair_survives_being_stored():
    assert json.loads(json_line({"text": "a\ud83d"})) == {"text": "a\ud83d"}


TURNS = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Name a river."}]
TOOLS = [{"type": "function", "function": {"name": "look_up"}}]


def parquet(*rows):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("name", "content", "column"),
    [
        ("in.jsonl", json.dumps({"Messages": TURNS}), "prompt"),
        ("in.jsonl", json.dumps({"prompt": TURNS}), "prompt"),
        ("in.jsonl", json.dumps({"prompt": None, "messages": TURNS}), "prompt"),
        ("in.jsonl", json.dumps({"dialogue": TURNS}), "dialogue"),
        ("in.tsv", f"id\tmessages\n1\t{json.dumps(TURNS)}\n", "prompt"),
        ("in.tsv", f"id\tmessages\n1\t{json.dumps(TURNS)}\n", "messages"),
        ("in.parquet", parquet({"messages": [TURNS[0] | {"name": None}, TURNS[1]]}), "prompt"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_row_may_hold_a_conversation(requests_of, name, content, column):
    [request] = requests_of(name, content, column=column, max_tokens=9)
    assert request.body == {"messages": TURNS, "max_tokens": 9}
    assert request.question == "Name a river."


def test_a_conversation_keeps_its_tools_and_a_template_rewrites_its_last_turn(requests_of):
    row = {"messages": TURNS, "tools": TOOLS, "language": "Dutch"}
    [request] = requests_of("in.jsonl", json.dumps(row), template="In {language}: {prompt}")
    last = {"role": "user", "content": "In Dutch: Name a river."}
    assert request.body == {"messages": [TURNS[0], last], "tools": TOOLS}


@pytest.mark.parametrize(
    ("row", "settings"),
    [
        ({"prompt": json.dumps(TURNS), "messages": TURNS}, {}),
        ({"messages": json.dumps(TURNS)}, {"column": "messages", "template": "{prompt}"}),
    ],
)
def test_a_prompt_that_quotes_a_conversation_stays_text(requests_of, row, settings):
    assert sent(requests_of("in.jsonl", json.dumps(row), **settings)) == [json.dumps(TURNS)]


@pytest.mark.parametrize(
    ("turns", "settings", "problem"),
    [
        ([{"from": "human", "value": "Hi"}], {}, 'turn 1 has no role. Write each as {"role"'),
        (TURNS[::-1], {"template": "Say: {prompt}"}, "must be a user's text"),
        (TURNS, {"column": "question"}, "no field is named 'question'"),
        (repr(TURNS), {}, "'messages' is not valid JSON"),
        (repr(TURNS), {"column": "messages"}, "'messages' is not valid JSON"),
        ("Hello", {}, "no field is named 'prompt'"),
    ],
)
def test_a_conversation_that_cannot_be_sent_says_why(requests_of, turns, settings, problem):
    [request] = requests_of("in.jsonl", json.dumps({"messages": turns}), **settings)
    assert problem in request.problem
