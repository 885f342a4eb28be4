"""Leader election: only the operator that holds a Lease may write.

The leader renews the Lease every two seconds. A standby takes it when it has been released, or when
the standby has seen it unchanged for a whole term (`TERM_SECONDS`). The leader stops writing well
before that, counting from when it sent its last successful renewal. Each operator uses only its own
clock, so their clocks need not agree. Every write to the Lease names the version that was read, so
of two writes that race, one fails.

An operator without a standby holds the Lease too, which shows that it is active. It does not wait
out the term of a predecessor that has stopped.
"""

import asyncio
import logging
import math
import socket
import uuid
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime

from shardlift_operator.api.settings import LeaseSettings
from shardlift_operator.controller.clients.kubernetes import ROUTES, ApiError, Kubernetes
from shardlift_operator.controller.render.objects import Object, name_of

LEASE_LABEL = "shardlift.dev/lease"
NAMESPACES_ANNOTATION = "shardlift.dev/namespaces"
"""The Lease's list of the namespaces that its holder watches, with commas. Empty means all."""
TERM_SECONDS = 15
WRITING_SECONDS = 10.0
"""How long the leader may write after a renewal. The rest of the term is for requests in flight."""
_RENEW_SECONDS = 2.0
_POLL_SECONDS = 0.5
_REQUEST_SECONDS = 4.0
_CATCH_UP_SECONDS = 90.0  # by then kopf has replaced any watch that went silent
log = logging.getLogger(__name__)


def _now() -> float:
    return asyncio.get_running_loop().time()


def _has_ended(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


class Election:
    """Acquires and renews the Lease, and says whether this operator holds it."""

    def __init__(
        self, api: Kubernetes, settings: LeaseSettings, namespaces: Sequence[str] = ()
    ) -> None:
        self._metadata = {
            "labels": {LEASE_LABEL: "true"},
            "annotations": {NAMESPACES_ANNOTATION: ",".join(namespaces)},
        }
        self._api = api
        self._settings = settings
        self.identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._writes_until = -math.inf
        self._seen_spec: Object | None = None
        self._seen_since = _now()
        self._last_answer_at = math.inf
        self._outage_ended_at = -math.inf

    def is_leader(self) -> bool:
        return _now() < self._writes_until

    async def acquire(self) -> bool:
        """Waits to become leader. Returns whether the API server was recently unreachable.

        If it was, the watches may be behind.
        """
        while not await self._try(self._claim):
            await asyncio.sleep(_POLL_SECONDS)
        return _now() - self._outage_ended_at < _CATCH_UP_SECONDS

    async def keep(self) -> None:
        """Keeps renewing the Lease, and returns when this operator must stop writing."""
        pause = _RENEW_SECONDS
        while self.is_leader():
            try:
                async with asyncio.timeout_at(self._writes_until):
                    await asyncio.sleep(pause)
                    pause = _RENEW_SECONDS if await self._try(self._claim) else _POLL_SECONDS
            except TimeoutError:
                break
        self._writes_until = -math.inf

    async def release(self) -> None:
        """Gives up the Lease, so that a standby takes over at once. No write may follow it."""
        self._writes_until = -math.inf
        if self._seen_spec is not None:
            await self._try(self._give_up)

    async def _try(self, request: Callable[[], Awaitable[bool]]) -> bool:
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                succeeded = await request()
        except ApiError as error:
            if error.status != 409:
                log.warning("cannot use the Lease %s: %s", self._settings.name, error)
            return False
        except TimeoutError:
            log.warning("cannot use the Lease %s: no answer in time", self._settings.name)
            return False
        if _now() - self._last_answer_at > WRITING_SECONDS:
            self._outage_ended_at = _now()
        self._last_answer_at = _now()
        return succeeded

    async def _has_stopped(self, holder: str) -> bool:
        """Whether the holder ran in this pod before its restart, or in a pod that is gone."""
        name = holder.rpartition("_")[0]
        if name == self.identity.rpartition("_")[0]:
            return True
        selector = f"metadata.name={name}"
        pods = await self._api.list("Pod", self._settings.namespace, fieldSelector=selector)
        return all(_has_ended(pod) for pod in pods if name_of(pod) == name)

    async def _read(self) -> Object | None:
        return await self._api.get("Lease", self._settings.namespace, self._settings.name)

    async def _claim(self) -> bool:
        """Takes or renews the Lease if it is ours, free or expired. Returns whether it did."""
        lease = await self._read()
        if lease and lease.get("spec", {}) != self._seen_spec:
            self._seen_spec, self._seen_since = lease.get("spec", {}), _now()
        # Deleting the Lease does not end the term of whoever held it.
        spec = self._seen_spec or {}
        holder, term = spec.get("holderIdentity"), spec.get("leaseDurationSeconds", TERM_SECONDS)
        if holder and holder != self.identity and _now() - self._seen_since < term:
            self._writes_until = -math.inf
            if not (self._settings.sole and await self._has_stopped(holder)):
                return False

        stamp, sent_at = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), _now()
        spec = spec | {"leaseDurationSeconds": TERM_SECONDS, "renewTime": stamp}
        if holder != self.identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec |= {"holderIdentity": self.identity, "acquireTime": stamp}
            spec |= {"leaseTransitions": transitions}
        await self._store(lease, spec)
        self._writes_until = sent_at + WRITING_SECONDS
        return True

    async def _give_up(self) -> bool:
        lease = await self._read()
        if lease and lease.get("spec", {}).get("holderIdentity") == self.identity:
            await self._store(lease, {"holderIdentity": ""})
        return True

    async def _store(self, lease: Object | None, spec: Object) -> None:
        if lease:
            precondition = {"resourceVersion": lease["metadata"]["resourceVersion"]}
            patch = {"metadata": precondition | self._metadata, "spec": spec}
            stored = await self._api.patch(lease, patch)
        else:
            metadata: Object = {"name": self._settings.name, "namespace": self._settings.namespace}
            metadata |= self._metadata
            identity = {"apiVersion": ROUTES["Lease"][0], "kind": "Lease", "metadata": metadata}
            stored = await self._api.create(identity | {"spec": spec})
        self._seen_spec, self._seen_since = stored["spec"], _now()
