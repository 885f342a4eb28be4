"""`shardlift serve`, which serves an artifact on this machine, with no cluster."""

from typing import Annotated

import typer

from shardlift_operator.cli.vllm_args import check_vllm_arguments


def command(
    artifact: Annotated[str, typer.Argument(help="A folder, or a path in s3://, gs:// or az://.")],
    vllm_args: Annotated[
        list[str] | None, typer.Argument(help="After --, any arguments of `vllm serve`.")
    ] = None,
    tp_degree: Annotated[int, typer.Option(min=1, help="The tensor-parallel degree.")] = 1,
    pp_degree: Annotated[int, typer.Option(min=1, help="The number of pipeline stages.")] = 1,
    fast_start: Annotated[
        bool, typer.Option(help="Import vLLM once, and fork its workers.")
    ] = True,
) -> None:
    """Serve an artifact with vLLM, on this machine. The model's name is ARTIFACT."""
    from shardlift.contract.model import Degree
    from shardlift.contract.tasks import ServeTask
    from shardlift.standalone import serve

    serve(
        ServeTask(
            served_name=artifact,
            artifact=artifact,
            degree=Degree(tensor=tp_degree, pipeline=pp_degree),
            engine_args=check_vllm_arguments(vllm_args),
            fast_start=fast_start,
        )
    )
