"""`shardlift preprocess`, which makes an artifact from a checkpoint on this machine."""

from pathlib import Path
from typing import Annotated

import typer

from shardlift.contract.model import Task
from shardlift_operator.cli.vllm_args import check_vllm_arguments


def command(
    source: Annotated[
        str,
        typer.Argument(help="A checkpoint or an artifact: on the hub, in a bucket or in a folder."),
    ],
    artifact: Annotated[str, typer.Argument(help="A folder, or a path in s3://, gs:// or az://.")],
    engine_args: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- VLLM_ARGS]",
            help="Arguments of vLLM. Those that change tensors are applied.",
        ),
    ] = None,
    tp_degree: Annotated[
        list[int] | None, typer.Option(min=1, help="A tensor-parallel degree. May be repeated.")
    ] = None,
    copy: Annotated[
        bool,
        typer.Option("--copy", help="Keep a verified copy of the checkpoint, which fits any GPU."),
    ] = False,
    compress: Annotated[
        bool,
        typer.Option("--compress", help="Store the weights compressed without loss, as Jobs do."),
    ] = False,
    tp_rank: Annotated[
        int | None,
        typer.Option(min=0, help="Make only this rank. The last to finish publishes the degree."),
    ] = None,
    pp_degree: Annotated[int, typer.Option(min=1, help="The number of pipeline stages.")] = 1,
    revision: Annotated[
        str | None, typer.Option(help="A branch, tag or commit on the hub.")
    ] = None,
    dtype: Annotated[str, typer.Option(help="auto, bfloat16, float16 or float32.")] = "auto",
    task: Annotated[Task, typer.Option(case_sensitive=False)] = "Generate",
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run Python code that comes with the model.")
    ] = False,
) -> None:
    """Slice a model into one file for each rank, or copy one that cannot be sliced.

    Safetensors go straight from the source to the artifact. Other formats are converted under
    $TMPDIR. If a run is interrupted, the same command resumes it.
    """
    import signal
    import tempfile

    from shardlift.contract.arguments import layout_arguments
    from shardlift.contract.model import Degree, ModelSettings
    from shardlift.contract.reports import UNSLICEABLE
    from shardlift.errors import ShardliftError
    from shardlift.preprocess.coordinator import copy_checkpoint, preprocess
    from shardlift.preprocess.scratch import Scratch
    from shardlift.preprocess.slicer_client import ChildSlicer
    from shardlift.sources.inspection import inspect_source
    from shardlift.sources.uri import parse_source
    from shardlift.transfer.artifacts import has_copy
    from shardlift.transfer.factory import open_location

    if not tp_degree and not copy:
        raise typer.BadParameter("give a degree, or --copy.", param_hint="--tp-degree")
    if tp_degree and tp_rank is not None and tp_rank >= min(tp_degree):
        raise typer.BadParameter(
            f"TP degree {min(tp_degree)} has ranks 0 to {min(tp_degree) - 1}.",
            param_hint="--tp-rank",
        )
    if engine_args and not engine_args[0].startswith("-"):
        raise typer.BadParameter(f"unexpected {engine_args[0]!r}. Repeat --tp-degree for each.")
    arguments = check_vllm_arguments(engine_args)
    settings = ModelSettings(
        dtype=dtype,
        task=task,
        trust_remote_code=trust_remote_code,
        layout_args=layout_arguments(arguments),
    )
    degrees = [Degree(tensor=tensor, pipeline=pp_degree) for tensor in tp_degree or ()]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    with (
        tempfile.TemporaryDirectory(prefix="shardlift-", ignore_cleanup_errors=True) as scratch,
        ChildSlicer() as slicer,
    ):

        def new_scratch() -> Scratch:
            return Scratch(Path(tempfile.mkdtemp(dir=scratch)))

        origin = parse_source(source, revision)
        inspect_source(origin, settings, arguments)
        try:
            if degrees:
                preprocess(
                    origin,
                    artifact,
                    degrees,
                    settings,
                    slicer,
                    new_scratch(),
                    tp_rank,
                    compress=compress,
                )
        except ShardliftError as error:
            if error.reason != UNSLICEABLE or not has_copy(open_location(artifact)):
                raise
        if copy:
            copy_checkpoint(origin, artifact, settings, slicer, new_scratch(), compress=compress)
