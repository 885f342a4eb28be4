"""Reading the engines' load: from the real Prometheus, and from the pods."""

import asyncio
import contextlib
import ssl
import subprocess
from dataclasses import astuple

import aiohttp
import pytest
from aiohttp import web

from sandbox.servers import free_port
from shardlift.errors import ShardliftError
from shardlift_operator.api.prometheus import PrometheusSettings
from shardlift_operator.controller.clients.load import STALE_SECONDS, PodLoad, PrometheusLoad
from tests.support.scripted_replica import ScriptedReplica, eventually

CHAT = ("team", "chat-0")


def reading(url, stale_seconds=STALE_SECONDS, **settings):
    return PrometheusLoad(PrometheusSettings(url=url, **settings), stale_seconds)


def page(running, waiting=0, cache=0, finished=0, engine=0):
    labels = f'engine="{engine}",model_name="a }} b"'
    return (
        f"vllm:num_requests_running{{{labels}}} {running}\n"
        f"vllm:num_requests_waiting{{{labels}}} {waiting}\n"
        f'vllm:num_requests_waiting_by_reason{{{labels},reason="capacity"}} {waiting}\n'
        f"vllm:kv_cache_usage_perc{{{labels}}} {cache}\n"
        f'vllm:request_success_total{{{labels},finished_reason="stop"}} {finished}\n'
        f'vllm:request_success_total{{{labels},finished_reason="length"}} {finished}\n'
    )


def target(replica, key, **labels):
    return f"{replica.host}:{replica.port}", {"namespace": key[0], "pod": key[1], **labels}


async def until_reads(source, pods, expected):
    async def matches():
        loads = await source.read(pods)
        return {key: astuple(load)[:4] for key, load in loads.items()} == expected

    await eventually(matches)


@pytest.fixture
async def stack():
    async with contextlib.AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def engine(stack):
    async def start(text, port=None, host="127.0.0.1"):
        replica = await ScriptedReplica(port or free_port(), host).start()
        replica.page = text
        stack.push_async_callback(replica.stop)
        return replica

    return start


@pytest.fixture
def closing(stack):
    def register(source):
        stack.push_async_callback(source.close)
        return source

    return register


async def test_only_the_pods_asked_for_count_and_each_once(prometheus, engine, closing):
    ours = await engine(page(3, 2, 0.5, 4) + page(1, 1, 0.25, 1, engine=1))
    other = await engine(page(100))
    strangers = [("elsewhere", "chat-0"), ("team", "chat-dead"), ("team", "other-0")]
    twice = [target(ours, CHAT, job="monitor"), target(ours, CHAT, job="annotations")]
    url = await prometheus(twice + [target(other, key) for key in strangers])
    source = closing(reading(url))
    await until_reads(
        source, dict.fromkeys(strangers, ""), dict.fromkeys(strangers, (100, 0, 0, 0))
    )
    await asyncio.sleep(1)
    await until_reads(source, {CHAT: "", ('"} or up{a="', "x"): ""}, {CHAT: (4, 3, 0.5, 10)})


@pytest.mark.parametrize("through_prometheus", [True, False])
async def test_unsound_or_absent_metrics_give_no_load(
    prometheus, engine, closing, through_prometheus
):
    replica, pods = await engine(page(1)), {CHAT: "127.0.0.1"}
    source = closing(
        reading(await prometheus([target(replica, CHAT)]))
        if through_prometheus
        else PodLoad(interval=0.05, port=replica.port)
    )
    for text in (page("NaN"), page(1, "+Inf"), page(-1), page(1, cache="NaN"), "up 1\n", "<html>"):
        replica.page = page(1)
        await until_reads(source, pods, {CHAT: (1, 0, 0, 0)})
        replica.page = text
        await until_reads(source, pods, {})


async def test_a_stale_sample_gives_no_load(prometheus, engine, closing):
    replica = await engine(page(1))
    url = await prometheus([target(replica, CHAT)])
    patient, strict = closing(reading(url)), closing(reading(url, stale_seconds=1))
    await until_reads(patient, {CHAT: ""}, {CHAT: (1, 0, 0, 0)})
    async with aiohttp.ClientSession() as session:
        answer = await session.get(f"{url}/api/v1/query", params={"query": "time()"})
        now = (await answer.json())["data"]["result"][0]
    # A sample with a time of its own is never marked stale, as if its scraper had stopped.
    replica.page = page(7).replace("\n", f" {int(now * 1000) + 500}\n")
    await until_reads(patient, {CHAT: ""}, {CHAT: (7, 0, 0, 0)})
    await until_reads(strict, {CHAT: ""}, {})
    assert (await patient.read({CHAT: ""}))[CHAT].running == 7


async def test_a_thousand_pods_take_one_query(prometheus, closing):
    url = await prometheus([])
    await closing(reading(url)).read({(f"team-{n}", "chat"): "" for n in range(1000)})
    async with aiohttp.ClientSession() as session:
        metrics = await (await session.get(f"{url}/metrics")).text()
    assert 'prometheus_http_requests_total{code="200",handler="/api/v1/query"} 1\n' in metrics


async def test_a_hosted_prometheus_is_reached_with_its_ca_and_a_rotating_token(
    prometheus, engine, closing, stack, tmp_path
):
    url = await prometheus([target(await engine(page(1)), CHAT)])
    key, ca, token = tmp_path / "key.pem", tmp_path / "ca.pem", tmp_path / "token"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", ca], check=True
    )
    session = await stack.enter_async_context(aiohttp.ClientSession())

    async def gateway(request):
        if request.headers.get("Authorization") != "Bearer new":
            return web.Response(status=401)
        path = request.path.removeprefix("/workspace")
        answer = await session.post(url + path, data=await request.post())
        return web.Response(body=await answer.read())

    runner, port = web.ServerRunner(web.Server(gateway)), free_port()
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(ca, key)
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()
    hosted = f"https://127.0.0.1:{port}/workspace/"

    with pytest.raises(ShardliftError, match="CERTIFICATE_VERIFY_FAILED"):
        await closing(reading(hosted)).read({CHAT: ""})
    source = closing(reading(hosted, token_file=token, ca_file=ca))
    with pytest.raises(ShardliftError, match="needs the token"):
        await source.read({CHAT: ""})
    token.write_text("old\n")
    with pytest.raises(ShardliftError, match=r"refused the query \(401\)"):
        await source.read({CHAT: ""})
    token.write_text("new\n")
    await until_reads(source, {CHAT: ""}, {CHAT: (1, 0, 0, 0)})


async def test_a_wrong_address_is_explained_without_its_password(engine, closing):
    not_prometheus = await engine("")
    for port, words in (
        (free_port(), "cannot be reached"),
        (not_prometheus.port, "did not answer"),
    ):
        with pytest.raises(ShardliftError, match=words) as caught:
            await closing(reading(f"http://me:hunter2@127.0.0.1:{port}")).read({CHAT: ""})
        assert "hunter2" not in str(caught.value)


async def test_a_pod_that_hangs_redirects_or_floods_delays_no_other(engine, closing):
    sound = await engine(page(3, 2, 0.5, 4) + page(1, 1, 0.25, 1, engine=1))
    hanging = await engine(page(9), sound.port, "127.0.0.2")
    hanging.release.clear()
    redirect = web.Response(status=302, headers={"Location": f"{sound.url}/metrics"})
    await engine(redirect, sound.port, "127.0.0.3")
    await engine(page(9) + "#" * (3 << 20), sound.port, "127.0.0.4")
    pods = {CHAT: "127.0.0.1"} | {("team", f"odd-{n}"): f"127.0.0.{n}" for n in (2, 3, 4)}
    source = closing(PodLoad(interval=10, port=sound.port))
    await until_reads(source, pods, {CHAT: (4, 3, 0.5, 10)})
    await asyncio.sleep(0.3)
    assert list(await source.read(pods)) == [CHAT]
    assert await source.read({}) == {}
