"""The stand-in's `vllm serve` command. It ignores flags that it does not know."""

import argparse
import asyncio
import contextlib
import json
import os
import pkgutil
import signal
import time
from pathlib import Path

import uvicorn
from starlette.responses import Response

from vllm.entrypoints.api import Api
from vllm.faults import fail_if_due
from vllm.scheduler import Scheduler


class Server(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()


def parse_arguments():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("verb", choices=["serve"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--host", default="0.0.0.0")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--served-model-name", nargs="+")
    parser.add_argument("--lora-modules", nargs="+", default=[])
    parser.add_argument("--middleware", action="append", default=[])
    parser.add_argument("--api-key", default=os.environ.get("VLLM_API_KEY"))
    parser.add_argument("--max-num-seqs", type=int, default=256)
    parser.add_argument("--max-model-len", type=int, default=32768)
    parser.add_argument("--shutdown-timeout", type=int, default=0)
    parser.add_argument("--load-format")
    parser.add_argument("--headless", action="store_true")
    return parser.parse_known_args()[0]


def allow_hangs(app, scheduler):
    async def hang(request):
        scheduler.responsive.clear()
        return Response()

    app.add_route("/standin/hang", hang, methods=["POST"])
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, scheduler.responsive.clear)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR2, scheduler.responsive.set)


async def serve(options):
    names = options.served_model_name or [str(options.model)]
    adapters = [
        json.loads(module)["name"] if module.startswith("{") else module.partition("=")[0]
        for module in options.lora_modules
    ]
    scheduler = Scheduler(names[0], options.max_num_seqs)
    app = Api(scheduler, names + adapters, options.max_model_len, options.api_key).app
    allow_hangs(app, scheduler)
    for name in options.middleware:
        app.add_middleware(pkgutil.resolve_name(name))
    address = {"host": options.host, "port": options.port}
    server = Server(uvicorn.Config(app, **address, lifespan="off", access_log=False, ws="none"))
    told_to_stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
    serving = asyncio.create_task(server.serve())
    await told_to_stop.wait()
    await scheduler.shut_down(options.shutdown_timeout)
    server.should_exit = True
    await serving


def main():
    options = parse_arguments()
    json.loads((options.model / "config.json").read_text())
    if "SHARDLIFT_RUN_DIR" in os.environ:  # only beside a loader is Shardlift's code there
        from vllm.weights import take_weights

        take_weights(options.load_format)
    time.sleep(float(os.environ.get("STANDIN_START_SECONDS", 0)))
    fail_if_due((options.served_model_name or [""])[0], requests_answered=0)
    if options.headless:
        signal.pause()
    asyncio.run(serve(options))


if __name__ == "__main__":
    main()
