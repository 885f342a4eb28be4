"""A GPU node for the tests. It starts as a replica's engine does, and then answers questions.

Each line of standard input is a question in JSON. It is answered in a fork, into the file that it
names, so vLLM is imported once and no question sees another's leftovers.
"""

import contextlib
import gc
import importlib
import json
import multiprocessing
import os
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import long_steps
import simulated_torch
import workers

from shardlift.artifact.compatibility import LayoutDiffers
from shardlift.container import event_socket
from shardlift.contract import engine_channel
from shardlift.plugin.fast_start.startup_steps import become_engine, import_vllm

FORK = multiprocessing.get_context("fork")
IMPORTED = Path(os.environ[engine_channel.RUN_VARIABLE], "imported")


def configure(arguments):
    from vllm.engine.arg_utils import AsyncEngineArgs

    options = PARSER.parse_args(arguments)
    options.model = options.model_tag
    return AsyncEngineArgs.from_cli_args(options).create_engine_config()


def worker_start():
    """Starts a process as vLLM would start a worker now, and returns its report on its start."""
    from vllm.utils.system_utils import get_mp_context

    context = get_mp_context()
    ours, theirs = context.Pipe()
    context.Process(target=workers.report_start, args=(theirs,)).start()
    theirs.close()
    return ours.recv()


def compare_rank(ours, stock, rank, pipe):
    answer = {}
    with simulated_torch.InHostMemory():
        workers.become_rank(ours, rank)
        try:
            expected = workers.contents(workers.load_models(stock))
            answer["tensors"] = sum(hasattr(each, "dtype") for each in expected.values())
            answer["differences"] = workers.differences(
                workers.contents(workers.load_models(ours)), expected
            )
        except LayoutDiffers as difference:
            answer["mismatch"] = str(difference)
        except Exception as error:
            traceback.print_exc()
            answer["error" if answer else "stock_error"] = repr(error)
    IMPORTED.with_suffix(f".{rank}").write_text("\n".join(sys.modules))
    pipe.send(answer)


def load(arguments, stock_arguments):
    """Loads each rank with Shardlift and with stock vLLM, and returns the comparisons."""
    try:
        stock = configure(stock_arguments)
    except Exception as error:
        traceback.print_exc()
        return {"ranks": [{"stock_error": repr(error)}], "worker": worker_start()}
    ours, pipes = configure(arguments), []
    for rank in range(ours.parallel_config.world_size):
        mine, theirs = FORK.Pipe()
        FORK.Process(target=compare_rank, args=(ours, stock, rank, theirs)).start()
        theirs.close()
        pipes.append(mine)
    return {"ranks": [pipe.recv() for pipe in pipes], "worker": worker_start()}


def memory(arguments, free):
    """Returns the memory that a worker requests, and any saved plan that lets it skip profiling."""
    from vllm.v1.worker import startup_plan
    from vllm.v1.worker.utils import request_memory

    config = configure(arguments)
    snapshot = SimpleNamespace(total_memory=simulated_torch.MEMORY, free_memory=free, device_=0)
    worker = SimpleNamespace(
        vllm_config=config,
        cache_config=config.cache_config,
        parallel_config=config.parallel_config,
        init_snapshot=snapshot,
        rank=0,
        _pp_transport=None,
    )
    requested = request_memory(snapshot, config.cache_config)
    startup_plan.maybe_apply_startup_plan(worker)
    if (planned := config.cache_config.kv_cache_memory_bytes) is None:
        startup_plan.maybe_save_startup_plan(worker, requested // 2)
    return {"requested": requested, "planned": planned}


def import_what_the_ranks_did():
    """Imports the modules that the last ranks imported, so that the next fork starts sooner."""
    for file in IMPORTED.parent.glob(f"{IMPORTED.name}.*"):
        for module in file.read_text().splitlines():
            if module not in sys.modules:
                with contextlib.suppress(Exception):  # a rank that needs it will report the error
                    importlib.import_module(module)
    gc.freeze()


def answer(question, environment, output, **arguments):
    os.environ.update(environment)
    try:
        found = {"load": load, "memory": memory, "work": long_steps.work}[question](**arguments)
    except Exception as error:
        traceback.print_exc()
        found = {"error": repr(error)}
    staging = Path(f"{output}.partial")
    staging.write_text(json.dumps(found))
    staging.rename(output)


if __name__ == "__main__":
    import_vllm()
    become_engine()
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.platforms import current_platform
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    assert current_platform.is_cuda()
    event_socket.time = SimpleNamespace(sleep=lambda _: None)  # no launcher ends a worker here
    PARSER = ServeSubcommand().subparser_init(FlexibleArgumentParser().add_subparsers())
    # From here on this is an API server that has started CUDA, as real ones do.
    simulated_torch.DRIVER.cuInit(0)
    del sys.modules["__main__"].__file__  # or each worker would run this file again
    for line in sys.stdin:
        process = FORK.Process(target=answer, kwargs=json.loads(line))
        process.start()
        process.join()
        import_what_the_ranks_did()
    os._exit(0)
