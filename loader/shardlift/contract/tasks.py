"""The work that the operator hands to a pod, as JSON in one environment variable."""

from typing import Literal

from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.contract.record import Record

TASK_VARIABLE = "SHARDLIFT_TASK"
SOURCE_PREFIX = "SOURCE_"
"""Keys of the model's own Secret arrive under this prefix, apart from the store's."""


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
    """Read what is already there in full, and make it again if a checksum fails."""
    scratch_bytes: int | None = None
    """The most that tensors may take of the scratch volume."""


class Group(Record):
    """A replica that spans several pods. Pod 0 leads and answers requests."""

    nodes: int
    leader_host: str


class ServeTask(Record):
    """Given alike to a replica's loader and its engine."""

    served_name: str
    deployment: str | None = None
    """NAMESPACE/NAME, by which proxies know the replica."""
    artifact: str | None
    """None serves the original checkpoint."""
    artifact_is_source: bool = False
    """A ready-made artifact: it is read with the source's credentials and never written."""
    sliced: bool = True
    """False when the artifact has only the copy of the checkpoint."""
    copy_on_demand: bool = False
    """The operator has the copy made once a replica reports that the shards do not fit."""
    source: Source | None = None
    """The checkpoint to download, when there is no artifact or no copy is made on demand."""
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
    """If set, LoRA is on up to this rank, and the adapters follow the pod's assignment."""
    engine_args: tuple[str, ...] = ()
    """All of the user's vLLM arguments, the layout ones included."""
    expects_gpu: bool = False
    gpu_fraction: float = 1.0
    fast_start: bool = True
    buffer_bytes: int = 1 << 30
    node_cache_bytes: int | None = None
    """The size of the node cache, if there is one."""
    memory_bytes: int | None = None
    """The engine container's memory request. Reading ahead stays within it."""
    drain_seconds: int = 120
