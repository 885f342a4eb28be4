"""`shardlift batch` beside a bare async client: throughput, and memory as the input grows.

    python -m benchmarks.batch

The endpoint imitates a server that is busy generating: a fixed number of slots and a time for each
answer. Both clients get the same concurrency, which is all of the slots and a queue behind them.
It prints the table of docs/batch.md. The last line is JSON.
"""

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from sandbox.servers import answers, free_port
from sandbox.waiting import wait_for

_PROMPT = "Summarise review {} in a sentence. " + "It came on time and works well. " * 8
_ANSWER = "The customer is content with the delivery and the product. " * 4


@dataclass(frozen=True)
class Result:
    rows: int
    seconds: float
    """From the start of the client until its output is complete."""
    first_request_seconds: float
    peak_megabytes: float | None = None
    """The largest resident set size of the client's process."""

    @property
    def whole_rate(self) -> float:
        return self.rows / self.seconds

    @property
    def running_rate(self) -> float:
        return self.rows / (self.seconds - self.first_request_seconds)


def serve(port: int, slots: int, mean_seconds: float, first_request: Path) -> None:
    free, times = asyncio.Semaphore(slots), random.Random(0)

    async def models(_: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": "busy"}]})

    async def chat(request: web.Request) -> web.Response:
        await request.json()
        if not first_request.exists():
            first_request.write_text(str(time.time()))
        async with free:
            await asyncio.sleep(mean_seconds * times.uniform(0.25, 1.75))
        return web.json_response({"id": "chat", "choices": [{"message": {"content": _ANSWER}}]})

    app = web.Application()
    app.add_routes([web.get("/v1/models", models), web.post("/v1/chat/completions", chat)])
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None, backlog=4096)


async def bare_client(url: str, rows: int, concurrency: int) -> None:
    """It reads no file, keeps nothing and retries nothing."""
    numbers = iter(range(rows))

    async def send(session: aiohttp.ClientSession) -> None:
        for number in numbers:
            body = {
                "model": "busy",
                "messages": [{"role": "user", "content": _PROMPT.format(number)}],
            }
            async with session.post(f"{url}/v1/chat/completions", json=body) as response:
                response.raise_for_status()
                await response.json()

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(send(session) for _ in range(concurrency)))


def run_ours(url: str, source: Path, output: Path, concurrency: int) -> float:
    """Runs `shardlift batch`, and returns its peak memory in megabytes."""
    command = [sys.executable, "-m", "shardlift_operator", "batch", str(source), str(output)]
    options = ["--endpoint", url, "--model", "busy", "--concurrency", str(concurrency)]
    peak = 0.0
    with subprocess.Popen([*command, *options], stdout=sys.stderr) as process:
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, watched.memory_info().rss / 1e6)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit("shardlift batch failed")
    return peak


def measure(url: str, rows: int, concurrency: int, first_request: Path, ours: bool) -> Result:
    source, output = (first_request.with_name(f"{name}{rows}.jsonl") for name in ("in", "out"))
    source.write_text(
        "".join(json.dumps({"prompt": _PROMPT.format(n)}) + "\n" for n in range(rows))
    )
    first_request.unlink(missing_ok=True)
    started, peak = time.time(), None
    if ours:
        peak = run_ours(url, source, output, concurrency)
    else:
        asyncio.run(bare_client(url, rows, concurrency))
    result = Result(rows, time.time() - started, float(first_request.read_text()) - started, peak)
    if ours:
        with output.open("rb") as lines:
            if sum(json.loads(line)["error"] is None for line in lines) != rows:
                raise SystemExit("shardlift batch did not answer every row")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--bare-rows", type=int, default=20_000, help="Its rate does not vary.")
    parser.add_argument("--slots", type=int, default=192)
    parser.add_argument("--concurrency", type=int, default=256)
    parser.add_argument("--answer-seconds", type=float, default=0.27)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        port, first_request = free_port(), Path(scratch, "first-request")
        url = f"http://127.0.0.1:{port}"
        settings = (port, options.slots, options.answer_seconds, first_request)
        multiprocessing.Process(target=serve, args=settings, daemon=True).start()
        wait_for(lambda: answers(f"{url}/v1/models"), "the endpoint")
        bare = measure(url, options.bare_rows, options.concurrency, first_request, ours=False)
        ours = [
            measure(url, n, options.concurrency, first_request, ours=True) for n in options.rows
        ]
    print(f"bare client: {bare.whole_rate:.0f} rows/s over {bare.rows:,} rows")
    print(
        "| Rows | Whole run | Time before the first request "
        "| Share of the bare client's rate, whole run | Share from the first request on "
        "| Peak memory |\n|---|---|---|---|---|---|"
    )
    for result in ours:
        print(
            f"| {result.rows:,} | {result.seconds:.1f} s | {result.first_request_seconds:.1f} s "
            f"| {result.whole_rate / bare.whole_rate:.0%} "
            f"| {result.running_rate / bare.whole_rate:.0%} | {result.peak_megabytes:,.0f} MB |"
        )
    print(json.dumps({"bare": asdict(bare), "shardlift": [asdict(result) for result in ours]}))


if __name__ == "__main__":
    main()
