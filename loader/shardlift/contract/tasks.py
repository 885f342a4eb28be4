"""The work that the operator hands to a pod, as JSON in one environment variable."""

from typing import Literal

from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.contract.record import Record

TASK_VARIABLE = "SHARDLIFT_TASK"
SOURCE_PREFIX = "SOURCE_"
"""The prefix that keeps the variables of the model's own Secret apart from the store's."""


class Adapter(Record):
    name: str
    source: Source


class InspectTask(Record):
    source: Source
    settings: ModelSettings = ModelSettings()
    adapters: tuple[Adapter, ...] = ()
    draft: Source | None = None
    engine_args: tuple[str, ...] = ()
    """All of the user's vLLM arguments: some, such as --tokenizer, change what a source needs."""


class PreprocessTask(Record):
    source: Source
    artifact: str
    degree: Degree = Degree()
    settings: ModelSettings = ModelSettings()
    sliced: bool = True
    """False makes the verified copy of the checkpoint instead of a degree."""
    verify: bool = False
    """Whether to read existing output in full, and make it again if a checksum fails."""
    compress: bool = True
    scratch_bytes: int | None = None
    """The most bytes of the scratch volume that tensors may use."""


class Group(Record):
    """A replica that spans several pods. Pod 0 leads and answers requests."""

    nodes: int
    leader_host: str


class ServeTask(Record):
    """The task of a replica. The loader and the engine container both get it."""

    served_name: str
    deployment: str | None = None
    """The deployment as NAMESPACE/NAME, by which proxies know the replica."""
    artifact: str | None
    """The artifact to load. If None, the original checkpoint is served."""
    artifact_is_source: bool = False
    """Whether the artifact is ready-made: read with the source's credentials, and never written."""
    sliced: bool = True
    """False when the artifact has only the copy of the checkpoint."""
    copy_on_demand: bool = False
    """Whether the operator has the copy made once a replica reports that the shards do not fit."""
    source: Source | None = None
    """The checkpoint to download, when there is no artifact."""
    draft: str | None = None
    """The artifact that holds the copy of a draft model."""
    caches: str | None = None
    """Where start-up caches are looked for and published."""
    degree: Degree = Degree()
    context_degree: int = 1
    executor: Literal["Native", "Ray"] = "Native"
    group: Group | None = None
    settings: ModelSettings = ModelSettings()
    max_length: int | None = None
    adapters: tuple[Adapter, ...] = ()
    lora_rank: int | None = None
    """If set, LoRA is on up to this rank, and the adapters follow the pod's assignment.

    It is never set together with `group`.
    """
    engine_args: tuple[str, ...] = ()
    """All of the user's vLLM arguments, including those that change tensors."""
    expects_gpu: bool = False
    """Whether the pod asks for GPUs. It is part of the key of the stored start-up caches."""
    gpu_fraction: float = 1.0
    fast_start: bool = True
    buffer_bytes: int = 1 << 30
    node_cache_bytes: int | None = None
    """The size of the node cache, if there is one."""
    memory_bytes: int | None = None
    """The engine container's memory request. Reading weights ahead stays within it."""
    drain_seconds: int = 120
