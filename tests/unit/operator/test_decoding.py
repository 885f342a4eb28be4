"""JSON to and from the API server."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from shardlift_operator.controller.clients.decoding import bounded, decode, encode


@given(st.text() | st.text("💥\x7f\x85\u2028\ufeff\uffff a\n"))
def test_any_text_reads_the_same_as_json_and_as_yaml(text):
    content = encode({"text": text})
    assert json.loads(content) == yaml.load(content, yaml.CSafeLoader) == {"text": text}


def test_half_a_character_from_a_log_does_not_stop_a_write():
    assert decode(encode({"text": "a\ud83db"})) == {"text": "a?b"}


def test_what_lies_beside_or_after_something_too_deep_is_kept():
    deep = "[" * 5000 + '"]\\"}"' + "]" * 5000
    item = decode(f'{{"a": "[{{", "deep": {deep}, "again": {deep}, "z": [1]}}'.encode())
    assert (item["a"], item["z"]) == ("[{", [1])
    assert len(json.dumps(item)) < 500


@pytest.mark.parametrize("content", [b"", b"<html>", b'{"a": "b', b"[" * 5000])
def test_what_is_not_json_is_a_value_error(content):
    with pytest.raises(ValueError, match=r"Expecting|Unterminated"):
        decode(content)


def test_a_huge_object_keeps_its_identity_its_marks_and_its_small_fields():
    flood = {str(number): "" for number in range(50_000)}
    metadata = {"name": "a", "annotations": flood | {"shardlift.dev/owner": "ModelDeployment/a"}}
    item = {
        "metadata": metadata | {"finalizers": list(flood), "managedFields": [flood]},
        "spec": {"replicas": 2, "template": "x" * 10**6},
        "data": ["x"] * 10**6,
    }
    content = bounded(item)
    kept = decode(content)
    assert len(content) < 20_000
    assert kept["metadata"]["annotations"]["shardlift.dev/owner"] == "ModelDeployment/a"
    assert (kept["metadata"]["name"], kept["spec"]) == ("a", {"replicas": 2})
    assert decode(bounded(kept)) == kept


def test_the_largest_routes_that_the_api_server_stores_are_kept():
    routes = '"adapter",' * ((1 << 20) // 10)
    item = {"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"routes.json": routes}}
    assert decode(bounded(item)).get("data", {}).keys() == {"routes.json"}
