"""`shardlift status`, which shows the status of one resource or of a namespace."""

from typing import Annotated

import typer


def command(
    name: Annotated[
        str | None,
        typer.Argument(help="NAME, or KIND/NAME as in slb/answers. By default all are listed."),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="By default the kubeconfig's.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Follow until interrupted.")] = False,
    operator_namespace: Annotated[
        str | None,
        typer.Option(help="Where to look for the operator's Lease. By default everywhere."),
    ] = None,
) -> None:
    """Show a resource's status, or list a namespace's resources with their problems."""
    import asyncio

    from shardlift_operator.cli.manifests.status_command import show_status

    asyncio.run(show_status(name, namespace, watch, operator_namespace))
