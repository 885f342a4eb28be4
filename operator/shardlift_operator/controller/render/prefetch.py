"""The ConfigMap that lists the weights for a pool's pods to cache ahead of need."""

from collections.abc import Iterable, Iterator

from shardlift.contract.assignments import PREFETCH_DIR, PREFETCH_NAME, PrefetchFolder, PrefetchList
from shardlift.contract.tasks import ServeTask
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.render import pod
from shardlift_operator.controller.render.metadata import child
from shardlift_operator.controller.render.naming import child_name
from shardlift_operator.controller.render.objects import Object

_MOST_FOLDERS = 256
"""Enough to fill any node's disk, and few enough for a ConfigMap whatever their URIs."""


def prefetch_access(pool: EnginePool) -> pod.Wiring:
    """Returns the loader's mount of the list. A pool without a node cache has none."""
    if not pool.spec.loader.cache:
        return pod.Wiring()
    source = {"configMap": {"name": child_name(pool, "prefetch"), "optional": True}}
    return pod.volume("prefetch", PREFETCH_DIR, source, read_only=True)


def prefetch_config(pool: EnginePool, tasks: Iterable[ServeTask]) -> Object:
    """Returns the ConfigMap that lists the models' stored weights, sorted by deployment name."""
    in_order = sorted(tasks, key=lambda task: (task.deployment or "", task.artifact or ""))
    folders = dict.fromkeys(folder for task in in_order for folder in _folders_of(task))
    text = PrefetchList(folders=tuple(folders)[:_MOST_FOLDERS]).model_dump_json(exclude_none=True)
    name = child_name(pool, "prefetch")
    return child(pool, "v1/ConfigMap", name, "prefetch", {"data": {PREFETCH_NAME: text}})


def _folders_of(task: ServeTask) -> Iterator[PrefetchFolder]:
    if task.artifact:
        degree = task.degree if task.sliced else None
        yield PrefetchFolder(
            artifact=task.artifact, is_source=task.artifact_is_source, degree=degree
        )
    if task.draft:
        yield PrefetchFolder(artifact=task.draft)
