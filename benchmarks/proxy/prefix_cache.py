"""How much of their prompts two real vLLM replicas find in their caches, under each policy.

The model is SmolLM2 cut to two layers of random weights: hits depend only on the tokens. Each turn
goes to either of two proxies, and repeats the conversation so far.
"""

import asyncio
import contextlib
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.proxy.contenders import AUTHORIZATION, DEPLOYMENT, MODEL, Contender, gateway
from benchmarks.proxy.source import HOSTS
from sandbox import paths
from sandbox.cpu_engine import CPU_ARGUMENTS, CPU_ENVIRONMENT, LOOPBACK_ENVIRONMENT
from sandbox.servers import free_port, running
from shardlift.container.api_keys import ApiKeys
from shardlift.container.endpoints import serve_in_background
from shardlift.container.middleware_settings import MiddlewareSettings
from shardlift.contract.admission import Presence
from shardlift.contract.layout import READY_PATH
from shardlift.launcher.arguments import MIDDLEWARE

CONVERSATIONS, AT_ONCE, TURNS = 32, 8, 4
_OPENING_WORDS, _TURN_WORDS = 800, 100
_WORDS = ("red", "green", "blue", "stone", "river", "cloud", "horse", "table", "seven", "north")
_COUNTERS = ("vllm:prefix_cache_queries_total", "vllm:prefix_cache_hits_total")


@dataclass(frozen=True)
class Hits:
    prompt_tokens: int
    cached_tokens: int


@contextlib.contextmanager
def _replica(folder: Path, host: str, port: int) -> Iterator[None]:
    command = [
        *(str(paths.installed(paths.ENGINE_PYTHON)), "-m", "vllm.entrypoints.cli.main", "serve"),
        *(str(paths.model_folder(paths.CHAT_MODEL)), f"--served-model-name={MODEL}"),
        *(f"--host={host}", f"--port={port}", "--dtype=float32", *CPU_ARGUMENTS),
        *("--load-format=dummy", '--hf-overrides={"num_hidden_layers": 2}'),
        f"--middleware={MIDDLEWARE}",
    ]
    environment = {
        **CPU_ENVIRONMENT,
        **LOOPBACK_ENVIRONMENT,
        **MiddlewareSettings(folder=folder, keys=ApiKeys()).environment(),
        "PYTHONPATH": str(paths.CHECKOUT / "loader"),
    }
    health = f"http://{host}:{port}/health"
    with running(command, folder / f"{host}.log", ready_url=health, environment=environment):
        yield


async def _totals(session: aiohttp.ClientSession, port: int) -> list[int]:
    pages = [await (await session.get(f"http://{h}:{port}/metrics")).text() for h in HOSTS]
    families = [family for page in pages for family in text_string_to_metric_families(page)]
    samples = [sample for family in families for sample in family.samples]
    return [int(sum(s.value for s in samples if s.name == name)) for name in _COUNTERS]


async def _converse(proxies: Sequence[Contender], port: int, policy: str) -> Hits:
    places = asyncio.Semaphore(AT_ONCE)

    async def conversation(session: aiohttp.ClientSession, number: int) -> None:
        chance, messages = random.Random(number), []
        async with places:
            for words in (_OPENING_WORDS, *[_TURN_WORDS] * (TURNS - 1)):
                text = " ".join(chance.choices(_WORDS, k=words))
                messages.append({"role": "user", "content": text})
                # The salt keeps one policy from finding what the other left.
                body = {"model": MODEL, "messages": messages, "max_tokens": 4, "cache_salt": policy}
                url = f"{chance.choice(proxies).url}/v1/chat/completions"
                await (await session.post(url, json=body)).read()
                messages.append({"role": "assistant", "content": "Go on."})

    async with aiohttp.ClientSession(headers=AUTHORIZATION, raise_for_status=True) as session:
        before = await _totals(session, port)
        await asyncio.gather(*(conversation(session, n) for n in range(CONVERSATIONS)))
        return Hits(*(b - a for a, b in zip(before, await _totals(session, port), strict=True)))


def measure_hits(folder: Path) -> dict[str, Hits]:
    port, ready_port, hits = free_port(), free_port(), {}
    presence = Presence(deployment=DEPLOYMENT, port=port).model_dump_json()
    with _replica(folder, HOSTS[0], port), _replica(folder, HOSTS[1], port):
        serve_in_background(ready_port, {READY_PATH: lambda: (200, presence)})
        for policy in ("LeastLoaded", "PrefixAware"):
            way = (folder, HOSTS, ready_port, policy == "PrefixAware")
            with gateway(*way) as first, gateway(*way) as second:
                hits[policy] = asyncio.run(_converse((first, second), port, policy))
    return hits
