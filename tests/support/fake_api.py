"""An in-memory API server that replaces the `Kubernetes` client, and fails on demand.

tests/cluster/test_api_server.py checks that it behaves like the real API server.
"""

import asyncio
import copy
import itertools
import time
from typing import NamedTuple

from shardlift_operator.controller.clients.decoding import decode, encode
from shardlift_operator.controller.clients.kubernetes import ApiError
from shardlift_operator.controller.render.objects import controller_uid, to_timestamp
from shardlift_operator.controller.runtime.cache import Key, key_of
from tests.support.manifests import merged


class Request(NamedTuple):
    """One write to the fake API server."""

    verb: str
    """create, apply, status, patch or delete."""
    body: dict

    @property
    def kind(self):
        return self.body["kind"]


class Fault(NamedTuple):
    """An error response to a write, which is sent after `seconds`."""

    status: int
    message: str = "injected"
    applied: bool = False
    """Whether the write takes effect, and only its answer is lost."""
    seconds: float = 0


def _selected(item, selector):
    labels = item["metadata"].get("labels", {})
    terms = [term.partition("=") for term in selector.split(",") if term]
    return all(
        name[1:] not in labels if name.startswith("!") else labels.get(name) == value
        for name, _, value in terms
    )


class FakeApi:
    def __init__(self, clock=time.time):
        self.objects = {}
        """The stored objects, by Key. A test may change them in place, and call `publish`."""
        self.requests = []
        """The writes that took effect."""
        self.events = []
        self.fault = lambda request: None
        """Returns the Fault that a write meets, if any."""
        self.watchers = []
        """Callbacks for each change. They get "MODIFIED" or "DELETED", and the object."""
        self._clock = clock
        self._published = {}
        self._version = 0
        self._uids = itertools.count()

    def all(self, kind):
        return [item for key, item in self.objects.items() if key.kind == kind]

    def add(self, item):
        """Store an object as someone other than the operator. Returns the stored one."""
        born = {
            "uid": f"uid-{next(self._uids)}",
            "creationTimestamp": to_timestamp(self._clock()),
            "generation": 1,
        }
        stored = self.objects[key_of(item)] = copy.deepcopy(item)
        stored["metadata"] = born | stored["metadata"]
        return stored

    def remove(self, item):
        """Deletes an object and all that it owns, as the garbage collector would."""
        self.objects.pop(key_of(item), None)
        uid = item["metadata"]["uid"]
        for owned in [other for other in self.objects.values() if controller_uid(other) == uid]:
            self.remove(owned)

    def publish(self):
        """Give each changed object a new version, and tell the watchers."""
        for key, old in list(self._published.items()):
            if self.objects.get(key, {}).get("metadata", {}).get("uid") != old["metadata"]["uid"]:
                self._announce("DELETED", self._published.pop(key))
        for key, item in self.objects.items():
            old = self._published.get(key)
            if item != old:
                if old and old.get("spec") != item.get("spec"):
                    item["metadata"]["generation"] = old["metadata"]["generation"] + 1
                self._published[key] = self._announce("MODIFIED", item)

    def _announce(self, change, item):
        self._version += 1
        item["metadata"]["resourceVersion"] = str(self._version)
        snapshot = _copy(item)
        for watcher in self.watchers:
            watcher(change, snapshot)
        return snapshot

    async def get(self, kind, namespace, name):
        self.publish()
        return _copy(self.objects.get(Key(kind, namespace, name)))

    async def pages(self, kind, namespace, **selectors):
        self.publish()
        found = [
            item
            for item in self.all(kind)
            if namespace in (None, item["metadata"]["namespace"])
            and _selected(item, selectors.get("labelSelector", ""))
        ]
        yield _copy(found), self._version

    async def list(self, kind, namespace, **selectors):
        return [item async for page, _ in self.pages(kind, namespace, **selectors) for item in page]

    async def create(self, item):
        def write(body, current):
            if body["kind"] == "Event":
                self.events.append(body)
                return body
            if current:
                raise ApiError(409, "already exists")
            return self.add(body)

        return await self._write("create", item, write)

    async def apply(self, item, subresource=""):
        def write(body, current):
            uid = body["metadata"].get("uid")
            if current is None and (uid or subresource):
                raise ApiError(404 if subresource else 409, "not found")
            if current is None:
                return self.add(body)
            if uid not in (None, current["metadata"]["uid"]):
                raise ApiError(409 if subresource else 422, "the UID differs")
            if subresource:
                current["status"] = body["status"]
            else:
                current.update(body, metadata=current["metadata"] | body["metadata"])
            return current

        return await self._write("status" if subresource else "apply", item, write)

    async def patch(self, item, patch):
        def write(_, current):
            if current is None:
                raise ApiError(404, "not found")
            version = current["metadata"]["resourceVersion"]
            if patch.get("metadata", {}).get("resourceVersion", version) != version:
                raise ApiError(409, "the object has been modified")
            current.update(merged(current, _copy(patch)))
            return current

        return await self._write("patch", item, write)

    async def delete(self, item):
        def write(body, current):
            if current and current["metadata"]["uid"] == body["metadata"]["uid"]:
                self.remove(current)

        await self._write("delete", item, write)

    async def _write(self, verb, item, write):
        request = Request(verb, _copy(item))
        fault = self.fault(request)
        await asyncio.sleep(fault.seconds if fault else 0)
        if fault is None or fault.applied:
            self.publish()
            result = write(_copy(item), self.objects.get(key_of(item)))
            self.requests.append(request)
            self.publish()
        if fault:
            raise ApiError(fault.status, fault.message)
        return _copy(result)


def _copy(value):
    return decode(encode(value))
