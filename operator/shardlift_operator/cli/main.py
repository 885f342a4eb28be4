"""The entry point of the `shardlift` command.

A subcommand's module is imported only when that subcommand is run or listed in the help.
"""

import importlib
import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from shardlift.errors import ShardliftError

COMMANDS = (
    "init",
    "check",
    "status",
    "selftest",
    "report",
    "preprocess",
    "pull",
    "verify",
    "merge",
    "serve",
    "gc",
    "batch",
    "operator",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"shardlift {version('shardlift')}")
        raise typer.Exit


def build_app(arguments: list[str]) -> typer.Typer:
    """Returns the Typer app, with only the subcommands that these arguments need."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def shardlift(
        _version: Annotated[
            bool, typer.Option("--version", callback=_print_version, help="Print the version.")
        ] = False,
    ) -> None:
        """Serve language models from pre-sharded, streamed weights."""

    asked = [name for name in arguments[:1] if name in COMMANDS]
    for name in [] if arguments == ["--version"] else asked or COMMANDS:
        app.command(name)(importlib.import_module(f"shardlift_operator.cli.{name}").command)
    return app


def main() -> None:
    logging.basicConfig(format="%(message)s")
    for package in ("shardlift", "shardlift_operator"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        build_app(sys.argv[1:])(prog_name="shardlift")
    except ShardliftError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
