"""What was written against the last release's CRDs still means the same."""

import pytest
import yaml

from shardlift_operator.api.crd import resource_schema
from shardlift_operator.api.kinds import KINDS


def fields(node, path=""):
    yield path, node
    for name, child in node.get("properties", {}).items():
        yield from fields(child, f"{path}.{name}")
    for key in {"items", "additionalProperties"} & node.keys():
        yield from fields(node[key], f"{path}[]")


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_keeps_its_type_its_default_and_its_choices(release, kind):
    crd = yaml.safe_load((release / "crds" / f"{kind.plural}.yaml").read_text())
    present = dict(fields(resource_schema(kind)))
    for path, old in fields(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]):
        new = present[path]
        assert new.get("type") == old.get("type"), path
        assert set(new.get("enum", ())) >= set(old.get("enum", ())), path
        assert set(new.get("required", ())) <= set(old.get("required", ())), path
        if "properties" not in old:
            assert new.get("default") == old.get("default"), path


def test_every_example_is_still_valid(release):
    kinds = {kind.__name__: kind for kind in KINDS}
    manifests = [
        document
        for file in (release / "examples").rglob("*.yaml")
        for document in yaml.safe_load_all(file.read_text())
        if isinstance(document, dict) and document.get("kind") in kinds
    ]
    assert {manifest["kind"] for manifest in manifests} == kinds.keys()
    for manifest in manifests:
        kinds[manifest["kind"]].model_validate(manifest)
