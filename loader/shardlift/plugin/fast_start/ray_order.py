"""Makes vLLM give each pod of a Ray cluster the ranks that its loader is already streaming.

vLLM puts the driver's node first, and orders the others by their random ids. Without this patch, a
pod's loader has to start again once its workers have said which ranks they are.

Private vLLM names, tried on 0.33.0: `ray_executor_v2.get_bundles_sorted_by_node`.
"""

import json
import os
from typing import Any

from shardlift.contract.engine_channel import ADDRESSES_VARIABLE
from shardlift.plugin.fast_start.speed_up import require_parameters


def is_needed() -> bool:
    return len(_addresses()) > 1 and "RAY_ADDRESS" in os.environ


def order_nodes() -> None:
    from vllm.v1.executor import ray_executor_v2

    by_id, addresses = ray_executor_v2.get_bundles_sorted_by_node, _addresses()
    require_parameters(by_id, "placement_group")

    def by_index(placement_group: Any) -> list[tuple[int, str, str]]:
        return sorted(by_id(placement_group), key=lambda bundle: addresses.index(bundle[2]))

    ray_executor_v2.get_bundles_sorted_by_node = by_index


def _addresses() -> list[str]:
    return list(json.loads(os.environ.get(ADDRESSES_VARIABLE, "[]")))
