"""The CRDs' bounds on a real API server, compared with its own validation of pods."""

import json

import pytest

from sandbox.kubectl import KubectlError
from shardlift_operator.api.crd import resource_schema
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.kinds import KINDS
from tests.support import pod_options
from tests.support.api_server import assert_refused, dry_run
from tests.support.pod_options import resource


def pod(name, options):
    metadata = {key: options[key] for key in ("labels", "annotations") if key in options}
    spec = {key: value for key, value in options.items() if key not in metadata}
    return {
        "apiVersion": "v1",
        "kind": "PodTemplate",
        "metadata": {"name": name},
        "template": {
            "metadata": metadata,
            "spec": spec | {"containers": [{"name": "main", "image": "none"}]},
        },
    }


def test_what_kubernetes_accepts_in_a_pod_is_stored_as_written(kube):
    dry_run(kube, *(pod(name, options) for name, options in pod_options.ACCEPTED.items()))
    written = list(pod_options.ACCEPTED.values())
    for kind in KINDS:
        stored = dry_run(kube, *(resource(kind.__name__, pod=options) for options in written))
        assert [json.loads(line) for line in stored.splitlines()] == written
    specs = pod_options.ACCEPTED_SPECS.values()
    dry_run(kube, *(resource("ModelDeployment", **spec) for spec in specs))


def test_what_kubernetes_refuses_in_a_pod_is_refused_at_apply(kube):
    cases = pod_options.INVALID.values()
    assert_refused(kube, [(pod("example", options), "PodTemplate") for options, _ in cases])
    assert_refused(
        kube, [(resource("ModelDeployment", pod=options), words) for options, words in cases]
    )


def test_what_is_too_large_is_refused_at_apply(kube):
    deep = json.dumps(resource("ModelDeployment", pod={"affinity": "HERE"}))
    nesting = '{"a":' * 1200 + "1" + "}" * 1200
    with pytest.raises(KubectlError, match=r"unknown field .*spec\.pod\.affinity\.a"):
        kube.run("apply", "--filename=-", input=deep.replace('"HERE"', nesting))
    cases = [
        (resource(kind.__name__, pod=options), words)
        for kind in KINDS
        for options, words in pod_options.TOO_LARGE.values()
    ]
    for spec, words in pod_options.REFUSED_SPECS.values():
        cases.append((resource("ModelDeployment", **spec), words))
    assert_refused(kube, cases)


def field_paths(node, definitions, path=""):
    for reference in [node, *node.get("allOf", ())]:
        if "$ref" in reference:
            node = definitions[reference["$ref"].rpartition("/")[2]]
    yield path, node["type"]
    if "items" in node:
        yield from field_paths(node["items"], definitions, f"{path}[]")
    for name, child in node.get("properties", {}).items():
        yield from field_paths(child, definitions, f"{path}.{name}")


def test_an_affinity_has_every_field_that_kubernetes_has(kube):
    theirs = json.loads(kube.run("get", "--raw=/openapi/v3/api/v1"))["components"]["schemas"]
    ours = resource_schema(ModelDeployment)
    for name in ("spec", "pod", "affinity"):
        ours = ours["properties"][name]
    expected = set(field_paths(theirs["io.k8s.api.core.v1.Affinity"], theirs))
    assert set(field_paths(ours, {})) == expected
