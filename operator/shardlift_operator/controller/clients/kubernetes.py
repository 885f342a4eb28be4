"""A small client for the Kubernetes API server, which handles objects as plain JSON."""

import os
from collections.abc import AsyncIterator
from typing import Any, Self
from urllib.parse import quote
from urllib.request import getproxies

import aiohttp
from kubernetes.aio import client, config
from kubernetes.aio.client.rest import RESTClientObject

from shardlift.errors import ShardliftError
from shardlift_operator.api.base import API_VERSION
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.controller.clients.bodies import BodyTooLargeError, read_body
from shardlift_operator.controller.clients.decoding import decode, encode
from shardlift_operator.controller.clients.forward_proxy import use_environment_proxy
from shardlift_operator.controller.render.objects import MANAGER, Object, name_of

ROUTES = {
    "Pod": ("v1", "pods"),
    "Service": ("v1", "services"),
    "ConfigMap": ("v1", "configmaps"),
    "Secret": ("v1", "secrets"),
    "Event": ("v1", "events"),
    "Node": ("v1", "nodes"),
    "Deployment": ("apps/v1", "deployments"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "ControllerRevision": ("apps/v1", "controllerrevisions"),
    "Job": ("batch/v1", "jobs"),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets"),
    "Lease": ("coordination.k8s.io/v1", "leases"),
    "NetworkPolicy": ("networking.k8s.io/v1", "networkpolicies"),
} | {kind.__name__: (API_VERSION, kind.plural) for kind in KINDS}

_PAGE_ITEMS = 128
_PAGE_BYTES = 2 << 20
_MESSAGE_LENGTH = 1500
_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
# The server reports these errors with status 500, although a retry cannot help.
_PERMANENT_ERRORS = (
    "failed to create typed patch object",
    "request is too large",
    "larger than max",
)


class ApiError(ShardliftError):
    """A failed request to the API server. `status` is the HTTP status, or 0 if no answer came."""

    def __init__(self, status: int, message: str) -> None:
        permanent = status in (400, 403, 413, 422) or any(f in message for f in _PERMANENT_ERRORS)
        super().__init__(message, "ApiServerError", transient=not permanent)
        self.status = status


def _path(kind: str, namespace: str | None, name: str = "") -> str:
    api_version, plural = ROUTES[kind]
    root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    scope = namespace and f"namespaces/{quote(namespace, safe='')}"
    return "/".join(filter(None, [root, scope, plural, quote(name, safe="")]))


def _path_of(item: Object) -> str:
    return _path(item["kind"], item["metadata"]["namespace"], name_of(item))


class Kubernetes:
    """A connection to the API server. Its methods raise ApiError when a request fails."""

    def __init__(self, configuration: client.Configuration, namespace: str) -> None:
        self._configuration = configuration
        self._tls = RESTClientObject(configuration).ssl_context
        self._session = self.new_session()
        self.server: str = configuration.host.rstrip("/")
        self.default_namespace = namespace

    @classmethod
    async def connect(cls) -> Self:
        """Returns a client that uses the pod's service account, or else the kubeconfig."""
        configuration = client.Configuration()
        namespace = "default"
        try:
            config.load_incluster_config(client_configuration=configuration)
        except config.ConfigException:
            # the library reads KUBECONFIG only on import
            files = os.environ.get("KUBECONFIG") or None
            try:
                await config.load_kube_config(files, client_configuration=configuration)
                context = config.list_kube_config_contexts(files)[1]["context"]
            except (config.ConfigException, OSError) as error:
                raise ShardliftError(
                    f"cannot find a Kubernetes cluster ({error}). Point KUBECONFIG at one.",
                    "NoCluster",
                ) from error
            namespace = context.get("namespace", namespace)
        return cls(configuration, namespace)

    def new_session(self, **options: Any) -> aiohttp.ClientSession:
        """Returns an HTTP session that authenticates to the API server and renews its token."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls),
            middlewares=[self._authenticate, *([use_environment_proxy] if getproxies() else [])],
            proxy=self._configuration.proxy or None,
            **options,
        )

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        for header in (await self._configuration.auth_settings()).values():
            if header["value"]:
                request.headers[header["key"]] = header["value"]
        request.server_hostname = self._configuration.tls_server_name
        return await send(request)

    async def close(self) -> None:
        await self._session.close()

    async def _call(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: Object | None = None,
        content_type: str = "application/json",
        max_bytes: int | None = None,
    ) -> Object:
        try:
            async with self._session.request(
                method,
                self.server + path,
                params=query,
                data=None if body is None else encode(body),
                headers={"Accept": "application/json", "Content-Type": content_type},
                timeout=_TIMEOUT,
            ) as response:
                content = await (read_body(response, max_bytes) if max_bytes else response.read())
        except (aiohttp.ClientError, TimeoutError) as error:
            detail = str(error) or "it timed out"
            raise ApiError(0, f"cannot reach the API server: {detail}") from error
        try:
            answer: Object = decode(content)
        except ValueError:
            raise ApiError(response.status, content[:200].decode(errors="replace")) from None
        if response.status >= 300:
            raise ApiError(response.status, answer.get("message", "")[:_MESSAGE_LENGTH])
        return answer

    async def get(self, kind: str, namespace: str, name: str) -> Object | None:
        try:
            return await self._call("GET", _path(kind, namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def pages(
        self, kind: str, namespace: str | None, **selectors: str
    ) -> AsyncIterator[tuple[list[Object], int]]:
        """Yields a list's objects page by page, each page with the list's resource version."""
        query = {name: text for name, text in selectors.items() if text}
        identity = {"apiVersion": ROUTES[kind][0], "kind": kind}
        path, limit = _path(kind, namespace), _PAGE_ITEMS
        while True:
            # The server limits a page by count alone, so large objects need smaller pages.
            query["limit"], max_bytes = str(limit), _PAGE_BYTES if limit > 1 else None
            try:
                page = await self._call("GET", path, query, max_bytes=max_bytes)
            except BodyTooLargeError:
                limit = max(limit // 4, 1)
                continue
            limit = min(limit * 2, _PAGE_ITEMS)
            yield (
                [item | identity for item in page["items"]],
                int(page["metadata"]["resourceVersion"]),
            )
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    async def list(self, kind: str, namespace: str | None, **selectors: str) -> list[Object]:
        return [item async for page, _ in self.pages(kind, namespace, **selectors) for item in page]

    async def apply(self, item: Object, subresource: str = "", *, dry_run: bool = False) -> Object:
        """Writes the object with server-side apply, taking over fields that others manage."""
        query = {"fieldManager": MANAGER, "force": "true"} | ({"dryRun": "All"} if dry_run else {})
        path = _path_of(item) + subresource
        return await self._call("PATCH", path, query, item, "application/apply-patch+yaml")

    async def patch(self, item: Object, patch: Object) -> Object:
        query = {"fieldManager": MANAGER}
        return await self._call(
            "PATCH", _path_of(item), query, patch, "application/merge-patch+json"
        )

    async def create(self, item: Object) -> Object:
        path = _path(item["kind"], item["metadata"]["namespace"])
        return await self._call("POST", path, {"fieldManager": MANAGER}, item)

    async def delete(self, item: Object) -> None:
        """Deletes the object by its UID, so that a newer object of the same name is left alone."""
        options = {
            "propagationPolicy": "Background",
            "preconditions": {"uid": item["metadata"]["uid"]},
        }
        try:
            await self._call("DELETE", _path_of(item), body=options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
