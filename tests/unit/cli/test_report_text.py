"""What a report removes from arguments, logs and messages, and what it keeps."""

import json

import pytest

from shardlift_operator.cli.bug_report.arguments import redact_arguments
from shardlift_operator.cli.bug_report.private_values import REMOVED, PrivateValues
from shardlift_operator.cli.bug_report.text import redact_log, redact_message

NOTHING = PrivateValues()


def vllm(text, level="INFO", source="api_utils.py:96"):
    prefix = f"2030-01-01T05:00:00.1Z (APIServer pid=7) {level} 01-01 05:00:00 [{source}] "
    return "\n".join(prefix + line for line in text.split("\n"))


def arguments(words):
    return [*redact_arguments(words, lambda _: REMOVED)]


@pytest.mark.parametrize(
    "words",
    [
        ["--api-key", "MARK1", "MARK2"],
        ["--api_key=MARK"],
        ["--api-k", "-MARK"],
        ["--api-key", "4242"],
        ["--hf-tok=4242"],
        ["--api-key MARK --enforce-eager"],
        ["--enforce-eager --api-key MARK"],
        ["vllm serve --hf-token MARK"],
        ["--chat-template", "{{ 'MARK' }}"],
        ["--plugin-setting", "MARK"],
        ["--kv-transfer-config.extra.password", "4242"],
        ['--kv-transfer-config={"extra": {"pin": 4242, "hosts": ["MARK"], "token": {"a": 4242}}}'],
        ['--default-chat-template-kwargs={"system": "MARK'],
        ["--otlp-traces-endpoint=https://collector/MARK"],
    ],
)
def test_free_text_and_keys_go_from_arguments_in_any_spelling(words):
    shown = " ".join(arguments(words))
    assert "MARK" not in shown
    assert "4242" not in shown


def test_arguments_that_shape_the_engine_stay():
    words = [
        *("--max-num-batched-tokens", "8k", "--enforce-eager", "-O3", "--kv-cache-dtype=fp8"),
        *("--tool-call-parser", "hermes", "--tokenizer=acme/tiny", "-cc.cudagraph_mode=FULL"),
        *("--seed", "-1", "--speculative-config", '{"method": "mtp", "num_speculative_tokens": 2}'),
    ]
    assert arguments(words) == words


@pytest.mark.parametrize("spell", [str, repr, json.dumps, lambda value: value[:-3]])
@pytest.mark.parametrize(
    "value", ["MARK0123456789abcdef", "You are MARK.\nAnswer 'in' one \"word\", MARKé or not"]
)
def test_a_removed_value_is_found_when_it_is_escaped_or_cut_short(value, spell):
    shown = redact_log(f"got {spell(value)} here", "engine", "team", PrivateValues([value]))
    assert "MARK" not in shown
    assert shown.startswith("got ")
    assert shown.endswith(" here")


def test_a_short_value_is_not_redacted_throughout_the_log():
    log = vllm("1 worker is ready: true")
    assert redact_log(log, "engine", "team", PrivateValues(["1", "INFO", "true"])) == log


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach http://user:MARK@proxy:3128",
        "cannot reach redis://:a/MARK@b@cache",
        "GET https://cdn.example.com/a?X-Amz-Signature=MARK&Expires=1 failed",
        '"GET /v1/models?k=MARK HTTP/1.1" 401',
        "headers: {'Authorization': 'Bearer MARK'}",
        "Authorization: Basic MARK",
        "x-api-key: MARK",
        "AccountName=a;AccountKey=MARK==;",
        "HF_TOKEN=MARK",
        '{\\"password\\": \\"a MARK\\"}',
        "ran vllm serve --api-key MARK",
        "ran ['vllm', '--hf-token', 'MARK']",
        "invalid: hf_MARKaaaaaaaaaaaaaaaaaaaa, sk-MARKaaaaaaaaaaaaaaaa, AKIAMARKAAAAAAAAAAAA",
        "-----BEGIN PRIVATE KEY-----\nMARK\n-----END PRIVATE KEY-----",
        "non-default args: {'api_key': ['MARK'], 'chat_template': \"it's MARK\", 'port': 1}",
        "vllm serve: error: unrecognized arguments: --licence MARK",
        "Request cmpl-1 details: prompt: 'MARK', prompt_token_ids: [4242]",
        "Received request cmpl-1: params: SamplingParams(stop=['MARK'])",
        'Request cmpl-1 JSON body: {"query": "MARK"}',
        "Generated response cmpl-1 (streaming delta): output: 'MARK'",
        "response_body={first\nMARK}",
        "Dumping scheduler output for model execution: SchedulerOutput(new_token_ids=[4242])",
        "Input should be a list [type=list_type, input_value='MARK']",
        "every row failed; see s3://a/b.html. The first says: MARK",
        "vLLM was killed. Its last line was: MARK",
        "container agent exited with status 1: ValueError: MARK. For the whole log, run: it",
        "container engine exited with status 137: MARK. For the whole log, run: it",
    ],
)
def test_credentials_and_requests_are_known_by_their_form(text):
    logs = (redact_log(log, "engine", "team", NOTHING) for log in (text, vllm(text)))
    for shown in (*logs, redact_message(text, NOTHING)):
        assert "MARK" not in shown
        assert "4242" not in shown


@pytest.mark.parametrize(
    "text",
    [
        "Avg prompt throughput: 9.0 tokens/s, max_num_batched_tokens=2048, hf_token=None",
        "non-default args: {'model': '/shardlift/model', 'dtype': 'float32', 'port': 8000}",
        "engine.args must not hold --api-key: set engine.apiKeySecretRef instead",
        "cannot pull registry.example.com:5000/vllm@sha256:abc from http://minio:9000/a@b",
        "container engine exited with status 1: RuntimeError: no GPU. For the whole log, run: it",
    ],
)
def test_what_explains_a_failure_stays(text):
    assert redact_log(vllm(text), "engine", "team", NOTHING) == vllm(text)
    assert redact_message(text, NOTHING) == text


@pytest.mark.parametrize("record", [{"level": "DEBUG"}, {"source": "hermes_tool_parser.py:9"}])
def test_a_record_that_may_quote_an_answer_keeps_only_its_traceback(record):
    frame, crash = '  File "a.py", line 3, in parse', "(APIServer pid=7) RuntimeError: no memory"
    private = vllm(f"got MARK\n{frame}\nValueError: MARK", **record)
    shown = redact_log(f"{private}\n{crash}", "engine", "team", NOTHING)
    assert (
        shown
        == f"{vllm(chr(10).join([REMOVED, frame, f'ValueError: {REMOVED}']), **record)}\n{crash}"
    )


def test_a_log_that_may_begin_inside_a_line_loses_only_that_line():
    rest = "\nImportError: no module" * 100
    assert redact_log(f"end of MARK{rest}", "engine", "team", NOTHING) == REMOVED + rest


def test_an_evaluations_log_keeps_its_progress_and_none_of_its_data():
    stamp = "2030-01-01 05:00:00,123"
    log = f"{stamp} Bad label in {{'q': 'MARK'}}\nMARK\nKeyError: MARK\n{stamp} Scored 1 of 2"
    shown = redact_log(log, "evaluation", "team", NOTHING)
    assert "MARK" not in shown
    assert shown.endswith(f"KeyError: {REMOVED}\n{stamp} Scored 1 of 2")
