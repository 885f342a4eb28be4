"""Works out which ranks run in which pod of a replica, and which weights they load."""

import os
from collections import Counter

from shardlift.contract.layout import NODE_INDEX_VARIABLE
from shardlift.contract.reports import Weights
from shardlift.contract.tasks import ServeTask


def node_index(task: ServeTask) -> int:
    return int(os.environ[NODE_INDEX_VARIABLE]) if task.group else 0


def workers_per_node(task: ServeTask) -> int:
    workers = task.degree.tensor * task.degree.pipeline * task.context_degree
    return workers // (task.group.nodes if task.group else 1)


def local_ranks(task: ServeTask, node: int) -> Counter[tuple[int, int]]:
    """Counts the pod's workers that load each shard, by the shard's (stage, rank).

    vLLM numbers workers by stage, then context rank, then tensor rank, and fills nodes in order.
    Workers that differ only in their context rank hold the same shard.
    """
    count, tensor = workers_per_node(task), task.degree.tensor
    workers = range(node * count, (node + 1) * count)
    return Counter((each // (tensor * task.context_degree), each % tensor) for each in workers)


def weights_to_serve(task: ServeTask, fallback: str | None) -> Weights:
    """Chooses between the shards, the store's copy and a download of the checkpoint.

    `fallback` is the reason why the shards do not fit, once that is known.
    """
    if task.artifact is None:
        return "Checkpoint"
    return "Shards" if task.sliced and fallback is None else "Copy"
