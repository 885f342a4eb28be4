"""Reads what a report needs from the cluster, and records what could not be read."""

import asyncio
import platform
from collections import defaultdict
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

import aiohttp

from shardlift_operator.api.kinds import KINDS
from shardlift_operator.cli.bug_report.contents import (
    MOST_PODS,
    ClusterSnapshot,
    LogSource,
    log_sources,
    pods_by_interest,
)
from shardlift_operator.cli.manifests.operator_presence import OperatorPresence
from shardlift_operator.controller.clients.decoding import decode
from shardlift_operator.controller.clients.kubernetes import ROUTES, ApiError, Kubernetes
from shardlift_operator.controller.render.objects import MANAGED_BY_LABEL, MANAGER, Object, name_of
from shardlift_operator.controller.runtime.election import LEASE_LABEL

LOG_LINES = 2000
LOG_BYTES = 256 << 10
_LOGS_AT_ONCE = 16
_TIMEOUT = aiohttp.ClientTimeout(total=15, sock_connect=5)
_OWN_KINDS = [kind.__name__ for kind in KINDS]
_CHILD_KINDS = (
    *("Pod", "Deployment", "StatefulSet", "Job", "ControllerRevision", "ConfigMap", "Service"),
    *("PodDisruptionBudget", "NetworkPolicy"),
)
_CHILDREN = f"{MANAGED_BY_LABEL}={MANAGER}"
_OPERATOR = "app.kubernetes.io/name=shardlift"
_NAMES_SHOWN = 5


class PlainReader:
    """Reads the API server's version and pods' logs, which are not Kubernetes objects."""

    def __init__(self, server: str, session: aiohttp.ClientSession) -> None:
        self._server, self._session = server, session

    async def version(self) -> str:
        try:
            return str(decode(await self._read_tail("/version", {}))["gitVersion"])
        except (ValueError, KeyError):
            raise ApiError(0, f"{self._server} is not a Kubernetes API server") from None

    async def log(self, source: LogSource) -> str:
        query = {
            "container": source.container,
            "previous": str(source.previous).lower(),
            "tailLines": str(LOG_LINES),
            "timestamps": "true",
        }
        path = f"/api/v1/namespaces/{source.namespace}/pods/{source.pod}/log"
        return (await self._read_tail(path, query)).decode(errors="replace")

    async def _read_tail(self, path: str, query: dict[str, str]) -> bytes:
        """Returns the last LOG_BYTES of a response, without a first line that was cut.

        The API server's own `limitBytes` would keep the beginning, but a crash is at the end.
        """
        kept, was_cut = b"", False
        try:
            request = self._session.get(self._server + path, params=query, timeout=_TIMEOUT)
            async with request as response:
                async for chunk in response.content.iter_any():
                    was_cut |= len(kept) + len(chunk) > LOG_BYTES
                    kept = (kept + chunk)[-LOG_BYTES:]
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ApiError(0, f"no answer came: {str(error) or 'it timed out'}") from error
        if response.status >= 300:
            raise ApiError(response.status, _message_in(kept))
        return kept.partition(b"\n")[2] if was_cut else kept


def _message_in(content: bytes) -> str:
    try:
        return str(decode(content)["message"])
    except (ValueError, KeyError, TypeError):
        return content[:200].decode(errors="replace")


class Collector:
    """Collects one `ClusterSnapshot`. It fails only if the API server cannot be used at all."""

    def __init__(self, cluster: Kubernetes, reader: PlainReader, namespace: str) -> None:
        self._cluster, self._reader, self._namespace = cluster, reader, namespace
        self._snapshot = ClusterSnapshot(namespace)
        self._failures: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """The names of what could not be read, by its sort and the cause."""

    async def collect(
        self, operator_namespace: str | None, names: Collection[str]
    ) -> ClusterSnapshot:
        snapshot, namespace = self._snapshot, self._namespace
        snapshot.versions = {
            "command": version("shardlift"),
            "python": platform.python_version(),
            "system": platform.platform(),
            "kubernetes": await self._server_version(),
        }
        snapshot.operator_warning, snapshot.nodes, *lists = await self._first_reads(
            operator_namespace
        )
        snapshot.objects = [item for found in lists for item in found]
        for place in {namespace, *(item["metadata"]["namespace"] for item in snapshot.objects)}:
            snapshot.events += await self._list("Event", place)
        await self._read_logs(names)
        for (sort, cause), what in sorted(self._failures.items()):
            more = f" and {len(what) - _NAMES_SHOWN} more" if len(what) > _NAMES_SHOWN else ""
            shown = ", ".join(sorted(what)[:_NAMES_SHOWN])
            snapshot.missing.append(f"{sort} ({shown}{more}): {cause}")
        return snapshot

    async def _first_reads(self, operator_namespace: str | None) -> list[Any]:
        return await asyncio.gather(
            self._operator_warning(operator_namespace),
            self._list("Node", None),
            self._operator_objects(operator_namespace),
            *(self._list(kind, self._namespace) for kind in _OWN_KINDS),
            *(self._list(kind, self._namespace, _CHILDREN) for kind in _CHILD_KINDS),
        )

    def _note(self, sort: str, name: str, error: ApiError) -> None:
        """Records that something could not be read, for the report's list of what is missing."""
        causes = {403: "you may not read them", 404: "the cluster has none"}
        self._failures[sort, causes.get(error.status, str(error))].append(name)

    async def _server_version(self) -> str:
        try:
            return await self._reader.version()
        except ApiError as error:
            if error.status in (0, 401):
                cause = f"cannot use the API server: {error}. Check that kubectl can."
                raise ApiError(error.status, cause) from None
            self._note("versions", "Kubernetes", error)
            return "unknown"

    async def _operator_warning(self, operator_namespace: str | None) -> str | None:
        presence = OperatorPresence(self._cluster, self._namespace, operator_namespace)
        try:
            return await presence.warning()
        except ApiError as error:
            return f"unknown, since its Lease cannot be read: {error}"

    async def _list(self, kind: str, namespace: str | None, selector: str = "") -> list[Object]:
        try:
            return await self._cluster.list(kind, namespace, labelSelector=selector)
        except ApiError as error:
            self._note(f"objects of {namespace or 'the cluster'}", ROUTES[kind][1], error)
            return []

    async def _operator_objects(self, operator_namespace: str | None) -> list[Object]:
        """Returns the operator's Deployments, pods, ConfigMaps and Leases.

        Without `operator_namespace`, all namespaces are searched. If that fails, only the report's
        namespace is searched.
        """
        found: list[Object] = []
        cause = "no operator was found"
        for place in [operator_namespace] if operator_namespace else [None, self._namespace]:
            try:
                found = await self._cluster.list("Deployment", place, labelSelector=_OPERATOR)
                break
            except ApiError as error:
                where = f"in {place}" if operator_namespace else "in other namespaces"
                cause = f"you may not look {where}" if error.status == 403 else str(error)
        if not found:
            self._snapshot.missing.append(
                f"the operator's version, settings and log: {cause}. Name its namespace with "
                "--operator-namespace, or ask an administrator to write the report"
            )
        for place in {item["metadata"]["namespace"] for item in found}:
            found += await self._list("Pod", place, _OPERATOR)
            found += await self._list("ConfigMap", place, _OPERATOR)
            found += await self._list("Lease", place, f"{LEASE_LABEL}=true")
        return found

    async def _read_logs(self, names: Collection[str]) -> None:
        for name in sorted({*names} - {*map(name_of, self._snapshot.objects)}):
            self._snapshot.missing.append(f"{name}: no resource with this name was found")
        pods = pods_by_interest(self._snapshot.objects, names)
        if len(pods) > MOST_PODS:
            self._snapshot.missing.append(
                f"the logs of {len(pods) - MOST_PODS} of {len(pods)} pods: a report holds those of "
                f"{MOST_PODS}, failing ones first. To choose, run: shardlift report NAME..."
            )
        slots = asyncio.Semaphore(_LOGS_AT_ONCE)

        async def read(source: LogSource) -> None:
            async with slots:
                try:
                    self._snapshot.logs[source] = await self._reader.log(source)
                except ApiError as error:
                    name = source.path.split("/", 2)[2]
                    self._note(f"logs in {source.namespace}", name, error)

        await asyncio.gather(*(read(each) for pod in pods[:MOST_PODS] for each in log_sources(pod)))
