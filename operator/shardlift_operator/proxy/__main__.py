"""The proxy's entry point: it serves until SIGTERM, and then finishes the requests under way."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal

import uvloop

from shardlift.container.api_keys import ApiKeys
from shardlift.container.task import run_task
from shardlift.contract.layout import API_KEY_VARIABLE
from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.proxy.server import serving

log = logging.getLogger("shardlift.proxy")


async def serve_until_terminated(task: ProxyTask) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with serving(task, ApiKeys.from_environment(API_KEY_VARIABLE)):
        log.info("taking requests")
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
