"""`shardlift init`, which prints a ModelDeployment that is sized for a model."""

from typing import Annotated, Any

import typer

from shardlift.contract.model import ModelFacts, Task
from shardlift.errors import ShardliftError
from shardlift_operator.cli.check import GpuMemory, LocalCopy

_ASSUMED_MEMORY = "24Gi"
_TIMEOUT_SECONDS = 120


def command(
    source: Annotated[
        str, typer.Argument(help="A hub name, hf://, s3://, gs://, az://, pvc:// or store://.")
    ],
    name: Annotated[
        str | None, typer.Option(help="The resource's name. By default the model's.")
    ] = None,
    gpu_memory: GpuMemory = None,
    local_copy: LocalCopy = None,
    task: Annotated[
        Task | None,
        typer.Option(case_sensitive=False, help="By default the task that suits the model."),
    ] = None,
    embed: Annotated[bool, typer.Option("--embed", help="The same as --task Embed.")] = False,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Let the checkpoint run its own code.")
    ] = False,
) -> None:
    """Print a ModelDeployment with the fewest GPUs that hold the model."""
    import re

    import yaml

    from shardlift.contract.model_tasks import POOLING_TASKS
    from shardlift.sources.model_kinds import WrongTask
    from shardlift.sources.uri import parse_source
    from shardlift_operator.api.base import API_VERSION
    from shardlift_operator.api.deployment import ModelDeployment
    from shardlift_operator.cli.manifests import model_size
    from shardlift_operator.cli.manifests.validation import validate

    if embed and task not in (None, "Embed"):
        raise ShardliftError(f"--embed and --task {task} disagree. Give one of them.")
    task = "Embed" if embed else task
    uri = parse_source(source).uri
    if "://" not in uri:
        raise ShardliftError(
            f"pods cannot read the folder {source}. Put it in the store or on a claim, and run: "
            f"shardlift init store://PATH --local-copy {source}"
        )
    memory = model_size.parse_memory(gpu_memory or _ASSUMED_MEMORY)
    own_name = re.sub("[^a-z0-9]+", "-", uri.rpartition("/")[2].lower())[:63].strip("-")
    model: dict[str, Any] = {"source": uri}
    model |= {"trustRemoteCode": True} if trust_remote_code else {}
    spec: dict[str, Any] = {"model": model}
    manifest = {
        "apiVersion": API_VERSION,
        "kind": "ModelDeployment",
        "metadata": {"name": name or own_name or "model"},
        "spec": spec,
    }

    def read_facts(task: Task) -> ModelFacts:
        deployment = validate(manifest | {"spec": {"model": model | {"task": task}}})
        if not isinstance(deployment, ModelDeployment):
            raise ShardliftError("; ".join(map(str, deployment or ())))
        return model_size.read_facts(deployment.spec, local_copy, _TIMEOUT_SECONDS)

    try:
        facts = read_facts(task or "Generate")
    except WrongTask as wrong:
        if task:
            raise
        facts = read_facts(wrong.suitable)
    task = task or facts.task or "Generate"
    if task != "Generate":
        model["task"] = task
    layout = model_size.smallest_placement(facts, memory, generates=task not in POOLING_TASKS)
    if facts.revision and uri.startswith("hf://"):
        model["revision"] = facts.revision
    if layout.max_length:
        model["maxLength"] = layout.max_length
    gpus = layout.tensor * layout.pipeline
    nodes = layout.pipeline if gpus > model_size.GPUS_ON_A_NODE else 1
    degrees = {"tensor": layout.tensor, "pipeline": layout.pipeline, "nodes": nodes}
    if gpus > 1:
        spec["parallelism"] = {field: count for field, count in degrees.items() if count > 1}
    if gpu_memory:
        spec["gpu"] = {"memory": f"{memory >> 20}Mi" if memory % 2**30 else f"{memory >> 30}Gi"}
    else:
        print(f"# Sized for GPUs of {_ASSUMED_MEMORY}. For others, pass --gpu-memory.")
    print(yaml.safe_dump(manifest, sort_keys=False), end="")
