"""Turns the options of `shardlift selftest` into the deployment spec that it tests."""

from shardlift.errors import ShardliftError
from shardlift.sources.uri import parse_source
from shardlift_operator.api.base import API_VERSION, Resource
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment, ModelSpec
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.cli.manifests.validation import validate
from shardlift_operator.cli.manifests.yaml_documents import read_file
from shardlift_operator.cli.self_test.manifests import DEFAULT_MODEL
from shardlift_operator.controller.plan.deployment.pool_spec import joined_spec


def read_options(file: str | None, model: str | None) -> tuple[DeploymentSpec, str | None]:
    """Returns the spec to test, and the namespace if `file` names one.

    `file` is the value of `--like`. If `model` is given, it replaces the model in the spec.
    """
    spec, namespace = _first_deployment(file) if file else (_spec_for(DEFAULT_MODEL), None)
    if model is not None:
        source = _spec_for(model).model.source
        other = ModelSpec(source=source, dtype=spec.model.dtype, secret_ref=spec.model.secret_ref)
        spec = spec.model_copy(update={"model": other})
    if spec.model.task != "Generate":
        raise ShardliftError(
            f"the self-test compares generated tokens, and the task in {file} is "
            f"{spec.model.task}. Add --model {DEFAULT_MODEL}."
        )
    return spec, namespace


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


def _first_deployment(file: str) -> tuple[DeploymentSpec, str | None]:
    """Returns the spec of the file's first ModelDeployment, and its namespace if it names one.

    If the deployment uses a pool, the pool's settings are merged into the spec.
    """
    resources = _resources_in(file)
    first = next((each for each in resources if isinstance(each, ModelDeployment)), None)
    if first is None:
        raise ShardliftError(f"{file} holds no ModelDeployment. `shardlift init` writes one.")
    spec, metadata = first.spec, first.metadata
    if reference := spec.pool_ref:
        pools = {each.metadata.name: each for each in resources if isinstance(each, EnginePool)}
        if (pool := pools.get(reference.name)) is None:
            raise ShardliftError(
                f"{metadata.name} takes its settings from the EnginePool {reference.name}, which "
                f"is not in {file}. Add it there."
            )
        spec = joined_spec(spec, pool).model_copy(update={"gpu": pool.spec.gpu})
    return spec, metadata.namespace if "namespace" in metadata.model_fields_set else None


def _resources_in(file: str) -> list[Resource]:
    resources = []
    for document in read_file(file):
        found = validate(document.body)
        if isinstance(found, list):
            mistakes = (f"{file}:{document.line(each.path)}: {each}" for each in found)
            raise ShardliftError("\n       ".join(mistakes))
        if found:
            resources.append(found)
    return resources
