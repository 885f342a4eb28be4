"""The pods of one replica start, drain and fail as one.

Each member keeps one connection to the leader. Its end, for whatever cause, ends the group.
"""

import contextlib
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field, ValidationError

from shardlift.container.endpoints import listen
from shardlift.contract.record import Record
from shardlift.contract.tasks import Group
from shardlift.errors import ShardliftError

_LINE_BYTES = 1 << 16
_RETRY_SECONDS = 0.25


class Notice(Record):
    kind: Literal[
        "Join", "Formed", "Fallback", "RayStarted", "Adapters", "Serving", "Stalled", "Working",
        "Drain", "Done",
    ]  # fmt: skip
    node: int = 0
    addresses: tuple[str, ...] = ()
    fallback: str | None = None
    ray_token: str | None = Field(default=None, repr=False)
    adapters: tuple[str, ...] = ()


class Membership:
    """The group as this pod knows it. On its own, it is a replica of one pod."""

    def __init__(self, node: int = 0, address: str = "", fallback: str | None = None) -> None:
        self.node = node
        self.addresses: tuple[str, ...] = (address,)
        """Each pod's, by node index."""
        self.formed = True
        self.fallback = fallback
        self.ray_token: str | None = None
        """Known once the leader's Ray is up."""
        self.adapters: dict[int, tuple[str, ...]] = {}
        """By node, the keys of the adapters that a member has fetched, or that the leader uses."""
        self.serving = self.draining = self.done = False
        self.failure: ShardliftError | None = None
        self._links: dict[int, socket.socket] = {}
        self._closed = False
        self._heard: set[str] = set()

    def take(self, kind: Literal["Stalled", "Working"]) -> bool:
        """Whether such a notice has come since the last call."""
        if heard := kind in self._heard:
            self._heard.remove(kind)
        return heard

    def announce(self, notice: Notice) -> None:
        for link in list(self._links.values()):
            with contextlib.suppress(OSError):
                link.sendall(notice.model_dump_json().encode() + b"\n")

    def share_adapters(self, keys: Iterable[str]) -> None:
        if (own := tuple(sorted(keys))) != self.adapters.get(self.node, ()):
            self.adapters[self.node] = own
            self.announce(Notice(kind="Adapters", node=self.node, adapters=own))

    def all_have_adapter(self, key: str) -> bool:
        return all(key in self.adapters.get(node, ()) for node in range(1, len(self.addresses)))

    def waiting_for(self) -> str:
        return ""

    def close(self) -> None:
        self._closed = True
        for link in list(self._links.values()):
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def _hear(self, notice: Notice) -> None:
        self.fallback = self.fallback or notice.fallback
        self.ray_token = self.ray_token or notice.ray_token
        if notice.kind == "Adapters":
            self.adapters[notice.node] = notice.adapters
        self._heard.add(notice.kind)
        self.serving |= notice.kind == "Serving"
        self.draining |= notice.kind == "Drain"
        self.done |= notice.kind == "Done"

    def _lose(self, node: int) -> None:
        self.failure = self.failure or ShardliftError(
            f"pod {node} of this replica stopped, so the others restart with it. "
            "That pod's own status has the cause.",
            "GroupMemberLost",
            transient=True,
        )


class Leader(Membership):
    def __init__(self, group: Group, port: int, address: str, fallback: str | None) -> None:
        super().__init__(0, address, fallback)
        self.formed = False
        self._nodes = group.nodes
        self._joined = {0: address}
        self._lock = threading.Lock()
        self._listener = listen(port)
        threading.Thread(target=self._accept, daemon=True).start()

    def waiting_for(self) -> str:
        missing = [str(node) for node in range(self._nodes) if node not in self._joined]
        return f"pod {', '.join(missing)} of this replica"

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        super().close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                link, _ = self._listener.accept()
                threading.Thread(target=self._follow, args=(link,), daemon=True).start()

    def _follow(self, link: socket.socket) -> None:
        with link:
            notices = _notices(link)
            join = next(notices, None)
            if not join or not self._admit(join, link):
                return
            for notice in notices:
                if notice.kind == "Fallback":
                    self.announce(notice)
                self._hear(notice)
            with self._lock:
                if self.formed and self._links.get(join.node) is link:
                    self._lose(join.node)
                elif self._links.get(join.node) is link:
                    del self._links[join.node], self._joined[join.node]

    def _admit(self, join: Notice, link: socket.socket) -> bool:
        if join.kind != "Join" or not 0 < join.node < self._nodes or len(join.addresses) != 1:
            return False
        with self._lock:
            if self.formed:  # its replacement is here before its old connection has timed out
                self._lose(join.node)
                return False
            self._hear(join)
            self._links[join.node], self._joined[join.node] = link, join.addresses[0]
            if len(self._joined) == self._nodes:
                self.addresses = tuple(self._joined[node] for node in range(self._nodes))
                self.announce(
                    Notice(kind="Formed", addresses=self.addresses, fallback=self.fallback)
                )
                self.formed = True
        return True


class Member(Membership):
    def __init__(
        self, group: Group, port: int, node: int, address: str, fallback: str | None
    ) -> None:
        super().__init__(node, address, fallback)
        self.formed = False
        self._leader = (group.leader_host, port)
        threading.Thread(target=self._join, daemon=True).start()

    def waiting_for(self) -> str:
        return "the other pods of this replica" if self._links else f"its leader, {self._leader[0]}"

    def _join(self) -> None:
        # The leader's name may not resolve yet, or may still lead to its previous pod.
        while not self.formed and not self._closed:
            with contextlib.suppress(OSError), socket.create_connection(self._leader, 3) as link:
                self._follow(link)
            self._links.clear()
            if self.formed:
                self._lose(0)
            time.sleep(_RETRY_SECONDS)

    def _follow(self, link: socket.socket) -> None:
        self._links[0] = link
        if self._closed:
            return
        self.announce(
            Notice(kind="Join", node=self.node, addresses=self.addresses, fallback=self.fallback)
        )
        for notice in _notices(link):
            self._hear(notice)
            if notice.kind == "Formed":
                self.addresses, self.formed = notice.addresses, True


def _notices(link: socket.socket) -> Iterator[Notice]:
    """Until the peer closes, or its machine has been silent for 20 s."""
    with contextlib.suppress(OSError, ValidationError), link.makefile("rb") as lines:
        link.settimeout(None)
        # The kernel answers these, so a pod that is merely short of CPU is never taken for dead.
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 3)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 20_000)
        while line := lines.readline(_LINE_BYTES):
            yield Notice.model_validate_json(line)
