"""Finds the replicas that are ready, with no access to the Kubernetes API.

DNS and the operator's pod notifications give the pods' addresses, ready or not. Each address is
then long-polled on its ready port. Host names and addresses that several deployments share, such as
those of a pool, are polled once for all of them.
"""

import asyncio
import contextlib
import functools
import socket
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple, Protocol

import aiohttp
from yarl import URL

from shardlift.contract.admission import WAIT_SECONDS, Presence
from shardlift.contract.layout import READY_PATH
from shardlift_operator.contract.proxy import Route

LOOKUP_SECONDS, _IDLE_LOOKUP_SECONDS = 2, 30
_POLL_SECONDS, _IDLE_POLL_SECONDS = 0.25, 2
_PRESENCE_BYTES = 256 << 10
_TIMEOUT = aiohttp.ClientTimeout(total=WAIT_SECONDS + 5, sock_connect=2)


class Follower(Protocol):
    """What discovery needs of a backend whose replicas it watches."""

    route: Route
    hinted_addresses: Collection[str]

    @property
    def full_name(self) -> str: ...
    def is_in_use(self) -> bool: ...
    def set_replicas(self, ready: Mapping[str, Presence], is_settled: bool) -> None: ...


async def look_up(host: str) -> frozenset[str] | None:
    """Returns a host name's addresses, one for each pod, or None if the DNS lookup failed."""
    try:
        found = await asyncio.to_thread(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        is_gone = getattr(error, "errno", None) in (socket.EAI_NONAME, socket.EAI_NODATA)
        return frozenset() if is_gone else None
    return frozenset(str(address[0]) for family, *_, address in found if family == found[0][0])


class _Poll:
    """A background poll that runs more often while one of its followers is in use."""

    def __init__(self) -> None:
        self.followers: list[Follower] = []
        self.was_asked = False
        self._poll_requested = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    def poll_soon(self) -> None:
        self._poll_requested.set()

    async def _run(self) -> None:
        raise NotImplementedError

    async def _pause(self, in_use: float, idle: float) -> None:
        self._poll_requested.clear()
        await asyncio.sleep(in_use)
        if not any(follower.is_in_use() for follower in self.followers):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._poll_requested.wait(), idle - in_use)


class _DnsPoll(_Poll):
    """Resolves one host name repeatedly."""

    def __init__(self, host: str, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.addresses: frozenset[str] = frozenset()
        self._host = host
        self._on_change = on_change

    async def _run(self) -> None:
        while True:
            found = await look_up(self._host)
            addresses = self.addresses if found is None else found
            if addresses != self.addresses or not self.was_asked:
                self.addresses, self.was_asked = addresses, True
                self._on_change()
            await self._pause(LOOKUP_SECONDS, _IDLE_LOOKUP_SECONDS)


class _Watch(_Poll):
    """Long-polls one pod's ready port, and notifies the followers that a change concerns."""

    def __init__(
        self, url: URL, session: aiohttp.ClientSession, notify: Callable[[Iterable[Follower]], None]
    ) -> None:
        super().__init__()
        self.presence: Presence | None = None
        """What the pod says that it serves. None unless the pod is ready."""
        self._url = url
        self._session = session
        self._notify = notify

    async def _run(self) -> None:
        tag = None
        while True:
            known, asked = tag, time.monotonic()
            presence, tag = await self._ask(known)
            if presence != self.presence or not self.was_asked:
                named = {each.deployment for each in (presence, self.presence) if each}
                is_first, self.presence, self.was_asked = not self.was_asked, presence, True
                self._notify(f for f in self.followers if is_first or f.full_name in named)
            if tag is None or (tag == known and time.monotonic() - asked < _POLL_SECONDS):
                await self._pause(_POLL_SECONDS, _IDLE_POLL_SECONDS)

    async def _ask(self, tag: str | None) -> tuple[Presence | None, str | None]:
        """Polls once. Returns what the pod serves if it is ready, and the answer's ETag."""
        headers = {"If-None-Match": tag} if tag else {}
        with contextlib.suppress(TimeoutError, aiohttp.ClientError, ValueError):
            async with self._session.get(
                self._url, headers=headers, allow_redirects=False, timeout=_TIMEOUT
            ) as answer:
                if answer.status == 304:
                    return self.presence, tag
                body = b""
                while len(body) < _PRESENCE_BYTES and (piece := await answer.content.readany()):
                    body += piece
                is_ready = answer.status == 200
                presence = Presence.model_validate_json(body) if is_ready else None
                return presence, answer.headers.get("ETag")
        return None, None


class _Survey(NamedTuple):
    """The ready pods among a set of addresses."""

    ready: dict[str, dict[str, Presence]]
    """The pods by the deployment that they name, and then by address."""
    is_settled: bool
    """Whether every address has been polled at least once."""


class Discovery:
    """Runs the DNS lookups and readiness polls, and gives each backend its ready replicas."""

    def __init__(self, session: aiohttp.ClientSession, ready_port: int) -> None:
        self._session = session
        self._ready_port = ready_port
        self._followers: list[Follower] = []
        self._lookups: dict[str, _DnsPoll] = {}
        self._watches: dict[str, _Watch] = {}
        self._outdated: dict[Follower, None] = {}
        self._pending_sync: asyncio.Handle | None = None

    def follow(self, followers: Iterable[Follower]) -> None:
        """Replaces the backends to watch. Call it again when their routes or hints change."""
        self._followers, self._outdated = list(followers), {}
        wanted = _by_target(self._followers, _hosts)
        for host in self._lookups.keys() - wanted.keys():
            self._lookups.pop(host).task.cancel()
        for host, interested in wanted.items():
            if host not in self._lookups:
                self._lookups[host] = _DnsPoll(host, self._sync_watches_soon)
            self._lookups[host].followers = interested
        self._sync_watches()

    def poll_soon(self, follower: Follower) -> None:
        """Ends the idle pause of the follower's lookups and polls, since it is in use again."""
        for host in _hosts(follower):
            if lookup := self._lookups.get(host):
                lookup.poll_soon()
        for address in self._addresses(follower):
            if watch := self._watches.get(address):
                watch.poll_soon()

    def _sync_watches_soon(self) -> None:
        """Batches updates, since hundreds of answers come at once when a gateway starts."""
        self._pending_sync = self._pending_sync or asyncio.get_running_loop().call_soon(
            self._sync_watches
        )

    def _sync_watches(self) -> None:
        """Starts and stops the readiness polls to match the known addresses."""
        self._pending_sync = None
        wanted = _by_target(self._followers, self._addresses)
        for address in self._watches.keys() - wanted.keys():
            self._watches.pop(address).task.cancel()
        for address, interested in wanted.items():
            if address not in self._watches:
                url = URL.build(scheme="http", host=address, port=self._ready_port, path=READY_PATH)
                self._watches[address] = _Watch(url, self._session, self._notify_soon)
            self._watches[address].followers = interested
        self._outdated.update(dict.fromkeys(self._followers))
        self._notify()

    def _notify_soon(self, followers: Iterable[Follower]) -> None:
        if not self._outdated:
            asyncio.get_running_loop().call_soon(self._notify)
        self._outdated.update(dict.fromkeys(followers))

    def _notify(self) -> None:
        """Gives each outdated follower its ready replicas.

        Thousands of followers can share a pool, so each host name is surveyed only once.
        """
        followers, self._outdated = self._outdated, {}
        survey = functools.cache(self._survey)
        for follower in followers:
            surveys = [survey(host) for host in _hosts(follower)]
            surveys.append(self._survey_of(follower.hinted_addresses, is_settled=True))
            ready: dict[str, Presence] = {}
            for found in surveys:
                ready |= found.ready.get(follower.full_name, {})
            follower.set_replicas(ready, all(found.is_settled for found in surveys))

    def _survey(self, host: str) -> _Survey:
        lookup = self._lookups.get(host)
        return self._survey_of(lookup.addresses, lookup.was_asked) if lookup else _Survey({}, False)

    def _survey_of(self, addresses: Iterable[str], is_settled: bool) -> _Survey:
        ready: dict[str, dict[str, Presence]] = {}
        for address in addresses:
            watch = self._watches.get(address)
            is_settled &= watch is not None and watch.was_asked
            if watch and watch.presence:
                ready.setdefault(watch.presence.deployment, {})[address] = watch.presence
        return _Survey(ready, is_settled)

    def _addresses(self, follower: Follower) -> set[str]:
        lookups = (self._lookups[host] for host in _hosts(follower) if host in self._lookups)
        resolved = {address for lookup in lookups for address in lookup.addresses}
        return resolved.union(follower.hinted_addresses)


def _hosts(follower: Follower) -> set[str]:
    return {*follower.route.hosts, *follower.route.pool_hosts}


def _by_target(
    followers: Iterable[Follower], targets: Callable[[Follower], set[str]]
) -> dict[str, list[Follower]]:
    """Groups the followers by each host name or address that `targets` gives for them."""
    wanted: dict[str, list[Follower]] = {}
    for follower in followers:
        for target in targets(follower):
            wanted.setdefault(target, []).append(follower)
    return wanted
