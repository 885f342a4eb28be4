"""The operator's clients use a proxy that is itself reached over TLS."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from shardlift.errors import ShardliftError
from shardlift_operator.api.prometheus import PrometheusSettings
from shardlift_operator.controller.clients.kubernetes import Kubernetes
from shardlift_operator.controller.clients.load import PrometheusLoad
from tests.support.company import Authority
from tests.support.tls_proxy import tls_proxy

PODS = {("team", "chat"): "127.0.0.1"}


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def proxy(authority, monkeypatch):
    with tls_proxy(authority.tls) as proxy:
        proxy.set_variables(monkeypatch)
        yield proxy


@pytest.fixture(params=["http", "https"])
async def url(request, authority):
    async def answer(_):
        return web.json_response({"data": {"result": []}})

    server = RawTestServer(answer)
    await server.start_server(ssl=authority.tls if request.param == "https" else None)
    yield f"{request.param}://127.0.0.1:{server.port}"
    await server.close()


async def ask_prometheus(url, authority):
    load = PrometheusLoad(PrometheusSettings(url=url, ca_file=str(authority.file)))
    try:
        return await load.read(PODS)
    finally:
        await load.close()


async def test_prometheus_is_asked_through_the_proxy_unless_it_is_exempt(
    url, proxy, authority, monkeypatch
):
    assert await ask_prometheus(url, authority) == {}
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert await ask_prometheus(url, authority) == {}
    assert len(proxy.asked) == 1


async def test_a_refused_password_is_not_quoted(url, proxy, authority, monkeypatch):
    proxy.url = proxy.url.replace("user:", "user:secret")
    proxy.set_variables(monkeypatch)
    with pytest.raises(ShardliftError, match="407") as caught:
        await ask_prometheus(url, authority)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("url", ["https"], indirect=True)
async def test_the_api_server_is_asked_through_the_proxy(
    url, proxy, authority, tmp_path, monkeypatch
):
    cluster = {"server": url, "certificate-authority": str(authority.file)}
    kubeconfig = {
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "here", "user": "me"}}],
        "users": [{"name": "me", "user": {"token": "made-up"}}],
        "clusters": [{"name": "here", "cluster": cluster}],
    }
    (tmp_path / "config").write_text(json.dumps(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    api = await Kubernetes.connect()
    try:
        assert await api.get("Service", "team", "chat") == {"data": {"result": []}}
    finally:
        await api.close()
    assert proxy.asked == [("CONNECT", url.removeprefix("https://"))]
