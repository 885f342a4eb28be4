"""The tasks that `shardlift selftest` gives to the pods that it starts, and their results."""

from shardlift.contract.layout import SCRATCH_DIR
from shardlift.contract.model import Source
from shardlift.contract.record import Record

SELFTEST_COMMAND = ("python", "-m", "shardlift.selftest")
CHECKPOINT_DIR = f"{SCRATCH_DIR}/model"
PROBE_BYTES = 256 << 20


class SelftestRequest(Record):
    """A server and a model to ask for a completion."""

    url: str
    """An OpenAI base URL."""
    model: str


class SelftestTask(Record):
    """The steps for one pod. The pod runs those that are set, in this order."""

    probe: str | None = None
    """A folder in the store, in which a file is written, listed, read and deleted."""
    fetch: Source | None = None
    """A checkpoint to download to CHECKPOINT_DIR."""
    ask: tuple[SelftestRequest, ...] = ()
    """Servers to ask for the same greedy completion, one after the other."""
    await_files: str | None = None
    """A folder in the store. The pod waits a while for a file to appear there."""
    remove: tuple[str, ...] = ()
    """Folders in the store to empty."""


class Completion(Record):
    tokens: tuple[int, ...]
    margins: tuple[float, ...]
    """For each token, by how much its log-probability exceeds that of the next best."""
    seconds: float


class SelftestResult(Record):
    write_seconds: float = 0
    """How long it took to write PROBE_BYTES to the store."""
    read_seconds: float = 0
    """How long it took to read those bytes back."""
    completions: tuple[Completion, ...] = ()
    found_files: bool = False
    """Whether a file appeared in the task's `await_files`."""
