"""`shardlift report`, which writes a redacted archive for a bug report."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    names: Annotated[
        list[str] | None, typer.Argument(help="Resources whose pods' logs are taken first.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="By default the kubeconfig's.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="By default shardlift-report-NAMESPACE-TIME.tar.gz."),
    ] = None,
    operator_namespace: Annotated[
        str | None, typer.Option(help="Where to look for the operator. By default everywhere.")
    ] = None,
) -> None:
    """Write one archive for a bug report, without keys, values of variables or prompts."""
    import asyncio

    from shardlift_operator.cli.bug_report.archive import write_report

    asyncio.run(write_report(names or (), namespace, output, operator_namespace))
