"""How the operator and the command find the API server."""

import json
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sandbox.servers import free_port
from shardlift_operator.controller.clients.kubernetes import Kubernetes


@pytest.mark.parametrize("proxied", [False, True])
async def test_the_environment_names_the_cluster_and_its_proxy(proxied, tmp_path, monkeypatch):
    async def answer(request):
        return web.json_response({"host": request.headers["Host"]})

    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "KUBERNETES_SERVICE_HOST":
            monkeypatch.delenv(name)
    async with RawTestServer(answer) as server:
        host = f"127.0.0.1:{free_port() if proxied else server.port}"
        kubeconfig = {
            "current-context": "here",
            "contexts": [{"name": "here", "context": {"cluster": "here", "namespace": "team"}}],
            "clusters": [{"name": "here", "cluster": {"server": f"http://{host}"}}],
        }
        (tmp_path / "config").write_text(json.dumps(kubeconfig))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        if proxied:
            monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{server.port}")
        api = await Kubernetes.connect()
        try:
            assert await api.get("Service", "team", "chat") == {"host": host}
        finally:
            await api.close()
    assert api.default_namespace == "team"
