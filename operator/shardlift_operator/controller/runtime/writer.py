"""Sends the writes for one resource to the API server, and puts the results in the cache."""

import asyncio
import logging
import secrets
import uuid
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from shardlift.contract.reports import Problem
from shardlift.errors import ShardliftError
from shardlift_operator.api.base import API_VERSION, Resource, Status
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.plan.base import Event
from shardlift_operator.controller.plan.changes import IMMUTABLE_KINDS, Write, belongs_to
from shardlift_operator.controller.plan.diagnose import refusal_problem
from shardlift_operator.controller.plan.sidecars import STOP_PATCH
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.objects import (
    MANAGER,
    OWNER_ANNOTATION,
    Object,
    annotation,
    name_of,
    owner_key,
    to_timestamp,
)
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.controller.runtime.cache import Key, key_of
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.failures import WriteFailures

_PREREQUISITE_KINDS = ("ControllerRevision", "NetworkPolicy", "ConfigMap")
"""The kinds that must exist before pods do, and so are written first."""
_SECRET_SECONDS = 60
"""The longest time that an existing Secret takes to show in pods."""
log = logging.getLogger(__name__)


class NameConflictError(ShardliftError):
    """A child's name is taken by an object that does not belong to the resource."""

    def __init__(self, child: Object) -> None:
        super().__init__(
            f"{child['kind']} {name_of(child)} already exists and is not ours, so it is left "
            "alone. Delete it, or give this resource another name.",
            "NameConflict",
        )


class NotLeaderError(Exception):
    """This operator has lost the Lease, so another may already be writing."""


def _problem(verb: str, child: Object, error: ApiError | NameConflictError) -> Problem:
    if isinstance(error, NameConflictError):
        return Problem(reason=error.reason, message=str(error))
    if not error.transient:
        return refusal_problem(str(error))
    return Problem(
        reason="WriteFailed",
        message=f"cannot {verb} {child['kind']} {name_of(child)}: {str(error).rstrip('.')}. "
        "It is tried again; if this lasts, check the API server and its admission webhooks.",
    )


class Writer:
    """Makes the writes for one resource. A child's failed write is added to `failures`."""

    def __init__(self, context: ControllerContext, is_leader: Callable[[], bool]) -> None:
        self._context = context
        self._cache = context.cache
        self._is_leader = is_leader
        self._applied: dict[Key, str] = {}
        self._secrets_made_at: dict[str, float] = {}
        self.failures = WriteFailures()
        self.sent = 0
        """How many writes have been accepted."""

    def _leading_api(self) -> Kubernetes:
        """Returns the API client, or raises NotLeaderError if this operator may not write.

        Every request checks this, since the process may have been paused since the last one.
        """
        if not self._is_leader():
            raise NotLeaderError
        return self._context.api

    async def write(self, owner: Resource, writes: tuple[Write, ...]) -> list[Object]:
        """Creates or updates children, and returns those that were not written."""
        unwritten: list[Object] = []

        async def attempt(write: Write) -> None:
            if not await self._attempt("write", write.desired, partial(self._write, owner, write)):
                unwritten.append(write.desired)

        # The writes run concurrently, so that a webhook that hangs on one kind does not hold up the
        # others.
        await _together(attempt(w) for w in writes if w.desired["kind"] in _PREREQUISITE_KINDS)
        await _together(attempt(w) for w in writes if w.desired["kind"] not in _PREREQUISITE_KINDS)
        return unwritten

    async def annotate(self, pods: Iterable[tuple[Object, dict[str, str]]]) -> None:
        await _together(
            self._patch("annotate", pod, {"metadata": {"annotations": annotations}})
            for pod, annotations in pods
        )

    async def assign(self, pods: Iterable[tuple[Object, dict[str, str]]]) -> None:
        """Sets annotations on each pod in turn, provided that the pod has not changed meanwhile.

        It stops at the first failure, since a conflict means that the plan was made from a stale
        pod.
        """
        for pod, annotations in pods:
            writes, version = self.sent, pod["metadata"]["resourceVersion"]
            metadata = {"annotations": annotations, "resourceVersion": version}
            await self._patch("assign", pod, {"metadata": metadata})
            if self.sent == writes:
                return

    async def make_secrets(self, owner: Resource, references: Iterable[KeyRef]) -> None:
        """Creates each Secret with a random value, unless it exists.

        The Secrets have no owner, since the namespace's other gateways may go on using them.
        """

        async def send(secret: Object, entry: str) -> None:
            try:
                value = {entry: secrets.token_urlsafe(32)}
                await self._leading_api().create(secret | {"stringData": value})
            except ApiError as error:
                if error.status != 409:
                    raise
            self._secrets_made_at[name_of(secret)] = self._context.clock()

        for reference in references:
            made_at = self._secrets_made_at.get(reference.name)
            if made_at is None or self._context.clock() - made_at > _SECRET_SECONDS:
                metadata = {"name": reference.name, "namespace": owner.metadata.namespace}
                secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
                await self._attempt("create", secret, partial(send, secret, reference.key))

    async def stop(self, pods: Iterable[Object]) -> None:
        await _together(self._patch("stop", pod, STOP_PATCH) for pod in pods)

    async def delete(self, owner: Resource, children: Iterable[Object]) -> None:
        for child in children:
            await self._attempt("delete", child, partial(self._delete, owner, child))

    async def _attempt(self, verb: str, child: Object, send: Callable[[], Awaitable[None]]) -> bool:
        """Calls `send` unless it is backing off, and records a failure. Returns True on success."""
        if self.failures.must_wait(verb, child, self._context.clock()):
            return False
        try:
            await send()
        except (ApiError, NameConflictError) as error:
            log.warning("cannot %s %s: %s", verb, "/".join(key_of(child)), error)
            problem, now = _problem(verb, child, error), self._context.clock()
            self.failures.add(verb, child, problem, not error.transient, now)
            return False
        self.failures.clear(verb, child)
        return True

    async def _write(self, owner: Resource, write: Write) -> None:
        desired, key = write.desired, key_of(write.desired)
        if write.current is None and key.kind == "ControllerRevision":
            # Every edit waits for this write, and the name is almost certainly free, so it is not
            # checked first.
            try:
                self._record(await self._leading_api().create(desired))
                return
            except ApiError as error:
                if error.status != 409:
                    raise
        # The cache holds only objects with the operator's label, so someone else's object would
        # look like a free name.
        current = write.current or await self._context.api.get(*key)
        if current and not belongs_to(current, owner):
            ours = annotation(current, OWNER_ANNOTATION)
            if ours and (key.kind == "Job" or ours == owner_key(owner)):
                raise ApiError(409, f"it still belongs to {ours}")
            raise NameConflictError(current)
        version = current["metadata"]["resourceVersion"] if current else None
        if self._applied.get(key) == digest(desired, version):
            return  # the server normalizes what is sent, so a resend would change nothing
        log.info("%s: applying %s %s", owner_key(owner), key.kind, key.name)
        if current is None and key.kind in IMMUTABLE_KINDS:
            result = await self._leading_api().create(desired)  # of two that race, one gets a 409
        else:
            precondition = {"uid": current["metadata"]["uid"]} if current else {}
            result = await self._leading_api().apply(
                desired | {"metadata": desired["metadata"] | precondition}
            )
        self._applied[key] = digest(desired, result["metadata"]["resourceVersion"])
        self._record(result)

    async def _patch(self, verb: str, pod: Object, patch: Object) -> None:
        async def send() -> None:
            try:
                self._record(await self._leading_api().patch(pod, patch))
            except ApiError as error:
                if error.status not in (404, 409):  # the watch will deliver the change
                    raise

        await self._attempt(verb, pod, send)

    async def _delete(self, owner: Resource, child: Object) -> None:
        log.info("%s: deleting %s %s", owner_key(owner), child["kind"], name_of(child))
        await self._leading_api().delete(child)
        metrics.WRITES.labels(child["kind"]).inc()
        if child["kind"] != "Pod":  # a pod lingers while it drains
            self._cache.remove(child)
        self._applied.pop(key_of(child), None)

    def _record(self, result: Object) -> None:
        metrics.WRITES.labels(result["kind"]).inc()
        self._cache.put(result)
        self.sent += 1

    async def write_status(self, resource: Resource, status: Status) -> None:
        metadata = resource.metadata.model_dump(include={"name", "namespace", "uid"})
        body = {"apiVersion": API_VERSION, "kind": resource.kind, "metadata": metadata}
        body["status"] = status.to_json()
        self._record(await self._leading_api().apply(body, "/status"))

    async def post(self, resource: Resource, event: Event, now: float) -> None:
        """Logs a Kubernetes Event and creates it. An error from the API server is only logged."""
        metadata = resource.metadata
        log.info(
            "%s in %s: %s: %s", owner_key(resource), metadata.namespace, event.reason, event.message
        )
        involved = metadata.model_dump(include={"name", "namespace", "uid"})
        body = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": f"{metadata.name[:200].rstrip('.-')}.{uuid.uuid4().hex[:16]}",
                "namespace": metadata.namespace,
            },
            "involvedObject": involved | {"apiVersion": API_VERSION, "kind": resource.kind},
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message[:1024],
            "source": {"component": MANAGER},
            "firstTimestamp": to_timestamp(now),
            "lastTimestamp": to_timestamp(now),
            "count": 1,
        }
        metrics.WRITES.labels("Event").inc()
        try:
            await self._leading_api().create(body)
        except ApiError as error:
            log.warning("cannot post an Event: %s", error)


async def _together(requests: Iterable[Awaitable[object]]) -> None:
    """Runs the requests concurrently. Unlike `gather`, it lets all finish before it raises."""
    for result in await asyncio.gather(*requests, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
