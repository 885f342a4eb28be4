"""The connections between the pods of one replica, which let them start, drain and fail together.

Pod 0 is the leader. Each other pod is a follower, and keeps one TCP connection to the leader. Once
all pods have joined, the loss of any connection fails the whole group.
"""

import contextlib
import socket
import threading
import time
from collections.abc import Iterator
from typing import Literal

from pydantic import Field, ValidationError

from shardlift.container.endpoints import listen
from shardlift.contract.record import Record
from shardlift.contract.tasks import Group
from shardlift.errors import ShardliftError

_LINE_BYTES = 1 << 16
_RETRY_SECONDS = 0.25


class GroupMessage(Record):
    """A message between the leader and a follower, sent as one line of JSON."""

    kind: Literal[
        "Join", "Formed", "Fallback", "RayStarted", "Serving", "Stalled", "Working", "Drain", "Done"
    ]
    node: int = 0
    addresses: tuple[str, ...] = ()
    fallback: str | None = None
    ray_token: str | None = Field(default=None, repr=False)


class GroupMembership:
    """The group's state as this pod knows it. This base class serves for a replica of one pod."""

    def __init__(self, node: int = 0, address: str = "", fallback: str | None = None) -> None:
        self.node = node
        self.addresses: tuple[str, ...] = (address,)
        """Each pod's IP address, by node index."""
        self.formed = True
        self.fallback = fallback
        """Why the shards do not fit, if any pod has found that. All pods then use other weights."""
        self.ray_token: str | None = None
        """Ray's authentication token. A follower has it once the leader's Ray node is up."""
        self.serving = self.draining = self.done = False
        self.failure: ShardliftError | None = None
        self._links: dict[int, socket.socket] = {}
        self._closed = False
        self._received_kinds: set[str] = set()

    def take(self, kind: Literal["Stalled", "Working"]) -> bool:
        """Whether a message of this kind has arrived since the last call for that kind."""
        if received := kind in self._received_kinds:
            self._received_kinds.remove(kind)
        return received

    def announce(self, message: GroupMessage) -> None:
        """Sends a message from the leader to every follower, or from a follower to the leader."""
        for link in list(self._links.values()):
            with contextlib.suppress(OSError):
                link.sendall(message.model_dump_json().encode() + b"\n")

    def waiting_for(self) -> str:
        """Describes the pods that have not joined yet, for the replica's status."""
        return ""

    def close(self) -> None:
        self._closed = True
        for link in list(self._links.values()):
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def _handle(self, message: GroupMessage) -> None:
        self.fallback = self.fallback or message.fallback
        self.ray_token = self.ray_token or message.ray_token
        self._received_kinds.add(message.kind)
        self.serving |= message.kind == "Serving"
        self.draining |= message.kind == "Drain"
        self.done |= message.kind == "Done"

    def _record_lost_pod(self, node: int) -> None:
        self.failure = self.failure or ShardliftError(
            f"pod {node} of this replica stopped, so the others restart with it. "
            "That pod's own status has the cause.",
            "GroupMemberLost",
            transient=True,
        )


class GroupLeader(GroupMembership):
    """Pod 0's side of the group. It accepts the followers, and tells them when all have joined."""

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
                threading.Thread(target=self._run_connection, args=(link,), daemon=True).start()

    def _run_connection(self, link: socket.socket) -> None:
        with link:
            messages = _read_messages(link)
            join = next(messages, None)
            if not join or not self._admit(join, link):
                return
            for message in messages:
                if message.kind == "Fallback":
                    self.announce(message)
                self._handle(message)
            with self._lock:
                if self.formed and self._links.get(join.node) is link:
                    self._record_lost_pod(join.node)
                elif self._links.get(join.node) is link:
                    del self._links[join.node], self._joined[join.node]

    def _admit(self, join: GroupMessage, link: socket.socket) -> bool:
        if join.kind != "Join" or not 0 < join.node < self._nodes or len(join.addresses) != 1:
            return False
        with self._lock:
            if self.formed:  # a replacement pod joined before the old connection timed out
                self._record_lost_pod(join.node)
                return False
            self._handle(join)
            self._links[join.node], self._joined[join.node] = link, join.addresses[0]
            if len(self._joined) == self._nodes:
                self.addresses = tuple(self._joined[node] for node in range(self._nodes))
                self.announce(
                    GroupMessage(kind="Formed", addresses=self.addresses, fallback=self.fallback)
                )
                self.formed = True
        return True


class GroupFollower(GroupMembership):
    """A follower's side of the group. It keeps connecting to the leader until the group forms."""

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
        # The leader's DNS name may not resolve yet, or may still point to its previous pod.
        while not self.formed and not self._closed:
            with contextlib.suppress(OSError), socket.create_connection(self._leader, 3) as link:
                self._run_connection(link)
            self._links.clear()
            if self.formed:
                self._record_lost_pod(0)
            time.sleep(_RETRY_SECONDS)

    def _run_connection(self, link: socket.socket) -> None:
        self._links[0] = link
        if self._closed:
            return
        self.announce(
            GroupMessage(
                kind="Join", node=self.node, addresses=self.addresses, fallback=self.fallback
            )
        )
        for message in _read_messages(link):
            self._handle(message)
            if message.kind == "Formed":
                self.addresses, self.formed = message.addresses, True


def _read_messages(link: socket.socket) -> Iterator[GroupMessage]:
    """Yields a peer's messages until it disconnects, or its machine has been silent for 20 s."""
    with contextlib.suppress(OSError, ValidationError), link.makefile("rb") as lines:
        link.settimeout(None)
        # The peer's kernel answers keepalives, so a pod that is only short of CPU is never
        # considered dead.
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 3)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 20_000)
        while line := lines.readline(_LINE_BYTES):
            yield GroupMessage.model_validate_json(line)
