"""The status of a ModelDeployment."""

from typing import Literal

from pydantic import Field

from shardlift.contract.model import ModelFacts
from shardlift.contract.reports import (
    CompileCache,
    PinnedAdapter,
    PinnedDraft,
    StartKind,
    WorkerStart,
)
from shardlift_operator.api.base import Schema, Status, Timestamp
from shardlift_operator.api.evaluation import Score


class ResolvedModel(Schema):
    inputs: str
    """A digest of the spec fields that were inspected. When it changes, the source is inspected
    again.
    """
    source: str
    """The source that was inspected."""
    facts: ModelFacts
    """The model's properties, as read from its config and the headers of its weight files."""
    adapters: dict[str, PinnedAdapter] = Field(default_factory=dict)
    """The exact content to which each adapter is pinned, by the adapter's name."""
    draft: PinnedDraft | None = None
    """The exact content to which the draft model is pinned."""
    identity_version: int | None = None
    """The version of the scheme by which the identity digests were computed. Version 2
    distinguishes sources whose files have equal sizes and modification times. Unset means version
    1.
    """


class Repair(Schema):
    attempts: int
    """How many times a Job has verified the folder since replicas last loaded it successfully."""
    finished_at: Timestamp | None = None
    """When the last attempt succeeded. Unset while an attempt is running."""


class FolderStatus(Schema):
    uri: str
    """The folder in the store that holds, or will hold, the weights."""
    state: Literal["Pending", "Slicing", "Copying", "Repairing", "Ready", "Failed", "Unsliceable"]
    """The state of the folder. Unsliceable means that the model cannot be sliced, so a verified
    copy of the checkpoint is served instead.
    """
    message: str | None = None
    """Why the folder's preprocess Job failed."""
    repair: Repair | None = None
    """The attempts to repair the folder. Set once a replica has found a checksum mismatch in it."""
    scratch_bytes: int | None = None
    """The scratch disk space that the folder's Job requests. Set once a Job has found that it needs
    more.
    """


class DegreeStatus(FolderStatus):
    tensor: int
    """The tensor-parallel degree."""
    pipeline: int
    """The number of pipeline stages."""


class ScalingDecision(Schema):
    time: Timestamp
    """When the replica count was changed."""
    from_replicas: int
    """The replica count before the change."""
    to_replicas: int
    """The replica count after the change."""
    reason: str
    """The reason for the change, as one word."""
    message: str
    """The figures that led to the change."""


class ScheduleStatus(Schema):
    min_replicas: int
    """The highest `minReplicas` of the windows that are open or about to open. 0 if there is no
    such window.
    """
    lead_seconds: int
    """How many seconds before a window opens its replicas are started."""
    next_window_time: Timestamp
    """When the next window opens."""


class Start(Schema):
    pod: str
    """The pod whose start was measured."""
    time: Timestamp
    """When the replica became ready."""
    kind: StartKind = "Cold"
    """How the replica started: in a new pod (Cold), as a new engine in a pool's pod (Warm), or by
    waking an engine that was asleep in a pool's pod (Parked).
    """
    total_seconds: float
    """The time from the pod's creation, or from its assignment in a pool, until the replica was
    ready.
    """
    phases: dict[str, float]
    """The seconds spent in each phase of the start. The `transfer` phase overlaps the others."""
    compile_cache: CompileCache | None = None
    """Whether vLLM loaded its compiled model from the cache (Hit) or had to compile it. Unset if it
    did neither.
    """
    speed_ups_left_out: list[str] | None = None
    """The start-up speed-ups that were not applied to this engine, each with the cause."""
    workers: WorkerStart | None = None
    """How vLLM's worker processes were started. Forked workers need not import vLLM again."""
    why_spawned: str | None = None
    """Why the workers could not be forked."""
    why_not_woken: str | None = None
    """Why a pool's pod started a new engine, although it had a parked one for this model."""
    bytes_from_cache: int | None = None
    """The bytes that the pod read from the node cache. Set only with `loader.cache`."""
    bytes_from_store: int | None = None
    """The bytes that the pod read from the store. Set only with `loader.cache`."""


class Transfer(Schema):
    bytes_done: int
    """The bytes that have been streamed and verified so far."""
    bytes_total: int
    """The total bytes to stream."""


class Hang(Schema):
    pod: str
    """The pod that stopped answering."""
    time: Timestamp
    """When the hang was detected."""
    reason: str
    """EngineHung if vLLM was terminated because of the hang, or PodUnresponsive if the pod only
    became unready.
    """
    message: str
    """What was observed, and what to do about it."""


class GateStatus(Schema):
    inputs: str
    """A digest of the revision and the gate settings that were evaluated."""
    passed: bool
    """Whether the candidate replica met the thresholds."""
    message: str
    """How the scores compare with the thresholds."""
    scores: list[Score] = Field(default_factory=list)
    """The candidate replica's scores."""


class DeploymentStatus(Status):
    url: str | None = None
    """The base URL for OpenAI clients inside the cluster."""
    model: ResolvedModel | None = None
    """The model as the inspect Job found it, pinned to the source's exact content."""
    artifacts: list[DegreeStatus] = Field(default_factory=list)
    """The state of the shards for each parallelism degree."""
    copies: list[FolderStatus] | None = None
    """The state of the verified, unsliced copies that replicas need: of the checkpoint, and of the
    draft model.
    """
    revision: str | None = None
    """The revision that is serving or being rolled out. A revision is a digest of everything that
    goes into a replica's pod.
    """
    ready_revision: str | None = None
    """The last good revision: the newest one that has had a ready replica."""
    max_length: int | None = None
    """The maximum context length in tokens, as reported by a replica of `readyRevision`."""
    restart: str | None = None
    """The last value of the annotation `shardlift.dev/restart` that the operator has acted on."""
    selector: str | None = None
    """A label selector that matches one pod of each replica, for the scale subresource."""
    schedule: ScheduleStatus | None = None
    """The current state of `scaling.schedules`."""
    desired_replicas: int | None = None
    """The number of replicas that should run."""
    replicas: int = 0
    """The number of replicas that exist, whether starting or ready."""
    ready_replicas: int = 0
    """The number of replicas that are ready to answer requests."""
    updated_replicas: int = 0
    """The number of ready replicas that run `revision`."""
    unanswered_since: Timestamp | None = None
    """The time since which at least one replica has been desired and none has been ready."""
    transfer: Transfer | None = None
    """The progress of streaming weights to the replicas that are starting."""
    last_scaling: ScalingDecision | None = None
    """The last change of the replica count."""
    last_start: Start | None = None
    """The timings of the most recent replica start."""
    last_hang: Hang | None = None
    """The most recent hang of a replica."""
    gate: GateStatus | None = None
    """The result of the most recent `rollout.gate` evaluation."""
