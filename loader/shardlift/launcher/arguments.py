"""Builds vLLM's command line from the serve task. No I/O."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shardlift.artifact.manifest import CopyManifest, Manifest
from shardlift.container.api_keys import ApiKeys
from shardlift.contract.arguments import (
    SPECULATIVE_CONFIG,
    SPECULATIVE_SHORTHANDS,
    EngineArguments,
    layout_arguments,
    read_arguments,
)
from shardlift.contract.engine_channel import CHECKPOINT_FORMAT, SHARDS_FORMAT
from shardlift.contract.model_tasks import task_arguments
from shardlift.contract.tasks import ServeTask
from shardlift.launcher.health import VllmEndpoint

MIDDLEWARE = "shardlift.plugin.middleware.app.Middleware"
CORE_PING = "shardlift.plugin.watchdog.core_ping.CorePing"
_NAME = "--served-model-name"
_WHOLE_GPU = 0.92  # vLLM's default --gpu-memory-utilization, which leaves some for the driver
_LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_DEFAULT_LORA_RANK = 16
_LORAS_IN_A_BATCH = 8
_LOOPBACK_FOR_WILDCARD = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
"""For each wildcard --host, the loopback address at which the launcher reaches vLLM."""


@dataclass(frozen=True)
class LocalAdapter:
    """A LoRA adapter that has been fetched into this pod, with its highest LoRA rank."""

    folder: Path
    rank: int


@dataclass(frozen=True)
class ServeInputs:
    """The inputs to vLLM's command line that the task does not hold.

    They are known only once the loader has fetched the files and the replica's pods have connected.
    """

    model: Path
    port: int
    manifest: Manifest | CopyManifest | None = None
    """None for a checkpoint that was downloaded from its source."""
    draft: Path | None = None
    adapters: Mapping[str, LocalAdapter] = field(default_factory=dict)
    late_adapters: int = 0
    """How many adapters are assigned at start. Used only if the task sets `lora_rank`, in which
    case adapters are loaded after vLLM has started.
    """
    node: int = 0
    leader_address: str | None = None
    pod_address: str = ""

    @property
    def host(self) -> str | None:
        """The --host that a pod with an IPv6 address needs: vLLM's default is IPv4 only."""
        return "::" if ":" in self.pod_address else None


def serve_arguments(task: ServeTask, start: ServeInputs) -> list[str]:
    """Returns the arguments that follow `vllm serve`.

    The last occurrence of an option wins, so the user's arguments override those before them. The
    options that follow the user's, from memory to middleware, cannot be overridden.
    """
    user = read_arguments(task.engine_args)
    return [
        str(start.model),
        *_options({"served-model-name": None if _NAME in user else task.served_name}),
        *_options({"host": None if "--host" in user else start.host}),
        *_options({"port": None if "--port" in user else start.port}),
        *_model_arguments(task, start.manifest),
        *_adapter_arguments(start.adapters),
        *_late_adapter_arguments(task.lora_rank, start.late_adapters, user),
        *_user_arguments(user, start.draft),
        *_memory_arguments(task.gpu_fraction, user.number("--gpu-memory-utilization")),
        *_parallel_arguments(task, start),
        # Each API process has its own list of adapters, and a request to load one reaches only one
        # process.
        *_options(
            {"api-server-count": 1 if task.lora_rank and _has_several_servers(user) else None}
        ),
        *_options({"load-format": _load_format(start)}),
        *_options({"middleware": MIDDLEWARE}),
        *_options({"middleware": CORE_PING}),
    ]


def endpoint(
    task: ServeTask, start: ServeInputs, api_keys: ApiKeys, secret: str = ""
) -> VllmEndpoint:
    """Returns the address and credentials of a vLLM that was started with `serve_arguments`."""
    user = read_arguments(task.engine_args)
    host = user.value("--host") or start.host or ""
    return VllmEndpoint(
        host=_LOOPBACK_FOR_WILDCARD.get(host, host),
        port=user.integer("--port") or start.port,
        model=(*user.values(_NAME), task.served_name)[0],
        task=(start.manifest or task).settings.task,
        tls="--ssl-certfile" in user,
        api_keys=api_keys,
        secret=secret,
    )


def allowed_rank(needed: int) -> int:
    """Rounds a LoRA rank up to a value that --max-lora-rank accepts, if there is one."""
    return next((rank for rank in _LORA_RANKS if rank >= needed), needed)


def _load_format(start: ServeInputs) -> str | None:
    if isinstance(start.manifest, Manifest):
        return SHARDS_FORMAT
    return CHECKPOINT_FORMAT if start.manifest or start.draft else None


def _user_arguments(user: EngineArguments, draft: Path | None) -> Sequence[str]:
    if draft is None:
        return user.words
    config = json.dumps(user.speculative_config() | {"model": str(draft)})
    return *user.without(SPECULATIVE_CONFIG, *SPECULATIVE_SHORTHANDS), SPECULATIVE_CONFIG, config


def _model_arguments(task: ServeTask, manifest: Manifest | CopyManifest | None) -> list[str]:
    made, dtype = (manifest or task).settings, task.settings.dtype
    if isinstance(manifest, Manifest):
        dtype = manifest.dtype
    elif dtype == "auto":
        dtype = made.dtype
    arguments = _options(
        {"dtype": None if dtype == "auto" else dtype, "max-model-len": task.max_length}
    )
    arguments += task_arguments(made.task)
    if task.settings.trust_remote_code:  # the user decides this, never the artifact's manifest
        arguments.append("--trust-remote-code")
    # Only layout arguments are taken from the manifest, so that an artifact cannot inject other
    # flags. Its speculative config is dropped, since shards with MTP layers can also serve without
    # using them.
    layout = read_arguments(layout_arguments(made.layout_args)).without(SPECULATIVE_CONFIG)
    given = layout_arguments(task.engine_args)
    return arguments + [each for each in layout if each not in given]


def _adapter_arguments(adapters: Mapping[str, LocalAdapter]) -> list[str]:
    if not adapters:
        return []
    needed = max(_DEFAULT_LORA_RANK, *(adapter.rank for adapter in adapters.values()))
    limits = {
        "max-lora-rank": allowed_rank(needed),
        "max-loras": min(len(adapters), _LORAS_IN_A_BATCH),
        "max-cpu-loras": len(adapters),
    }
    modules = [json.dumps({"name": name, "path": str(a.folder)}) for name, a in adapters.items()]
    return ["--lora-modules", *modules, "--enable-lora", *_options(limits)]


def _late_adapter_arguments(rank: int | None, count: int, user: EngineArguments) -> list[str]:
    """Enables LoRA, with limits, for an engine whose adapters are loaded while it runs."""
    if not rank:
        return []
    together = min(max(count, 2), _LORAS_IN_A_BATCH)
    limits = {
        "max-lora-rank": allowed_rank(rank),
        "max-loras": min(together, user.integer("--max-cpu-loras") or together),
        "max-cpu-loras": max(count, user.integer("--max-loras") or together),
    }
    return ["--enable-lora", *_options(limits)]


def _has_several_servers(user: EngineArguments) -> bool:
    counts = map(user.integer, ("--api-server-count", "--data-parallel-size"))
    return any(count and count > 1 for count in counts)


def _memory_arguments(fraction: float, asked: float | None) -> list[str]:
    """Limits vLLM to the replica's fraction of a GPU, unless the user's value is within it."""
    if fraction >= 1 or (asked is not None and asked <= fraction):
        return []
    return _options({"gpu-memory-utilization": f"{fraction * _WHOLE_GPU:.4f}"})


def _parallel_arguments(task: ServeTask, start: ServeInputs) -> list[str]:
    arguments = _options(
        {
            "tensor-parallel-size": task.degree.tensor,
            "pipeline-parallel-size": task.degree.pipeline if task.degree.pipeline > 1 else None,
            # Prefill context parallelism needs more GPUs, so it is set here. Decode context
            # parallelism reuses the GPUs of the tensor ranks.
            "prefill-context-parallel-size": (
                task.context_degree if task.context_degree > 1 else None
            ),
        }
    )
    if task.executor == "Ray":
        return arguments + _options({"distributed-executor-backend": "ray"})
    if task.group:
        arguments += _options(
            {
                "distributed-executor-backend": "mp",
                "nnodes": task.group.nodes,
                "node-rank": start.node,
                "master-addr": start.leader_address,
            }
        )
    return arguments + (["--headless"] if start.node else [])


def _options(values: Mapping[str, object]) -> list[str]:
    given = [(name, value) for name, value in values.items() if value is not None]
    return [word for name, value in given for word in (f"--{name}", str(value))]
