"""Every field has a bound, and the models hold a manifest to the same ones as the CRDs."""

import jsonschema
import pytest
from pydantic import ValidationError

from shardlift_operator.api.base import Condition
from shardlift_operator.api.crd import resource_schema
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.evaluation import ModelEvaluation, ModelEvaluationStatus, Score
from shardlift_operator.api.kinds import KINDS
from tests.support import pod_options
from tests.support.pod_options import resource

REFUSED = pod_options.INVALID | pod_options.TOO_LARGE


def unbounded(node, path):
    """Yields the paths at which a schema accepts data of any size or shape."""
    is_text = node.get("type") == "string" or node.get("x-kubernetes-int-or-string")
    is_bounded = {
        "array": "maxItems" in node,
        "object": "properties" in node or "maxProperties" in node,
        **dict.fromkeys(("integer", "number", "boolean"), True),
    }.get(node.get("type"), is_text and ("maxLength" in node or "enum" in node))
    if not is_bounded or node.get("x-kubernetes-preserve-unknown-fields"):
        yield path
    parts = {key: node[key] for key in ("items", "additionalProperties") if key in node}
    for name, child in (parts | node.get("properties", {})).items():
        yield from unbounded(child, f"{path}.{name}")


def maps(node):
    if "additionalProperties" in node:
        yield node
    for child in [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]:
        yield from maps(child)


@pytest.mark.parametrize("part", ["spec", "status"])
@pytest.mark.parametrize("kind", KINDS)
def test_no_string_list_or_map_is_unbounded(kind, part):
    assert list(unbounded(resource_schema(kind)["properties"][part], part)) == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_rule_bounds_the_keys_of_every_map_in_a_spec(kind):
    found = list(maps(resource_schema(kind)["properties"]["spec"]))
    assert found
    for node in found:
        assert any("size(key) <=" in rule["rule"] for rule in node["x-kubernetes-validations"])


@pytest.mark.parametrize(
    "node",
    [
        {"type": "string"},
        {"type": "object"},
        {"x-kubernetes-int-or-string": True},
        {"type": "object", "properties": {}, "x-kubernetes-preserve-unknown-fields": True},
        {"type": "array", "maxItems": 1, "items": {"type": "string"}},
        {"type": "object", "additionalProperties": {"type": "boolean"}},
    ],
)
def test_the_walk_finds_what_is_unbounded(node):
    assert list(unbounded({"type": "object", "properties": {"field": node}}, "spec"))


@pytest.mark.parametrize("case", pod_options.ACCEPTED)
def test_pod_options_go_into_digests_and_pods_exactly_as_written(case):
    written = pod_options.ACCEPTED[case]
    pod = ModelDeployment.model_validate(resource("ModelDeployment", pod=written)).spec.pod
    assert pod.without_defaults() == written
    assert pod.to_json().get("affinity") == written.get("affinity")


@pytest.mark.parametrize("case", REFUSED)
@pytest.mark.parametrize("kind", KINDS)
def test_bad_pod_options_are_refused(kind, case):
    pod, words = REFUSED[case]
    with pytest.raises(ValidationError) as refusal:
        kind.model_validate(resource(kind.__name__, pod=pod))
    [error] = refusal.value.errors()
    assert words in f"{'.'.join(map(str, error['loc']))}: {error['msg']}"


@pytest.mark.parametrize("case", pod_options.REFUSED_SPECS)
def test_bad_resources_and_huge_specs_are_refused(case):
    spec, words = pod_options.REFUSED_SPECS[case]
    with pytest.raises(ValidationError, match=words):
        ModelDeployment.model_validate(resource("ModelDeployment", **spec))


@pytest.mark.parametrize("case", pod_options.ACCEPTED_SPECS)
def test_every_kind_of_resource_and_a_large_spec_are_accepted(case):
    spec = pod_options.ACCEPTED_SPECS[case]
    parsed = ModelDeployment.model_validate(resource("ModelDeployment", **spec))
    assert parsed.spec.engine.without_defaults().keys() == spec.get("engine", {}).keys()


def test_a_status_of_any_size_is_written_within_the_schema():
    condition = Condition(
        type="Ready",
        status="False",
        reason="Failed",
        message="x" * 100_000,
        last_transition_time="2026-01-01T00:00:00Z",
    )
    scores = [Score(task="mmlu", metric="acc", value=0.5)] * 5000
    written = ModelEvaluationStatus(conditions=[condition], scores=scores).to_json()
    jsonschema.validate(written, resource_schema(ModelEvaluation)["properties"]["status"])
    assert ModelEvaluationStatus.model_validate(written).to_json() == written
