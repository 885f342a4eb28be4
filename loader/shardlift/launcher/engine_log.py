"""Parses vLLM's log for how long each start-up step took, and for why vLLM stopped. No I/O."""

import re
from dataclasses import dataclass

from shardlift.container.packages import missing_module
from shardlift.contract.reports import CompileCache, Problem
from shardlift.errors import ShardliftError

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_PREFIX = re.compile(
    r"^(?:\([^()]*pid=[^()]*\) )*(?:(?:DEBUG|INFO|WARNING|ERROR|CRITICAL) [\d\-: ]+\[[^\]]*\] )?"
    r"(?:\[rank\d+\]: ?)?"
)
_EXCEPTION = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b[\w()]*(?:: .+|$)|Fatal Python error: .+)")
_WORKER_DIED = re.compile(r"^Worker proc .* died unexpectedly")
_SECONDARY_ERRORS = re.compile(
    r"See root cause above|See stack trace|exception in a background process|EngineDeadError"
    r"|CancelledError|RuntimeError: cancelled|BrokenPipeError|EOFError|Executor failed"
)
"""Matches secondary errors, which only say that another process failed."""
_USAGE = re.compile(r"^\S+(?: serve)?: error: (.+)")
_DEVICE_IS_FULL = re.compile(
    r"out of memory|OutOfMemoryError|Free memory on device .* is less than"
)
_MEMORY = re.compile(
    rf"{_DEVICE_IS_FULL.pattern}|No available memory for the cache blocks"
    r"|larger than the available KV cache memory|leaving none for the KV cache"
    r"|is less than requested memory for kv"
)
_FORKED_TOO_LATE = re.compile(
    r"Cannot re-initialize \w+ in forked subprocess|CUDA (?:driver )?(?:error: )?initiali[sz]ation"
)
_NO_MODULE = re.compile(r"^ModuleNotFoundError: No module named '(\w+)")
_DEVICE = re.compile(r"\bdevice_config=([a-z]+)")
_TIMINGS = {
    "weightLoad": re.compile(r"Loading weights took ([\d.]+) sec"),
    "torchCompile": re.compile(r"torch\.compile (?:took|takes) ([\d.]+) s in total"),
    "graphCapture": re.compile(r"Graph capturing finished in ([\d.]+) sec"),
}
_COMPILED = re.compile(r"saved AOT compiled function to |Compiling a graph for ")
_LOADED = re.compile(r"Directly load (?:AOT compilation|the compiled graph)")
_LINE_LENGTH = 600


def lacked_free_memory(problem: Problem) -> bool:
    """Whether a failed start may succeed once other processes use less GPU memory.

    This is False for a KV cache that is too small for the model's length, because that cache's size
    depends only on the engine's share of the GPU's total memory.
    """
    return problem.reason == "GpuOutOfMemory" and bool(_DEVICE_IS_FULL.search(problem.message))


@dataclass
class EngineLog:
    """The facts found so far in vLLM's log, which `add` receives one line at a time."""

    device: str | None = None
    last_line: str = ""
    cause: str | None = None
    """The latest error, other than those that only report another process's failure."""
    usage: str | None = None
    """The argument parser's error, if vLLM rejected its command line."""
    memory: str | None = None
    """The latest error about too little device memory."""
    missing_module: str | None = None
    forked_too_late: bool = False
    """Whether a worker failed because it was forked after its parent had initialized the device."""
    compile_cache: CompileCache | None = None

    def __post_init__(self) -> None:
        self._seconds: dict[str, float] = {}
        self._in_validation_error = False

    def add(self, raw: str) -> None:
        line = _PREFIX.sub("", _COLOURS.sub("", raw), count=1).rstrip()
        if not line:
            return
        self.last_line = line.strip()[:_LINE_LENGTH]
        if found := _DEVICE.search(line):
            self.device = found[1]
        for name, pattern in _TIMINGS.items():
            if found := pattern.search(line):  # ranks run in parallel, so keep the slowest
                self._seconds[name] = max(self._seconds.get(name, 0.0), float(found[1]))
        if _COMPILED.search(line):
            self.compile_cache = "Miss"
        elif _LOADED.search(line):
            self.compile_cache = self.compile_cache or "Hit"
        if found := _USAGE.match(line):
            self.usage = found[1][:_LINE_LENGTH]
        self._note_error(line)

    def forget_errors(self) -> None:
        """Discards the errors logged so far. Called when vLLM is ready, since none was fatal."""
        self.cause = self.memory = None

    @property
    def weight_seconds(self) -> float | None:
        return self._seconds.get("weightLoad")

    @property
    def compile_seconds(self) -> float:
        return self._seconds.get("torchCompile", 0.0) + self._seconds.get("graphCapture", 0.0)

    def failure(self, how: str) -> ShardliftError:
        """Returns the error that explains why vLLM stopped. `how` completes "vLLM ..."."""
        if self.usage:
            return ShardliftError(
                f"vLLM refused its arguments: {self.usage}. Correct engine.args.",
                "InvalidEngineArguments",
            )
        if self.memory:
            return ShardliftError(
                f"the model does not fit in the device's memory: {self.memory} Raise "
                "parallelism.tensor or gpu.fraction, lower model.maxLength, or use a larger GPU.",
                "GpuOutOfMemory",
            )
        if self.missing_module and re.search("to be inspected|No module named", self.cause or ""):
            return missing_module(self.missing_module)
        detail = f": {self.cause}" if self.cause else f". Its last line was: {self.last_line}"
        return ShardliftError(f"vLLM {how}{detail}", "EngineCrashed", transient=True)

    def _note_error(self, line: str) -> None:
        if self._in_validation_error and self.cause:
            # pydantic, which checks vLLM's settings, puts the cause on the lines that follow.
            self.cause = f"{self.cause}: {line.strip().partition(' [type=')[0]}"[:_LINE_LENGTH]
            self._in_validation_error = "[type=" not in line and len(self.cause) < _LINE_LENGTH
        elif _WORKER_DIED.match(line):
            self.cause = self.cause or line
        elif _EXCEPTION.match(line) and not _SECONDARY_ERRORS.search(line):
            self.cause = line[:_LINE_LENGTH]
            self._in_validation_error = "validation error" in line
            self.forked_too_late |= bool(_FORKED_TOO_LATE.search(line))
            if found := _NO_MODULE.match(line):
                self.missing_module = found[1]
            if _MEMORY.search(line):
                self.memory = self.cause
