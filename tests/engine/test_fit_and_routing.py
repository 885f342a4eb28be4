"""What the memory fit, the load reader and the proxy assume of vLLM, against the real server."""

import asyncio
import json
import math
from collections import Counter

import aiohttp
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sandbox.paths import CHECKOUT, STANDIN
from sandbox.servers import free_port, running
from shardlift.container.api_keys import ApiKeys
from shardlift.container.middleware_settings import MiddlewareSettings
from shardlift.contract.model import ModelSettings, Source
from shardlift.launcher.arguments import MIDDLEWARE
from shardlift.sources.inspection import inspect_source
from shardlift_operator.contract.proxy import ClientKey
from shardlift_operator.controller.clients.load import PodLoad
from shardlift_operator.controller.plan.fit import estimate
from shardlift_operator.controller.plan.footprint import GIB, GpuPlacement, cache_bytes
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import alias, rigged, route, routes

# The CPU worker does not log the size of its weights.
WEIGHT_REPORT = """
class Report:
    def weight_bytes(self):
        return sum(p.nbytes for p in self.model_runner.get_model().parameters())
"""
CHAT = {
    "model": "chat",
    "messages": [{"role": "user", "content": "Which tool tells the time?"}],
    "tools": [{"type": "function", "function": {"name": "clock", "parameters": {}}}],
    "tool_choice": "none",
    "max_tokens": 2,
}


@pytest.fixture(scope="module")
def port(engine_python, engine_environment, chat_model, tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("engine")
    (folder / "report.py").write_text(WEIGHT_REPORT)
    command = [
        *(engine_python, "-m", "vllm.entrypoints.cli.main", "serve", chat_model),
        *("--served-model-name=chat", "--host=127.0.0.1", f"--port={port}", "--enforce-eager"),
        *("--dtype=float32", "--worker-extension-cls=report.Report", f"--middleware={MIDDLEWARE}"),
        *("--enable-auto-tool-choice", "--tool-call-parser=hermes"),
    ]
    environment = (
        engine_environment | MiddlewareSettings(folder=folder, keys=ApiKeys()).environment()
    )
    environment |= {"PYTHONPATH": f"{folder}:{CHECKOUT / 'loader'}", "VLLM_SERVER_DEV_MODE": "1"}
    health = f"http://127.0.0.1:{port}/health"
    with running(command, folder / "log", ready_url=health, environment=environment):
        yield port


@pytest.fixture
async def session():
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        yield session


async def samples(session, port, name):
    page = await (await session.get(f"http://127.0.0.1:{port}/metrics")).text()
    families = text_string_to_metric_families(page)
    return [sample for family in families for sample in family.samples if sample.name == name]


async def test_the_estimate_matches_what_vllm_reports(port, session, chat_model):
    facts = inspect_source(Source(uri=str(chat_model)), ModelSettings(dtype="float32"))
    url = f"http://127.0.0.1:{port}/collective_rpc"
    [weights] = (await (await session.post(url, json={"method": "weight_bytes"})).json())["results"]
    assert estimate(facts, GpuPlacement(None)).weights == pytest.approx(float(weights), rel=0.001)

    [cache] = await samples(session, port, "vllm:cache_config_info")
    block = cache_bytes(facts, GpuPlacement(None), int(cache.labels["block_size"]))
    assert int(cache.labels["num_gpu_blocks"]) == math.floor(GIB / block)


async def test_a_request_too_short_for_any_scrape_shows_in_the_load(port, session):
    source, pods = PodLoad(interval=0.1, port=port), {("team", "chat"): "127.0.0.1"}
    [before] = (await eventually(lambda: source.read(pods))).values()
    await session.post(f"http://127.0.0.1:{port}/v1/chat/completions", json=CHAT)

    async def counted():
        return any(x.finished == before.finished + 1 for x in (await source.read(pods)).values())

    await eventually(counted)
    await source.close()


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as rig:
        yield rig


async def announced(rig, port, ready=True):
    """Starts a scripted replica that reports readiness for a server that has no ready port."""
    replica = rig.stopped_replica("127.0.0.1")
    replica.announce(ready, port=port)
    return await replica.start()


@pytest.fixture
async def gateway(rig, port):
    way, keys = route(await announced(rig, port)), [ClientKey(name="team", file="key")]
    gateway = await rig.gateway(routes(way, keys=keys, best=alias(chat=1)), {"key": "sesame"})
    async with openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="sesame") as client:
        gateway.client = client
        yield gateway


async def test_a_strict_tools_schema_is_enforced_through_the_proxy(gateway):
    schema = {
        "type": "object",
        "properties": {"zone": {"enum": ["Qz7", "Xk9"]}},
        "required": ["zone"],
        "additionalProperties": False,
    }
    function = {"name": "clock", "parameters": schema, "strict": True}
    answer = await gateway.client.chat.completions.create(
        model="best",
        messages=CHAT["messages"],
        tools=[{"type": "function", "function": function}],
        tool_choice={"type": "function", "function": {"name": "clock"}},
        max_tokens=100,
        temperature=0,
    )
    assert answer.choices[0].message.tool_calls, answer
    [call] = answer.choices[0].message.tool_calls
    assert json.loads(call.function.arguments) in ({"zone": "Qz7"}, {"zone": "Xk9"})


async def test_a_prompt_too_long_for_the_model_is_truncated_if_the_request_says_so(gateway):
    request = {"model": "best", "prompt": "word " * 10_000, "max_tokens": 1}
    with pytest.raises(openai.BadRequestError):
        await gateway.client.completions.create(**request)
    truncation = {"truncate_prompt_tokens": 5}
    answer = await gateway.client.completions.create(**request, extra_body=truncation)
    assert answer.usage.prompt_tokens == 5


async def test_tokens_are_counted_exactly_also_for_a_stream_that_did_not_ask(gateway):
    request = {"model": "best", "messages": CHAT["messages"], "max_tokens": 3, "temperature": 0}
    chat = gateway.client.chat.completions
    usage = (await chat.create(**request)).usage
    async with chat.with_streaming_response.create(**request, stream=True) as stream:
        events = await stream.read()
    assert events.endswith(b"data: [DONE]\n\n") and b"prompt_tokens" not in events
    for kind, count in (("prompt", usage.prompt_tokens), ("completion", usage.completion_tokens)):
        assert await gateway.metric("tokens_total", key="team", kind=kind) == 2 * count


async def test_a_second_replica_relieves_the_queues_of_two_proxies(
    rig, engine_python, engine_environment, chat_model, tmp_path
):
    """The replicas run the stand-in engine, with the real admission middleware."""
    port, replicas = free_port(), [await rig.replica(ready=False) for _ in range(2)]
    settings = MiddlewareSettings(folder=tmp_path, keys=ApiKeys(), deployment="team/chat", slots=4)
    environment = engine_environment | settings.environment()
    environment["PYTHONPATH"] = f"{STANDIN}:{CHECKOUT / 'loader'}"
    for replica, word in zip(replicas, ("first", "second"), strict=True):
        command = [
            *(engine_python, "-m", "vllm.entrypoints.cli.main", "serve", chat_model),
            *("--served-model-name=chat", f"--host={replica.host}", f"--port={port}"),
            *("--max-num-seqs=4", f"--middleware={MIDDLEWARE}"),
        ]
        health, variables = f"http://{replica.host}:{port}/health", {"STANDIN_WORD": word}
        rig.stack.enter_context(
            running(command, tmp_path / word, ready_url=health, environment=environment | variables)
        )
    proxies = [await rig.proxy(route(*replicas)) for _ in range(2)]
    replicas[0].announce(port=port)
    endless = [await proxy.ask(stream=True, max_tokens=30_000) for proxy in proxies * 2]
    queued = [request for proxy in proxies for request in await proxy.hold(32, max_tokens=2)]
    replicas[1].announce(port=port)
    answers = [await response.json() for response in await asyncio.gather(*queued)]
    words = Counter(answer["choices"][0]["message"]["content"].split()[0] for answer in answers)
    assert words == {"second": 64}
    assert not any(stream.content.at_eof() for stream in endless)
