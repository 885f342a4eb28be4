"""Reads from the API server what one watch may not have delivered yet.

Each kind has a watch of its own, and any of them can be a minute behind another. A Job that has
ended may therefore seem to have no result, and a pool that was applied with its deployment may seem
to be missing. Before a plan concludes such a thing, the objects are read once directly.
"""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial

from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.plan.diagnose import end_is_unexplained, without_end
from shardlift_operator.controller.plan.sidecars import pods_of
from shardlift_operator.controller.render.metadata import as_query
from shardlift_operator.controller.render.objects import MANAGED_BY_LABEL, ROLE_LABEL, Object
from shardlift_operator.controller.runtime.cache import Cache, Key, key_of

_POD_LABELS = (MANAGED_BY_LABEL, ROLE_LABEL, "batch.kubernetes.io/controller-uid")
_REMEMBERED = 32
"""How many finished reads are kept for one resource. A plan depends on far fewer."""
log = logging.getLogger(__name__)


class Rereads:
    """Collects the reads that a resource's plan needs, and makes each of them once."""

    def __init__(self, api: Kubernetes, cache: Cache) -> None:
        self._api, self._cache = api, cache
        self._wanted: defaultdict[Key, dict[Hashable, Callable[[], Awaitable[None]]]]
        self._wanted = defaultdict(dict)
        self._done: dict[Key, list[Hashable]] = {}

    def with_confirmed_ends(self, asker: Key, objects: Sequence[Object]) -> list[Object]:
        """Returns `objects`, but hides a Job's end until its pods have been read again."""

        def is_doubtful(item: Object) -> bool:
            if item["kind"] != "Job" or not end_is_unexplained(item, objects):
                return False
            return self._want(asker, item["metadata"]["uid"], partial(self._read_pods, item))

        return [without_end(item) if is_doubtful(item) else item for item in objects]

    def confirm(self, asker: Key, key: Key, generation: int) -> None:
        """Asks for a direct read of `key`, once for this generation of the asker's spec."""
        self._want(asker, (key, generation), partial(self._read_object, key))

    async def read(self, asker: Key) -> bool:
        """Makes the reads that the asker's last plan asked for. Returns whether to plan again."""
        succeeded = []
        for name, read in self._wanted.pop(asker, {}).items():
            try:
                await read()
                succeeded.append(name)
            except ApiError as error:
                log.warning("cannot read the objects of %s: %s", "/".join(asker), error)
        if succeeded:
            self._done[asker] = [*self._done.get(asker, ()), *succeeded][-_REMEMBERED:]
        return bool(succeeded)

    def forget(self, asker: Key) -> None:
        self._wanted.pop(asker, None)
        self._done.pop(asker, None)

    def _want(self, asker: Key, name: Hashable, read: Callable[[], Awaitable[None]]) -> bool:
        """Asks for a read unless it has been made. Returns whether it is still to be made."""
        if name in self._done.get(asker, ()):
            return False
        self._wanted[asker][name] = read
        return True

    async def _read_object(self, key: Key) -> None:
        if found := await self._api.get(*key):
            self._cache.put(found)

    async def _read_pods(self, job: Object) -> None:
        key, labels = key_of(job), job["spec"]["template"]["metadata"]["labels"]
        selector = as_query({name: labels[name] for name in _POD_LABELS if name in labels})
        pods = pods_of(job, await self._api.list("Pod", key.namespace, labelSelector=selector))
        for pod in pods:
            self._cache.put(pod)
        if not pods and await self._api.get(*key) is None:
            self._cache.remove(job)  # the pods were deleted with the Job, whose watch is behind
