"""Where the engine keeps what it works out at start, and which other replicas may reuse it."""

import contextlib
import functools
import hashlib
import json
import os
import platform
import re
import subprocess
from pathlib import Path

from shardlift.container.packages import installed_version
from shardlift.contract.tasks import ServeTask

_FOLDERS = {
    "VLLM_CACHE_ROOT": "vllm",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",
    "CUDA_CACHE_PATH": "cuda",
}
_UNSEEN_BY_VLLM = {
    "served_name",
    "deployment",
    "sliced",
    "caches",
    "group",
    "buffer_bytes",
    "node_cache_bytes",
    "memory_bytes",
    "drain_seconds",
}
_SETTINGS = re.compile(r"VLLM_|TORCH|TRITON_")
_PER_POD = re.compile(r"KEY|TOKEN|SECRET|_IP$|HOST|PORT")


def cache_environment(folder: Path) -> dict[str, str]:
    """A folder that the user has chosen, such as a volume, stays as it is."""
    return {name: str(folder / each) for name, each in _FOLDERS.items() if name not in os.environ}


@functools.cache
def describe_host() -> tuple[object, ...]:
    versions = [installed_version(name) for name in ("vllm", "torch", "transformers")]
    return versions, platform.python_version(), _device()


def cache_key(task: ServeTask, node: int) -> str:
    """vLLM checks each entry again before it uses one, so a wrong match is only a miss."""
    unseen = _UNSEEN_BY_VLLM | {"adapters" if task.lora_rank else "lora_rank"}
    settings = task.model_dump(mode="json", exclude=unseen)
    environment = {
        name: value
        for name, value in os.environ.items()
        if _SETTINGS.match(name) and not _PER_POD.search(name)
    }
    parts: list[object] = [*describe_host(), settings, environment]
    parts += [node, task.group and task.group.nodes]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _device() -> str:
    """The GPUs and their driver, or else the instructions that the CPU has."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, timeout=10)
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return platform.machine()
