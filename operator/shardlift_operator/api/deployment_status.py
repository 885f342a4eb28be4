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
    """A digest of the fields that were resolved. The source is inspected again when it changes."""
    source: str
    """The source that was inspected."""
    facts: ModelFacts
    """What its config and headers say."""
    adapters: dict[str, PinnedAdapter] = Field(default_factory=dict)
    """The content to which each adapter is pinned."""
    draft: PinnedDraft | None = None
    """The content to which the draft model is pinned."""
    identity_version: int | None = None
    """2 if the identities tell apart sources whose files have equal sizes and times."""


class Repair(Schema):
    attempts: int
    """How often the folder has been verified since replicas last loaded it."""
    finished_at: Timestamp | None = None
    """When the last attempt succeeded. Unset while it is under way."""


class FolderStatus(Schema):
    uri: str
    """The folder that holds, or will hold, the weights."""
    state: Literal["Pending", "Slicing", "Copying", "Repairing", "Ready", "Failed", "Unsliceable"]
    """With Unsliceable, a verified copy of the checkpoint is served."""
    message: str | None = None
    """Why its Job failed."""
    repair: Repair | None = None
    """Set once a replica has found a checksum that does not match."""
    scratch_bytes: int | None = None
    """The disk that its Job asks for, once a Job has found that it needs more."""


class DegreeStatus(FolderStatus):
    tensor: int
    """The tensor-parallel degree."""
    pipeline: int
    """The number of pipeline stages."""


class ScalingDecision(Schema):
    time: Timestamp
    """When it was taken."""
    from_replicas: int
    """The count before."""
    to_replicas: int
    """The count after."""
    reason: str
    """Why, in a word."""
    message: str
    """The numbers behind it."""


class ScheduleStatus(Schema):
    min_replicas: int
    """What the windows that are open, or about to, ask for. 0 if there is none."""
    lead_seconds: int
    """How long before a window opens its replicas are started."""
    next_window_time: Timestamp
    """When the next window opens."""


class Start(Schema):
    pod: str
    """The pod that was measured."""
    time: Timestamp
    """When it became ready."""
    kind: StartKind = "Cold"
    """In a new pod, as a fork in a pool's pod, or by waking an engine that was parked there."""
    total_seconds: float
    """From the pod's creation, or its assignment in a pool, until it was ready."""
    phases: dict[str, float]
    """Seconds by phase. The transfer overlaps the other phases."""
    compile_cache: CompileCache | None = None
    """Whether vLLM loaded its compiled model, or compiled. Absent if it did neither."""
    speed_ups_left_out: list[str] | None = None
    """The speed-ups that did not apply to this engine, each with the cause."""
    workers: WorkerStart | None = None
    """How vLLM's workers were started. Forked ones need not import vLLM again."""
    why_spawned: str | None = None
    """Why they could not be forked."""
    why_not_woken: str | None = None
    """Why the model was started afresh in a pool, although it had a parked engine."""
    bytes_from_cache: int | None = None
    """With `loader.cache`, what the pod read from the node cache."""
    bytes_from_store: int | None = None
    """With `loader.cache`, what it read from the store."""


class Transfer(Schema):
    bytes_done: int
    """Verified so far."""
    bytes_total: int
    """To be streamed in all."""


class Hang(Schema):
    pod: str
    """The pod that stopped answering."""
    time: Timestamp
    """When that was noticed."""
    reason: str
    """EngineHung if vLLM was ended for it, or PodUnresponsive if the pod only turned unready."""
    message: str
    """What was seen, and what to do."""


class GateStatus(Schema):
    inputs: str
    """A digest of the revision and the gate's settings."""
    passed: bool
    """Whether the candidate met the thresholds."""
    message: str
    """The scores against the thresholds."""
    scores: list[Score] = Field(default_factory=list)
    """What the candidate scored."""


class DeploymentStatus(Status):
    url: str | None = None
    """The base URL for OpenAI clients inside the cluster."""
    model: ResolvedModel | None = None
    """The model as inspection resolved it."""
    artifacts: list[DegreeStatus] = Field(default_factory=list)
    """Each degree's shards."""
    copies: list[FolderStatus] | None = None
    """The verified copies that replicas need: of the checkpoint, and of the draft model."""
    revision: str | None = None
    """The revision of the pods that are being rolled out or serve."""
    ready_revision: str | None = None
    """The last good revision: the latest of which a replica has answered."""
    max_length: int | None = None
    """The longest context in tokens, as a replica of `readyRevision` has reported it."""
    restart: str | None = None
    """The last value of the annotation `shardlift.dev/restart` that the operator has taken up."""
    selector: str | None = None
    """Selects one pod of each replica, for the scale subresource."""
    schedule: ScheduleStatus | None = None
    """Where `scaling.schedules` stand."""
    desired_replicas: int | None = None
    """How many replicas should run."""
    replicas: int = 0
    """How many exist, starting or ready."""
    ready_replicas: int = 0
    """How many answer requests."""
    updated_replicas: int = 0
    """How many answer requests and are of `revision`."""
    unanswered_since: Timestamp | None = None
    """Since when a replica has been wanted and none has answered."""
    transfer: Transfer | None = None
    """How far the replicas that are starting have got with their weights."""
    last_scaling: ScalingDecision | None = None
    """The last change of the replica count."""
    last_start: Start | None = None
    """How long the last replica took to start."""
    last_hang: Hang | None = None
    """The last replica that hung."""
    gate: GateStatus | None = None
    """The last verdict of `rollout.gate`."""
