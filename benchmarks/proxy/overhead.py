"""What a proxy costs: CPU for each token of many streams, and time for a single request."""

import asyncio
import contextlib
import json
import statistics
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import uvloop

from benchmarks.proxy import source
from benchmarks.proxy.contenders import AUTHORIZATION, MODEL, Contender, gateway, vllm_router
from sandbox.servers import free_port, running

_MESSAGES = [{"role": "user", "content": "It came on time and works well. " * 40}]
_PAUSE_SECONDS = 0.005


@dataclass(frozen=True)
class Load:
    streams: int
    tokens: int
    step_seconds: float
    rounds: int
    singles: int


@dataclass(frozen=True)
class Result:
    cpu_microseconds_per_token: float
    tokens_per_second: float
    single_milliseconds: float
    added_milliseconds: float
    added_p99_milliseconds: float


async def _stream(session: aiohttp.ClientSession, contender: Contender, tokens: int) -> float:
    """Streams one answer, checks it, and returns the seconds that it took."""
    body = json.dumps({"model": MODEL, "messages": _MESSAGES, "stream": True, "max_tokens": tokens})
    began = time.perf_counter()
    async with session.post(f"{contender.url}/v1/chat/completions", data=body) as response:
        answer = await response.read()
    seconds = time.perf_counter() - began
    if answer != source.EVENT * tokens + source.DONE:
        raise SystemExit(f"{contender.url} gave another answer than the source's: {answer[:300]!r}")
    return seconds


async def _measure(contenders: Mapping[str, Contender], load: Load) -> dict[str, Result]:
    """Measures each contender. They take turns, so that a busy moment affects all alike."""
    singles: dict[str, list[float]] = {name: [] for name in contenders}
    costs: dict[str, list[float]] = {name: [] for name in contenders}
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers=AUTHORIZATION | {"Content-Type": "application/json"},
    ) as session:

        async def burst(contender: Contender, tokens: int) -> None:
            await asyncio.gather(
                *(_stream(session, contender, tokens) for _ in range(load.streams))
            )

        for _ in range(load.rounds):
            for name, contender in contenders.items():
                await burst(contender, 2)  # opens the connections
                cpu, began = contender.cpu_seconds(), time.perf_counter()
                await burst(contender, load.tokens)
                total = load.streams * load.tokens
                rates[name].append(total / (time.perf_counter() - began))
                costs[name].append((contender.cpu_seconds() - cpu) / total * 1e6)
        for _ in range(load.singles):
            for name, contender in contenders.items():
                await asyncio.sleep(_PAUSE_SECONDS)
                singles[name].append(await _stream(session, contender, 1) * 1e3)
    medians = {name: statistics.median(times) for name, times in singles.items()}
    tails = {name: statistics.quantiles(times, n=100)[-1] for name, times in singles.items()}
    return {
        name: Result(
            round(statistics.median(costs[name]), 1),
            round(statistics.median(rates[name])),
            round(medians[name], 2),
            round(medians[name] - medians["direct"], 2),
            round(tails[name] - tails["direct"], 2),
        )
        for name in contenders
    }


def measure_overhead(folder: Path, load: Load) -> dict[str, Result]:
    port = free_port()
    workers = [f"http://{host}:{port}" for host in source.HOSTS]
    command = [sys.executable, "-m", source.__name__, str(port), str(load.step_seconds)]
    with contextlib.ExitStack() as stack:
        stack.enter_context(running(command, folder / "source.log", ready_url=workers[0]))
        contenders = {
            "direct": Contender(workers[0]),
            "vllm-router": stack.enter_context(vllm_router(folder, workers)),
            "shardlift": stack.enter_context(gateway(folder, source.HOSTS, port)),
        }
        return uvloop.run(_measure(contenders, load))
