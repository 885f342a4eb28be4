"""The proxy's current backends, models and keys, and the demand that it reports to the operator.

They follow two files that the kubelet keeps up to date: the routes, and the operator's pod
notification, which says which deployments are starting, failing or suspended.
"""

import asyncio
import contextlib
import functools
import ipaddress
import logging
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import aiohttp

from shardlift.contract.record import Record
from shardlift_operator.contract.proxy import (
    HINT_SECONDS,
    Demand,
    GatewayModel,
    ProxyNotification,
    ProxyTask,
    Routes,
    Share,
    text_digest,
)
from shardlift_operator.proxy import refusal
from shardlift_operator.proxy.backend import BackendContext, ProxyBackend
from shardlift_operator.proxy.discovery import Discovery
from shardlift_operator.proxy.fair_queue import RequestConstraints
from shardlift_operator.proxy.keys import KeyRing
from shardlift_operator.proxy.tiers import Tier, best_shares, draw

_SWEEP_SECONDS = 0.1
_IDLE_KEY_SECONDS = 2

Content = TypeVar("Content", bound=Record)
log = logging.getLogger("shardlift.proxy")


class MountedFile(Generic[Content]):
    """A JSON file that the kubelet updates. While it is absent or malformed, `content` is kept."""

    def __init__(self, path: str | None, kind: type[Content]) -> None:
        self.content = kind()
        self.digest: str | None = None
        self._path = path
        self._stamp: tuple[int, ...] = ()

    def has_changed(self) -> bool:
        """Reads the file again if it was modified, and returns whether `content` was replaced."""
        if not self._path:
            return False
        try:
            status = os.stat(self._path)
            if (stamp := (status.st_ino, status.st_ctime_ns, status.st_size)) == self._stamp:
                return False
            raw, self._stamp = Path(self._path).read_bytes(), stamp
            self.content = self.content.model_validate_json(raw.strip() or b"{}")
        except OSError:  # the kubelet is replacing it
            return False
        except ValueError:
            log.warning("%s is malformed, so its last version stays in force", self._path)
            return False
        self.digest = text_digest(raw.decode())
        return True


class Catalog:
    """Holds a backend for each route, and chooses the backend for each request."""

    def __init__(self, task: ProxyTask, session: aiohttp.ClientSession) -> None:
        self.keys = KeyRing(task.keys_folder)
        self.backends: dict[str, ProxyBackend] = {}
        self.routes = Routes()
        self._blocked_ports: set[int] = set()
        self._is_gateway = task.is_gateway
        self._ports: list[tuple[int, ProxyBackend]] = []
        self._routes_file = MountedFile(task.routes_file, Routes)
        self._notification_file = MountedFile(task.notice_file, ProxyNotification)
        self._discovery = Discovery(session, task.replica_ready_port)
        self._context = BackendContext(task.namespace, session, self._discovery, self._note_demand)
        self._busy: set[ProxyBackend] = set()
        self._has_hints = False
        self._changed = asyncio.Event()
        self._follow_files()

    @property
    def is_known(self) -> bool:
        """Whether the proxy has read its routes file."""
        return self._routes_file.digest is not None

    @contextlib.contextmanager
    def open_port(self, port: int, backend: ProxyBackend) -> Iterator[None]:
        """Reports a port as open during the block, and keeps its backend even with no route."""
        self._ports.append((port, backend))
        self._announce()
        try:
            yield
        finally:
            self._ports.remove((port, backend))
            self._apply()

    @contextlib.contextmanager
    def blocked_port(self, port: int) -> Iterator[None]:
        """Reports during the block that a port cannot be opened."""
        self._blocked_ports.add(port)
        self._announce()
        try:
            yield
        finally:
            self._blocked_ports.discard(port)
            self._announce()

    def model_names(self) -> set[str]:
        """Returns the model names that clients may ask for."""
        if self._is_gateway:
            return set(self.routes.models)
        return {name for backend in self.backends.values() for name in backend.route.names}

    async def run_upkeep(self) -> None:
        """Runs forever: reloads the files and keys, and reroutes or times out queued requests."""
        last = time.monotonic()
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            now, missing = time.monotonic(), self.keys.missing
            self._follow_files()
            self.keys.refresh(_IDLE_KEY_SECONDS)
            if self._busy or missing != self.keys.missing:
                self._announce()
            for backend in list(self._busy):
                backend.sweep(now - last, functools.partial(self.should_reroute, backend))
                if not backend.waiting and not backend.was_diverted(now):
                    self._busy.discard(backend)
            last = now

    def close(self) -> None:
        self._discovery.follow(())
        for backend in self.backends.values():
            backend.remove()

    def demand(self) -> Demand:
        now = time.monotonic()
        counts = {
            backend.route.deployment: count
            for backend in self._busy
            if not (self._is_gateway and backend.service) and not backend.is_removed
            if (count := backend.demand(now))
        }
        ports: dict[str, tuple[int, ...]] = {}
        for port, backend in self._ports:
            ports[backend.route.deployment] = (*ports.get(backend.route.deployment, ()), port)
        return Demand(
            by_deployment=dict(sorted(counts.items())),
            routes=self._routes_file.digest,
            missing_keys=self.keys.missing,
            ports=ports,
            blocked_ports=tuple(sorted(self._blocked_ports)),
        )

    async def next_change(self) -> None:
        """Returns when the demand or the routes may have changed."""
        await self._changed.wait()

    def backends_of(self, name: str) -> list[ProxyBackend]:
        """Returns the backends that a gateway's request for this model may go to."""
        model = self.routes.models.get(name)
        return [self.backends[share.deployment] for share in self._shares(model)] if model else []

    def is_alias(self, name: str) -> bool:
        return (model := self.routes.models.get(name)) is not None and model.alias

    def choose(self, name: str) -> ProxyBackend | None:
        """Returns the backend for a gateway's request, or None if its model is unknown."""
        if (model := self.routes.models.get(name)) is None:
            return None
        if not (shares := self._shares(model)):
            raise refusal.no_backend(model.unavailable)
        if len(shares) == 1:
            return self.backends[shares[0].deployment]
        tiers = self._tiers(name, model, shares)
        owner, chosen = draw(shares, tiers)
        if owner != chosen:
            self.backends[owner].note_diverted(time.monotonic())
        return self.backends[chosen]

    def should_reroute(self, backend: ProxyBackend, constraints: RequestConstraints) -> bool:
        """Whether a queued request should leave `backend`, and choose a backend again.

        It should if its backend, its pinned replica or its model has gone, or if another of the
        model's backends is in a better state.
        """
        pinned, name = constraints.pinned_to, constraints.model
        if backend.is_removed or (pinned and pinned not in backend.replicas):
            return True
        if (model := self.routes.models.get(name)) is None:
            # A request for a removed alias keeps its backend. Any other name is routed again.
            return self._is_gateway and not constraints.is_alias
        if model.alias != constraints.is_alias:
            return True
        shares = self._shares(model)
        best = shares if pinned else best_shares(shares, self._tiers(name, model, shares))
        return bool(best) and all(share.deployment != backend.route.deployment for share in best)

    def _shares(self, model: GatewayModel) -> list[Share]:
        return [s for s in model.shares if s.weight > 0 and s.deployment in self.backends]

    def _tiers(self, name: str, model: GatewayModel, shares: Iterable[Share]) -> dict[str, Tier]:
        now, backends = time.monotonic(), (self.backends[share.deployment] for share in shares)
        return {
            backend.route.deployment: backend.tier(
                None if model.alias else backend.required_name(name), now
            )
            for backend in backends
        }

    def _follow_files(self) -> None:
        if new_routes := self._routes_file.has_changed():
            self.routes = self._routes_file.content
            self.keys.follow(self.routes)
        if (
            self._notification_file.has_changed()
            or new_routes
            or self._has_hints != self._hints_are_fresh()
        ):
            self._apply()

    def _hints_are_fresh(self) -> bool:
        """Whether the notification's addresses of starting replicas are recent enough to use."""
        return time.time() < self._notification_file.content.at + HINT_SECONDS

    def _apply(self) -> None:
        """Brings the backends in step with the routes and the pod notification."""
        notification = self._notification_file.content
        draining = (backend.route for _, backend in self._ports)
        routes = {route.deployment: route for route in (*draining, *self.routes.routes)}
        self._has_hints = self._hints_are_fresh()
        for name in self.backends.keys() - routes.keys():
            self.backends.pop(name).remove()
        for name, route in routes.items():
            backend = self.backends[name] = self.backends.get(name) or ProxyBackend(
                route, self._context
            )
            backend.set_route(route)
            backend.is_suspended = name in notification.suspended
            backend.is_failing = name in notification.failing
            # A gateway must not go around the proxy that checks a model's key.
            trusted = self._has_hints and (backend.is_found_by_dns or not self._is_gateway)
            backend.hinted_addresses = (
                _addresses(notification.starting.get(name, ())) if trusted else ()
            )
        self._discovery.follow(self.backends.values())
        self._announce()

    def _note_demand(self, backend: ProxyBackend) -> None:
        self._busy.add(backend)
        self._announce()

    def _announce(self) -> None:
        """Wakes all that wait in `next_change`."""
        self._changed.set()
        self._changed.clear()


def _addresses(hints: Iterable[str]) -> list[str]:
    """Returns the IP addresses in the form that DNS gives them, or none if any is malformed."""
    try:
        return [str(ipaddress.ip_address(hint)) for hint in hints]
    except ValueError:
        return []
