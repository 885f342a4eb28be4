"""The entry point of our vLLM plugin, and the model loader that it registers in each worker.

The model loader reads the weights from the feed, which is the stream that the pod's loader
container provides. It uses only vLLM's interfaces for plugins and model loaders, so it works with
vLLM 0.33 and later.
"""

import contextlib
import dataclasses
import os
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from vllm.distributed import get_pp_group, get_tp_group, get_world_group
from vllm.model_executor.model_loader import DefaultModelLoader, register_model_loader
from vllm.platforms import current_platform

from shardlift.container import event_socket
from shardlift.container.event_socket import send
from shardlift.container.workspace import COPY_NAME, DRAFT_NAME, SHARDS_NAME
from shardlift.contract import engine_channel
from shardlift.contract.engine_channel import EngineEvent
from shardlift.contract.model import Degree
from shardlift.plugin import worker_memory
from shardlift.plugin.fast_start import ray_order
from shardlift.plugin.fast_start.speed_up import attempt
from shardlift.plugin.watchdog import sampler
from shardlift.plugin.weights import adapters, copies, shards
from shardlift.transfer.memory import prefer_huge_pages


def register() -> None:
    """Registers the model loader, and installs our hooks. vLLM calls this in its processes."""
    adapters.refuse_unused_tensors()
    for name in (engine_channel.SHARDS_FORMAT, engine_channel.CHECKPOINT_FORMAT):
        register_model_loader(name)(FeedLoader)
    if ray_order.is_needed():
        attempt("Ray's nodes in the pods' order", ray_order.order_nodes)
    attempt("parking", worker_memory.install)
    try:
        sampler.install()
    except (ImportError, AttributeError) as error:
        print(f"shardlift: cannot tell a long step of this vLLM from a hang: {error}", flush=True)


class FeedLoader(DefaultModelLoader):  # type: ignore[misc]
    """A vLLM model loader that reads shards, or a checkpoint's copy, from the feed.

    Shards are written directly into the model's tensors. A copy goes through vLLM's own weight
    loading. A folder that the pod's loader does not stream is read from disk as usual.
    """

    def __init__(self, load_config: Any) -> None:
        super().__init__(dataclasses.replace(load_config, load_format="auto"))
        self._run = Path(os.environ[engine_channel.RUN_VARIABLE])
        self._skipped_layers = 0
        self._target_layers = 0

    def download_model(self, model_config: Any) -> None:
        if self._streamed(model_config) is None:
            super().download_model(model_config)

    def load_model(self, vllm_config: Any, *arguments: Any, **options: Any) -> torch.nn.Module:
        self._target_layers = vllm_config.model_config.get_total_num_hidden_layers()
        return super().load_model(vllm_config, *arguments, **options)

    def load_weights(self, model: torch.nn.Module, model_config: Any) -> None:
        name, drafts = self._streamed(model_config), model_config.runner_type == "draft"
        if name is None:
            super().load_weights(model, model_config)
            return
        with _loading_reported():
            if name == SHARDS_NAME:
                stages, ranks = get_pp_group(), get_tp_group()
                degree = Degree(tensor=ranks.world_size, pipeline=stages.world_size)
                place = (stages.rank_in_group, ranks.rank_in_group)
                shards.load(model, self._run, degree, place, mtp=drafts)
            elif name == COPY_NAME and drafts:
                self._load_own_draft(model, model_config)
            else:
                super().load_weights(model, model_config)

    def get_all_weights(
        self, model_config: Any, model: torch.nn.Module
    ) -> Iterator[tuple[str, torch.Tensor]]:
        name = self._streamed(model_config)
        if name is None:
            yield from super().get_all_weights(model_config, model)
            return
        self.counter_before_loading_weights = time.perf_counter()  # for the line in vLLM's log
        for parameter in model.parameters():
            if parameter.is_cpu:
                prefer_huge_pages(parameter.data_ptr(), parameter.nbytes)
        # A draft model in the target's checkpoint reads the copy a second time. Only the last
        # pipeline stage drafts, so the stream must not wait for its other readers.
        again = name == COPY_NAME and model_config.runner_type == "draft"
        alone = again and get_pp_group().world_size > 1
        yield from copies.read(self._run, name, alone=alone, skipped_layers=self._skipped_layers)
        for source in getattr(model, "secondary_weights", ()):
            for key, tensor in _read_secondary_checkpoint(self.load_config, source):
                yield source.prefix + key, tensor

    def _load_own_draft(self, model: torch.nn.Module, model_config: Any) -> None:
        """Loads a draft model that is part of the target model's checkpoint.

        Such a draft hardly ever reads the target's layers, so the first try does not fetch them.
        """
        self._skipped_layers = self._target_layers
        try:
            super().load_weights(model, model_config)
        except (NotImplementedError, RuntimeError):  # the draft did read a skipped tensor
            self._skipped_layers = 0
            super().load_weights(model, model_config)

    def _streamed(self, model_config: Any) -> str | None:
        """Returns the name of the model's folder if the pod's loader streams it, or else None."""
        folder = Path(model_config.model).resolve()  # in a pool's pod, the path is a symbolic link
        names = (SHARDS_NAME, COPY_NAME, DRAFT_NAME)
        ours = folder.parent == self._run.resolve() and folder.name in names
        return folder.name if ours else None


def _read_secondary_checkpoint(load_config: Any, source: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """Reads a second checkpoint that the model's config names. vLLM fetches it by itself."""
    config = SimpleNamespace(
        model=os.path.join(source.model_or_path, source.subfolder or "").rstrip("/"),
        revision=source.revision,
    )
    reader = SimpleNamespace(
        fall_back_to_pt_during_load=source.fall_back_to_pt,
        allow_patterns_overrides=source.allow_patterns_overrides,
    )
    yield from DefaultModelLoader(load_config).get_all_weights(config, reader)


@contextlib.contextmanager
def _loading_reported() -> Iterator[None]:
    """Tells the launcher when this worker starts loading, and when it finishes or fails."""
    place = get_world_group().rank // int(os.environ[engine_channel.WORKERS_VARIABLE])
    send(EngineEvent(kind="Loading", device=current_platform.device_type, place=place))
    with event_socket.failures_reported():
        yield
    send(EngineEvent(kind="Loaded"))
