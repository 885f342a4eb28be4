"""A gateway's token counts equal real vLLM's own, on every route and however a request ends."""

import asyncio
import contextlib

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sandbox.paths import EMBEDDING_MODEL, RERANK_MODEL, SPEECH_MODEL, model_folder
from shardlift.contract.admission import RESPONSE_NOT_FOUND
from shardlift.contract.model import ModelSettings, Source
from tests.engine.serve.replicas import SMALL, serve_task
from tests.engine.serve.test_tasks import DOCUMENTS, QUERY, SPEECH
from tests.support.checkpoints import tiny_llama
from tests.unit.proxy.rig import rigged, route, routes

CHAT = [{"role": "user", "content": "Hello"}]
SHORT = {"max_tokens": 5, "temperature": 0}
ENDLESS = {"prompt": "abcde", "max_tokens": 30_000, "ignore_eos": True}
RESPONSE = {"input": "Hello", "max_output_tokens": 20, "temperature": 0}
STREAMABLE = [
    ("/v1/completions", {"prompt": "abc", **SHORT}),
    ("/v1/completions", {"prompt": ["a", "bc", "def"], "n": 3, "max_tokens": 5}),
    ("/v1/completions", {"prompt": "abc", "max_tokens": 50, "stream_interval": 20, "stop": "w"}),
    ("/v1/chat/completions", {"messages": CHAT, "n": 2, "max_tokens": 5}),
    ("/v1/messages", {"messages": CHAT, **SHORT}),
    ("/v1/responses", RESPONSE),
]


class Meters:
    """A gateway in front of a replica, and the token counters of both."""

    def __init__(self, gateway, url):
        self.gateway, self.url = gateway, url

    async def engine(self, *names):
        async with self.gateway.session.get(f"{self.url}/metrics") as page:
            families = text_string_to_metric_families(await page.text())
        samples = [sample for family in families for sample in family.samples]
        return [sum(s.value for s in samples if s.name == f"vllm:{name}") for name in names]

    async def counts(self):
        ours = [await self.gateway.metric("tokens_total", kind=k) for k in ("prompt", "completion")]
        return [*ours, *await self.engine("prompt_tokens_total", "generation_tokens_total")]

    async def since(self, before):
        return [now - then for now, then in zip(await self.counts(), before, strict=True)]

    @contextlib.asynccontextmanager
    async def agreeing(self, what):
        """Asserts that the gateway and the engine count the same tokens for the block's requests.

        The block must make the engine read a prompt.
        """
        before, added = await self.counts(), None
        yield before
        try:
            async with asyncio.timeout(120):
                while True:
                    load = await self.engine("num_requests_running", "num_requests_waiting")
                    added = await self.since(before)
                    if added[0] and added[:2] == added[2:] and not any(load):
                        break
                    await asyncio.sleep(0.05)
        except TimeoutError:
            pytest.fail(f"{what}: the gateway's counts, then the engine's: {added}")
        print(what, added)

    def post(self, path, body):
        return self.gateway.post(path, None, json={"model": "model", **body})

    async def check(self, path, body):
        async with self.agreeing(f"{path} {body}"):
            await read_whole(await self.post(path, body))

    async def check_hang_up(self, path, body):
        async def ask():
            await read_whole(await self.post(path, body))

        async with self.agreeing(f"a hang-up from {path} {body}") as before:
            asking = asyncio.create_task(ask())
            while not asking.done() and (await self.since(before))[3] < 20:
                await asyncio.sleep(0.01)
            assert asking.cancel(), asking.result()


async def read_whole(response):
    async with response:
        content = await response.read()
    assert response.status == 200, content
    assert not [name for name in response.headers if name.lower().startswith("shardlift-")]
    assert response.content_type != "text/event-stream" or b"\0" not in content


@pytest.fixture
async def serve(start, tmp_path):
    async with rigged(tmp_path) as rig:

        async def serve(folder, task="Generate", arguments=(), **variables):
            fields = {"source": Source(uri=str(folder)), "engine_args": (*SMALL, *arguments)}
            settings = ModelSettings(task=task, dtype="float32")
            replica = start(serve_task(None, settings=settings, **fields), **variables)
            await asyncio.to_thread(replica.wait_ready)
            gateway = await rig.gateway(routes(route(deployment="model", service=replica.url)))
            return Meters(gateway, replica.url)

        yield serve


async def test_each_route_that_generates(shared_replica, tmp_path):
    async with rigged(tmp_path) as rig:
        way = route(deployment="model", service=shared_replica.url)
        meters = Meters(await rig.gateway(routes(way)), shared_replica.url)
        for stream in ({"stream": False}, {"stream": True}):
            for path, body in STREAMABLE:
                await meters.check(path, body | stream)


@pytest.mark.slow
@pytest.mark.parametrize(("servers", "store"), [(1, "0"), (2, "1")])
async def test_generation(serve, tmp_path, servers, store):
    meters = await serve(
        tiny_llama(tmp_path / "model", max_position_embeddings=32768),
        arguments=[f"--api-server-count={servers}"],
        VLLM_ENABLE_RESPONSES_API_STORE=store,
    )
    for stream in ({"stream": False}, {"stream": True}):
        for path, body in STREAMABLE:
            await meters.check(path, body | stream)
        for change in ({}, {"n": 2}, {"stream_interval": 20_000}, {"prompt": ["a", "bc"] * 4}):
            await meters.check_hang_up("/v1/completions", ENDLESS | change | stream)
        long_chat = {"messages": CHAT, "max_tokens": 30_000, "temperature": 0}
        await meters.check_hang_up("/v1/messages", long_chat | stream)
        await meters.check_hang_up("/v1/responses", RESPONSE | stream | {"max_output_tokens": 9999})
    beams = {"use_beam_search": True, "n": 3}
    await meters.check("/v1/completions", {"prompt": "abc", "max_tokens": 40, **beams})
    await meters.check_hang_up("/v1/completions", ENDLESS | beams)
    await meters.check("/v1/chat/completions/batch", {"messages": [CHAT, CHAT], **SHORT})
    if store == "1":
        background = RESPONSE | {"background": True, "max_output_tokens": 300}
        await meters.check("/v1/responses", background)
        await meters.check("/v1/responses", background | {"stream": True})
        longer = {"stream": True, "max_output_tokens": 800}
        await meters.check_hang_up("/v1/responses", background | longer)
    else:
        follow_up = RESPONSE | {"previous_response_id": "resp_1"}
        direct = await meters.gateway.session.post(f"{meters.url}/v1/responses", json=follow_up)
        assert (await direct.json())["error"]["message"] == RESPONSE_NOT_FOUND


@pytest.mark.slow
async def test_embeddings(serve):
    meters = await serve(model_folder(EMBEDDING_MODEL), "Embed")
    for encoding in ("float", "base64", "bytes", "bytes_only"):
        await meters.check("/v1/embeddings", {"input": DOCUMENTS, "encoding_format": encoding})
    await meters.check("/v1/embeddings", {"input": DOCUMENTS * 100})
    await meters.check("/v2/embed", {"texts": DOCUMENTS})
    await meters.check("/pooling", {"input": DOCUMENTS})
    await meters.check("/score", {"queries": QUERY, "documents": DOCUMENTS})


@pytest.mark.slow
async def test_reranking(serve):
    meters = await serve(model_folder(RERANK_MODEL), "Rerank")
    await meters.check("/v2/rerank", {"query": QUERY, "documents": DOCUMENTS, "top_n": 1})
    await meters.check("/score", {"queries": QUERY, "documents": DOCUMENTS})
    await meters.check("/classify", {"input": DOCUMENTS})


@pytest.mark.slow
async def test_transcription(serve):
    meters = await serve(model_folder(SPEECH_MODEL), "Transcribe")
    for path, fields in (
        ("transcriptions", {"language": "en"}),
        ("transcriptions", {"stream": "true"}),
        ("translations", {"language": "en", "response_format": "text"}),
    ):
        form = aiohttp.FormData({"model": "model", **fields})
        form.add_field("file", SPEECH.read_bytes(), filename=SPEECH.name)
        async with meters.agreeing(f"{path} {fields}"):
            await read_whole(await meters.gateway.post(f"/v1/audio/{path}", form))
