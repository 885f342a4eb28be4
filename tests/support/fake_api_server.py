"""A FakeApi behind HTTP on loopback, with pods' logs, for commands that only read."""

import contextlib
import json

from aiohttp import web
from aiohttp.test_utils import TestServer

from shardlift_operator.controller.clients.kubernetes import ROUTES

_KINDS = {plural: kind for kind, (_, plural) in ROUTES.items()}


class FakeApiServer:
    def __init__(self, api):
        self.logs = {}
        """The text of each log, by (pod, container, is_previous). Any other log is empty."""
        self.allows = lambda namespace, resource: True
        self.asked = set()
        """The resources that were asked for, such as pods and pods/log."""
        self._api, self._lists = api, {}

    @contextlib.asynccontextmanager
    async def running(self, kubeconfig):
        """Serves during the block, and writes a kubeconfig whose namespace is `team`."""
        app = web.Application()
        app.router.add_get("/{path:.*}", self._answer)
        async with TestServer(app, host="127.0.0.1") as server:
            context = {"cluster": "fake", "user": "fake", "namespace": "team"}
            config = {
                "clusters": [{"name": "fake", "cluster": {"server": str(server.make_url(""))}}],
                "users": [{"name": "fake", "user": {"token": "none"}}],
                "contexts": [{"name": "fake", "context": context}],
                "current-context": "fake",
            }
            kubeconfig.write_text(json.dumps(config))
            yield

    async def _answer(self, request):
        parts, query = request.path.split("/"), request.query
        if request.path == "/version":
            return web.json_response({"gitVersion": "v1.34.0"})
        namespace = parts[parts.index("namespaces") + 1] if "namespaces" in parts else None
        resource = "pods/log" if parts[-1] == "log" else parts[-1]
        self.asked.add(resource)
        if not self.allows(namespace, resource):
            return web.json_response({"message": f"{resource} is forbidden"}, status=403)
        if resource == "pods/log":
            log = self.logs.get((parts[-2], query["container"], query["previous"] == "true"), "")
            return web.Response(text="".join(log.splitlines(True)[-int(query["tailLines"]) :]))
        listing = (_KINDS[resource], namespace, query.get("labelSelector", ""))
        start = int(query.get("continue", 0))
        if not start:
            self._lists[listing] = await self._api.list(*listing[:2], labelSelector=listing[2])
        items, end = self._lists[listing], start + int(query["limit"])
        metadata = {"resourceVersion": "1", "continue": str(end) if end < len(items) else ""}
        return web.json_response({"items": items[start:end], "metadata": metadata})
