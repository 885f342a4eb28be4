"""Keeps the cache current: kopf runs a list and then a watch for each kind, again and again."""

import asyncio
import logging
import math
from collections.abc import Collection
from typing import Any

import aiohttp
import kopf

from shardlift.errors import ShardliftError
from shardlift_operator.controller.clients.kubernetes import ROUTES, ApiError
from shardlift_operator.controller.clients.watch_session import watch_session
from shardlift_operator.controller.render.objects import MANAGED_BY_LABEL, MANAGER, Object
from shardlift_operator.controller.runtime.cache import key_of
from shardlift_operator.controller.runtime.context import OWN_KINDS, ControllerContext

CHILD_KINDS = (
    "Pod",
    "Service",
    "Deployment",
    "StatefulSet",
    "ControllerRevision",
    "Job",
    "PodDisruptionBudget",
    "NetworkPolicy",
    "ConfigMap",
)
_CHILD_SELECTOR = f"{MANAGED_BY_LABEL}={MANAGER}"
_SELECTED_KINDS = tuple(kind for kind in CHILD_KINDS if kind != "NetworkPolicy")
"""The kinds of which only objects with the operator's label are watched.

All NetworkPolicies are watched, since a namespace's own policies decide what the operator's may
allow.
"""
_RETRY_SECONDS = 2
_DISCOVERY_SECONDS = 30

log = logging.getLogger(__name__)


def _resource(kind: str) -> tuple[str, str, str]:
    api_version, plural = ROUTES[kind]
    group, _, version = api_version.rpartition("/")
    return group, version, plural


class _NoDiffBase(kopf.AnnotationsDiffBaseStorage):
    """Turns off kopf's diff, which copies each object three times. Only change handlers read it."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True  # scanning would need cluster-wide permissions
    # kopf removes its finalizer from objects that do not need it, so it is given a name that no
    # object has.
    settings.persistence.finalizer = "shardlift.dev/never-set"
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.watching.chunk_size = 1  # kopf's own list response is never read
    settings.watching.connect_timeout = 5
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    # This timer also runs while kopf handles an event, and if it fires then, the watch ends for
    # good. `watch_session` times the reads alone.
    settings.watching.inactivity_timeout = math.inf
    settings.watching.reconnect_backoff = 0.5
    settings.networking.error_backoffs = (1,) * 10
    settings.queueing.idle_timeout = 1
    settings.process.ultimate_exiting_timeout = None  # the kubelet kills a process that hangs
    for kind in _SELECTED_KINDS:
        settings.watching.label_selectors[_resource(kind)] = _CHILD_SELECTOR
    return settings


class Watches:
    """Runs kopf's watches, and puts what they deliver in the cache."""

    def __init__(self, context: ControllerContext) -> None:
        self._context = context
        self._scopes = [
            (kind, namespace)
            for kind in (*CHILD_KINDS, *OWN_KINDS)
            for namespace in context.settings.namespaces or (None,)
        ]
        self._unlisted = set(self._scopes)
        self._watchers: dict[asyncio.Task[Any], str] = {}
        self._listing = asyncio.Lock()  # one page in memory at a time
        self.synced = asyncio.Event()
        """Set once every kind has been listed. Until then the cache is too incomplete to act on."""

    async def start(self) -> Collection[asyncio.Task[Any]]:
        """Starts the watches and returns their tasks. A task ends when a watch is lost for good."""
        registry = kopf.OperatorRegistry()
        kopf.on.login(registry=registry)(self._login)
        for kind in (*OWN_KINDS, *CHILD_KINDS):
            kopf.on.event(*_resource(kind), id=kind, param=kind, registry=registry)(self._on_event)
        namespaces = self._context.settings.namespaces
        tasks = await kopf.spawn_tasks(
            registry=registry,
            settings=_kopf_settings(),
            standalone=True,
            clusterwide=not namespaces,
            namespaces=namespaces,
        )
        return [*tasks, asyncio.create_task(self._check_every_kind())]

    async def _check_every_kind(self) -> None:
        """Raises an error if a kind is not watched soon after the start, or if a watch ends.

        kopf itself reports neither a kind that it misses as it starts, nor a cancelled watch.
        """
        await asyncio.sleep(_DISCOVERY_SECONDS)
        if unwatched := {kind for kind, _ in self._scopes} - set(self._watchers.values()):
            raise ShardliftError(
                f"cannot watch {', '.join(sorted(unwatched))}. Check that the chart's CRDs "
                "are installed, and that the operator has its roles and reaches the API server."
            )
        ended, _ = await asyncio.wait(self._watchers, return_when=asyncio.FIRST_COMPLETED)
        if not (watcher := ended.pop()).cancelled():
            watcher.result()
        raise ShardliftError(
            f"lost the watch on {self._watchers[watcher]}, which kopf ended without a cause. "
            "A restart opens it again."
        )

    async def _login(self, **_: Any) -> kopf.AiohttpSession:
        api = self._context.api
        session = watch_session(api, self._relist_for_kopf)
        return kopf.AiohttpSession(server=api.server, aiohttp_session=session)

    async def _on_event(self, *, event: Any, param: Any = None, **_: Any) -> None:
        item: Object = event["object"] | {"kind": param, "apiVersion": ROUTES[param][0]}
        if event["type"] == "DELETED":
            self._context.cache.remove(item)
        else:
            self._context.put(item)

    async def _relist_for_kopf(self, kind: str, namespace: str | None) -> int:
        if watcher := asyncio.current_task():
            self._watchers[watcher] = kind
        try:
            return await self._relist(kind, namespace)
        except ApiError as error:
            log.warning("cannot list the cluster's objects: %s", error)
            await asyncio.sleep(_RETRY_SECONDS)
            raise aiohttp.ClientConnectionError(str(error)) from error  # kopf starts over

    async def resync(self) -> None:
        """Lists every kind again, for when the watches may have fallen behind unnoticed."""
        for kind, namespace in self._scopes:
            await self._relist(kind, namespace)

    async def _relist(self, kind: str, namespace: str | None) -> int:
        """Lists one kind into the cache, and drops what is gone. Returns the list's version."""
        cache, listed, taken_at = self._context.cache, set(), 0
        selector = _CHILD_SELECTOR if kind in _SELECTED_KINDS else ""
        async with self._listing:
            pages = self._context.api.pages(kind, namespace, labelSelector=selector)
            async for page, version in pages:
                taken_at = version
                for item in page:
                    listed.add(key_of(item))
                    self._context.put(item)
        for key in cache.keys(kind, namespace):
            if key not in listed and (cache.version(key) or 0) <= taken_at:
                cache.drop(key)
        self._unlisted.discard((kind, namespace))
        if not self._unlisted:
            self.synced.set()
        return taken_at
