"""`shardlift selftest`, which compares Shardlift with stock vLLM on the user's cluster."""

from typing import Annotated

import typer


def command(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="By default the file's or kubeconfig's.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="The source of a small chat model. By default SmolLM2-135M-Instruct."),
    ] = None,
    gpus: Annotated[int, typer.Option(min=1, max=2, help="With 2, TP 2 is checked too.")] = 1,
    like: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A ModelDeployment whose model, engine, GPU and pod settings to use.",
        ),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=60, help="The seconds to wait for one pod, with its image pull.")
    ] = 900,
    operator_namespace: Annotated[
        str | None, typer.Option(help="Where to look for the operator. By default everywhere.")
    ] = None,
) -> None:
    """Check on a cluster's own GPUs and store that Shardlift answers as stock vLLM does."""
    import asyncio

    from shardlift_operator.cli.manifests.status_command import check_names
    from shardlift_operator.cli.self_test.checks import run_selftest
    from shardlift_operator.cli.self_test.options import read_options

    check_names(namespace, operator_namespace)
    spec, files_namespace = read_options(like, model)
    namespace = namespace or files_namespace
    raise typer.Exit(asyncio.run(run_selftest(spec, gpus, timeout, namespace, operator_namespace)))
