"""Checks the arguments that a subcommand passes on to vLLM."""

import sys

from shardlift.errors import ShardliftError


def check_vllm_arguments(words: list[str] | None) -> tuple[str, ...]:
    """Returns vLLM's arguments after checking them, so that a mistake shows before any long work.

    Arguments that vLLM is certain to refuse raise an error. Other problems print a warning.
    """
    from shardlift.contract.argument_checks import argument_problems

    arguments = tuple(words or ())
    for problem in argument_problems(arguments):
        if problem.certain:
            raise ShardliftError(problem.message, "InvalidEngineArguments")
        print(f"Warning: {problem.message}", file=sys.stderr)
    return arguments
