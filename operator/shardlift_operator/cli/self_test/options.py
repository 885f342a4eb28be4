"""Turns the options of `shardlift selftest` into the spec that it starts from."""

from shardlift.errors import ShardliftError
from shardlift.sources.uri import parse_source
from shardlift_operator.api.base import API_VERSION
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment
from shardlift_operator.cli.manifests.reading import read_file
from shardlift_operator.cli.manifests.validation import validate
from shardlift_operator.cli.self_test.manifests import DEFAULT_MODEL


def read_spec(file: str | None, model: str | None) -> DeploymentSpec:
    """The spec of the file's one deployment, or the defaults. `model` replaces its source."""
    spec = _spec_in(file) if file else _spec_for(DEFAULT_MODEL)
    if model is not None:
        source = {"source": _spec_for(model).model.source, "revision": None, "task": "Generate"}
        spec = spec.model_copy(update={"model": spec.model.model_copy(update=source)})
    if spec.model.task != "Generate":
        raise ShardliftError(
            f"the self-test compares generated tokens, and the task in {file} is "
            f"{spec.model.task}. Add --model {DEFAULT_MODEL}."
        )
    if spec.pool_ref:
        raise ShardliftError(
            f"the deployment in {file} takes its settings from a pool. Give one without poolRef: "
            "the self-test makes a pool of its own from it."
        )
    return spec


def _spec_for(model: str) -> DeploymentSpec:
    uri = parse_source(model).uri
    if "://" not in uri:
        raise ShardliftError(
            f"pods cannot read the folder {model}. Put it in the store or on a claim, and give "
            "--model store://PATH or --model pvc://CLAIM/PATH."
        )
    manifest = {"apiVersion": API_VERSION, "kind": "ModelDeployment", "metadata": {"name": "model"}}
    found = validate(manifest | {"spec": {"model": {"source": uri}}})
    if isinstance(found, list):
        raise ShardliftError("--model " + "; ".join(each.message for each in found))
    assert isinstance(found, ModelDeployment)
    return found.spec


def _spec_in(file: str) -> DeploymentSpec:
    specs = []
    for document in read_file(file):
        found = validate(document.body)
        if isinstance(found, list):
            mistakes = (f"{file}:{document.line(each.path)}: {each}" for each in found)
            raise ShardliftError("\n       ".join(mistakes))
        if isinstance(found, ModelDeployment):
            specs.append(found.spec)
    if len(specs) != 1:
        raise ShardliftError(f"{file} holds {len(specs)} ModelDeployments. Give --like just one.")
    return specs[0]
