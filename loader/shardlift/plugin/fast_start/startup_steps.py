"""The three steps from a new interpreter to a running `vllm serve`.

They are `import_vllm`, `become_engine` and `serve_when_told`. A pool's pod does the first once, and
then forks a process that does the other two for each engine.
"""

import gc
import os
import sys

from shardlift.container.event_socket import send
from shardlift.contract.engine_channel import EngineEvent, LaunchArguments
from shardlift.plugin.fast_start import (
    fork_server,
    frontend,
    host_cache,
    host_compile_cache,
    inspection,
    model_index,
    operator_sources,
    preload,
)
from shardlift.plugin.fast_start.command import ServeCommand
from shardlift.plugin.fast_start.speed_up import attempt, left_out


def import_vllm(*, for_many_engines: bool = False) -> ServeCommand:
    """Imports vLLM with the speed-ups that apply, and returns the command that serves.

    `for_many_engines` imports more ahead of time, for a process that will fork a pool's engines.
    """
    # Imports create millions of objects and hardly any garbage. Freezing those objects keeps later
    # collections short, and keeps forks from copying the pages that they are on.
    gc.disable()
    command = ServeCommand()
    with model_index.built_elsewhere(), operator_sources.read_from_frames():
        attempt("the serve command alone", command.import_alone)
    attempt("the worker's imports", preload.import_worker)
    attempt("a KV cache of fresh pages", host_cache.allocate_without_writing)
    attempt("a CPU's compiled model", host_compile_cache.load_saved_model)
    attempt("model inspection in a fork", inspection.inspect_in_forks)
    if for_many_engines:
        preload.preload_for_pool(command)
    gc.freeze()
    gc.enable()
    return command


def become_engine() -> None:
    """Does the remaining set-up that needs no arguments, and reports the imports as finished."""
    why_spawned = attempt("forked workers", fork_server.start)
    attempt("server set-up beside the engine", frontend.prepare_beside_engine)
    send(EngineEvent(kind="Imported", message=why_spawned or "", left_out=tuple(left_out)))


def serve_when_told(command: ServeCommand) -> None:
    """Waits for the launcher to send vLLM's arguments on stdin, and then runs `vllm serve`."""
    if line := sys.stdin.readline():
        orders = LaunchArguments.model_validate_json(line)
        os.environ.update(orders.environment)
        sys.argv = ["vllm", *orders.arguments]
        command.run()
