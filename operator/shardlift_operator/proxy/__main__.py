"""The proxy's entry point: it serves until SIGTERM, and then finishes the requests under way."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal

import uvloop

from shardlift.container.task import run_task
from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.proxy.keys import model_keys
from shardlift_operator.proxy.server import serving

log = logging.getLogger("shardlift.proxy")


async def serve_until_terminated(task: ProxyTask) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with serving(task, model_keys(task)):
        log.info("taking requests on port %d", task.port)
        gc.freeze()  # or each full collection would scan the imports and stall every stream
        await stop.wait()
        log.info("finishing the requests under way")


def main(task: ProxyTask) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # a stream needs 2 of the usual 1,024 files
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(serve_until_terminated(task))


if __name__ == "__main__":
    run_task(ProxyTask, main)
