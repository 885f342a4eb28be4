"""Runs `vllm serve` without vLLM's main, which imports every subcommand and builds its parser.

Private vLLM names, tried on 0.33.0 and 0.36.0: `ServeSubcommand`, `configure_logging_from_args`,
`cli_env_setup`.
"""

import functools
import runpy
from collections.abc import Callable
from typing import Any


class ServeCommand:
    """Runs `vllm serve` with `sys.argv`. It uses vLLM's own main unless `import_alone` succeeds."""

    def __init__(self) -> None:
        self.run: Callable[[], object] = lambda: runpy.run_module(
            "vllm.entrypoints.cli.main", run_name="__main__"
        )
        self.build_parser: Callable[[], object] = lambda: None

    def import_alone(self) -> None:
        """Imports only the `serve` subcommand, and makes `run` call it directly."""
        from vllm.entrypoints.cli.serve import ServeSubcommand
        from vllm.entrypoints.common.startup import cli_env_setup
        from vllm.logger import configure_logging_from_args
        from vllm.utils.argparse_utils import FlexibleArgumentParser

        command = ServeSubcommand()
        add_to, validate, serve = command.subparser_init, command.validate, command.cmd

        @functools.cache
        def build_parser() -> Any:
            parser = FlexibleArgumentParser(prog="vllm")
            add_to(parser.add_subparsers(dest="subparser"))
            return parser

        def run() -> None:
            cli_env_setup()
            options = build_parser().parse_args()
            configure_logging_from_args(options)
            validate(options)
            serve(options)

        self.run, self.build_parser = run, build_parser
