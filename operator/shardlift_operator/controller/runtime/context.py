"""The interface of a reconciler, and the state that the reconcilers of all kinds share."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from shardlift_operator.api.base import Resource
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.plan.base import KnownProblems, Plan
from shardlift_operator.controller.plan.pending import awaits_volumes
from shardlift_operator.controller.render.objects import (
    SHARED_PROXY,
    Object,
    controller_uid,
    created_at,
    of_kind,
    true_condition,
)
from shardlift_operator.controller.runtime.cache import Cache, Key, key_of
from shardlift_operator.controller.runtime.lookups import Lookup
from shardlift_operator.controller.runtime.queue import Priority, WorkQueue
from shardlift_operator.controller.runtime.rereads import Rereads

Kind = TypeVar("Kind", bound=Resource)

OWN_KINDS = tuple(kind.__name__ for kind in KINDS)
_POD_CREATION_SECONDS = 3
_MOUNT_SECONDS = 5


def resource_key(resource: Resource) -> Key:
    return Key(resource.kind, resource.metadata.namespace, resource.metadata.name)


def _has_unobserved_edit(item: Object) -> bool:
    """Whether a resource's spec has been edited since its status was written."""
    if item["kind"] not in OWN_KINDS:
        return False
    observed = (item.get("status") or {}).get("observedGeneration")
    return isinstance(observed, int) and 0 < observed < item["metadata"]["generation"]


def _wakes_models(item: Object) -> bool:
    """Whether waking a model needs this resource: a gateway, a pool, or a deployment at zero."""
    if item["kind"] in ("ModelGateway", "EnginePool"):
        return True
    return (item.get("status") or {}).get("desiredReplicas") == 0


class Reconciler(Protocol[Kind]):
    """Plans the resources of one kind: gathers inputs from memory, and calls a pure planner.

    The controller does the writing.
    """

    @property
    def kind(self) -> type[Kind]: ...

    def plan(self, resource: Kind, children: list[Object], now: float) -> Plan: ...

    def adopt(self, key: Key, plan: Plan) -> None:
        """Called once the plan's children are written. The next plan starts from its status."""

    def forget(self, key: Key) -> None:
        """Drops what is kept for a resource, as when it has been deleted."""


class ControllerContext:
    """The settings, API client, cache and work queue that all reconcilers share."""

    def __init__(
        self, settings: Settings, api: Kubernetes, clock: Callable[[], float] = time.time
    ) -> None:
        self.clock = clock
        self.settings = settings
        self.api = api
        self.cache = Cache(self._enqueue)
        self.queue = WorkQueue()
        self.rereads = Rereads(api, self.cache)
        self.listeners: list[Callable[[Key], None]] = []
        """Callbacks for each resource that changes, or whose children do.

        The list is cleared when this operator stops being the leader.
        """
        self._queueing = False
        self._known_problems: dict[Key, KnownProblems] = {}
        self._refusals = Lookup(self._read_refusal, self.queue.add)

    def _enqueue(self, key: Key) -> None:
        if key.kind == "NetworkPolicy" and self._queueing:
            for deployment in self.cache.keys("ModelDeployment", key.namespace):
                self.queue.add(deployment, Priority.ROUTINE)
        if key.kind not in (*OWN_KINDS, SHARED_PROXY):
            return
        if self._queueing:
            # Pools and shared proxies have priority, since requests wait for their reconciliation.
            is_urgent = key.kind in ("EnginePool", SHARED_PROXY)
            self.queue.add(key, Priority.EDIT if is_urgent else Priority.ROUTINE)
        for listener in self.listeners:
            listener(key)

    def put(self, item: Object) -> None:
        """Caches an object from a watch or a list. An edited resource is queued with priority."""
        if self.cache.put(item) and self._queueing and _has_unobserved_edit(item):
            self.queue.add(key_of(item), Priority.EDIT)

    @contextlib.contextmanager
    def queueing(self) -> Iterator[None]:
        """Queues every resource, and then each one that changes, until the block ends.

        Only the leader enters this block. A standby only fills its cache.
        """
        self._queueing = True
        for key in self.cache.owners(SHARED_PROXY):
            self.queue.add(key, Priority.EDIT)
        for key in (key for kind in OWN_KINDS for key in self.cache.keys(kind)):
            item = self.cache.get(key)
            # No model can be woken until these resources have been reconciled once.
            urgent = item and (_has_unobserved_edit(item) or _wakes_models(item))
            self.queue.add(key, Priority.EDIT if urgent else Priority.ROUTINE)
        try:
            yield
        finally:
            self._queueing = False
            self.queue.clear()
            self.listeners.clear()

    def known_problems(self, key: Key) -> KnownProblems:
        """Returns the problems that the plan being made for `key` must work around."""
        return self._known_problems.get(key, KnownProblems())

    @contextlib.contextmanager
    def planning(self, key: Key, problems: KnownProblems) -> Iterator[None]:
        """Makes the known problems available to the reconciler while it plans `key`."""
        self._known_problems[key] = problems
        try:
            yield
        finally:
            del self._known_problems[key]

    def resource(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        item = self.cache.get(Key(kind.__name__, namespace, name))
        return kind.model_validate(item, extra="ignore") if item else None

    def network_policies(self, namespace: str) -> tuple[Object, ...]:
        return tuple(filter(None, map(self.cache.get, self.cache.keys("NetworkPolicy", namespace))))

    def refusals(self, asker: Key, objects: list[Object], now: float) -> dict[str, str]:
        """Returns the messages of Events that explain why pods among `objects` do not start.

        Only an Event says why a Job or StatefulSet has no pod, or why a pod's volumes are not
        mounted. The keys are UIDs, and a message about a Job's pod is under the Job's UID.
        """

        def event_message(uid: str, reason: str) -> str | None:
            return self._refusals.peek((asker.namespace, uid, reason), asker, max_age=10)

        pods = of_kind(objects, "Pod")
        with_pods = set(map(controller_uid, pods))
        found = {
            uid: event_message(uid, "FailedCreate")
            for item in objects
            if item["kind"] in ("Job", "StatefulSet")
            and (uid := item["metadata"]["uid"]) not in with_pods
            and now - created_at(item) > _POD_CREATION_SECONDS
            and not (true_condition(item, "Complete") or true_condition(item, "Failed"))
        }
        jobs = [job["metadata"]["uid"] for job in of_kind(objects, "Job")]
        for pod in pods:
            if awaits_volumes(pod) and now - created_at(pod) > _MOUNT_SECONDS:
                own, owner = pod["metadata"]["uid"], controller_uid(pod)
                found[owner if owner in jobs else own] = event_message(own, "FailedMount")
        return {uid: message for uid, message in found.items() if message}

    async def _read_refusal(self, question: tuple[str, str, str]) -> str | None:
        namespace, uid, reason = question
        selector = f"involvedObject.uid={uid},reason={reason}"
        try:
            events = await self.api.list("Event", namespace, fieldSelector=selector)
        except ApiError:
            return None
        return str(max(events, key=created_at)["message"]) if events else None
