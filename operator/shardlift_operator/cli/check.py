"""`shardlift check`, which validates a manifest without a cluster."""

from pathlib import Path
from typing import Annotated

import typer

from shardlift.errors import ShardliftError

GpuMemory = Annotated[str | None, typer.Option(help="One GPU's memory, such as 24Gi.")]
LocalCopy = Annotated[
    Path | None, typer.Option(help="A folder to read the model from, in place of its source.")
]


def command(
    file: Annotated[str, typer.Argument(help="A YAML file, or - for standard input.")],
    gpu_memory: GpuMemory = None,
    local_copy: LocalCopy = None,
    local_adapter: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FOLDER",
            help="A folder to read an adapter from, in place of its source. Repeat it for each.",
        ),
    ] = None,
    engine_image: Annotated[
        str | None, typer.Option(help="The chart's engine.image, if it is not a stock vLLM.")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Contact no model's source.")] = False,
) -> None:
    """Validate a manifest, and show whether its models fit their GPUs. Needs no cluster."""
    from shardlift_operator.api.base import Resource
    from shardlift_operator.api.deployment import ModelDeployment
    from shardlift_operator.api.gateway import ModelGateway
    from shardlift_operator.api.pool import EnginePool
    from shardlift_operator.cli.manifests.adapters import parse_local_adapters, require_adapters
    from shardlift_operator.cli.manifests.model_size import parse_memory
    from shardlift_operator.cli.manifests.references import (
        gateway_notes,
        pool_notes,
        review_pooling,
    )
    from shardlift_operator.cli.manifests.review import ReviewOptions, review
    from shardlift_operator.cli.manifests.validation import validate
    from shardlift_operator.cli.manifests.yaml_documents import read_file

    memory = parse_memory(gpu_memory) if gpu_memory else None
    problems: list[str] = []
    seen = set()
    documents = [(each, validate(each.body)) for each in read_file(file)]
    resources = [found for _, found in documents if isinstance(found, Resource)]
    folders = parse_local_adapters(local_adapter or ())
    options = ReviewOptions(engine_image, memory, local_copy, folders, offline)
    for document, found in documents:
        if isinstance(found, list):
            problems += [f"{file}:{document.line(each.path)}: {each}" for each in found]
        elif found:
            title = f"{found.kind} {found.metadata.name}"
            where = f"{file}:{document.line()}: {title}"
            if (title, found.metadata.namespace) in seen:
                problems.append(f"{where} is given twice, and the last would win. Rename one.")
            seen.add((title, found.metadata.namespace))
            refusals: list[str] = []
            notes: list[str] = []
            if isinstance(found, ModelDeployment):
                spec, (refusals, notes) = review_pooling(found, resources)
                if not refusals:
                    refusals, more = review(spec, options)
                    notes += more
            elif isinstance(found, ModelGateway):
                notes = gateway_notes(found, resources)
            elif isinstance(found, EnginePool):
                notes = pool_notes(found, resources)
            problems += [f"{where}: {refusal}" for refusal in refusals]
            print(f"{title} would stall." if refusals else f"{title} is valid.")
            for note in notes:
                print(f"  {note}")
    if problems:
        raise ShardliftError("\n       ".join(problems))
    require_adapters(folders, resources)
    if not seen:
        raise ShardliftError(f"{file} holds no Shardlift object. `shardlift init` writes one.")
