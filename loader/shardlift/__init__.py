"""Loads pre-sharded model weights quickly, and verifies them. `load` is the public API."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

__all__ = ["load"]


def load(
    artifact: str | os.PathLike[str],
    tp_degree: int = 1,
    tp_rank: int = 0,
    device: str | torch.device = "cpu",
    *,
    pp_degree: int = 1,
    pp_rank: int = 0,
) -> dict[str, torch.Tensor]:
    """Returns one rank's tensors from an artifact in a folder or a bucket. Every byte is verified.

    Raises `shardlift.errors.ShardliftError`, whose message names the cause and the fix.
    """
    # These imports wait for the call, because the engine's image imports this package and has
    # neither botocore nor xxhash.
    from shardlift.contract.model import Degree
    from shardlift.rank_tensors import load_shard

    degree = Degree(tensor=tp_degree, pipeline=pp_degree)
    return load_shard(os.fspath(artifact), degree, pp_rank, tp_rank, device)
