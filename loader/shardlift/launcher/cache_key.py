"""Locates vLLM's start-up caches, and computes the key under which replicas share them.

These caches hold what vLLM and its compilers produce at start, such as compiled kernels.
"""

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
_FIELDS_NOT_IN_KEY = {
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
    """Returns the variables that put each cache under `folder`.

    A variable that the user has set, for example to a volume, is left as it is.
    """
    return {name: str(folder / each) for name, each in _FOLDERS.items() if name not in os.environ}


@functools.cache
def describe_host() -> tuple[object, ...]:
    """Returns the package versions, Python version and device that the caches depend on."""
    versions = [installed_version(name) for name in ("vllm", "torch", "transformers")]
    return versions, platform.python_version(), _device()


def cache_key(task: ServeTask, node: int) -> str:
    """Returns a digest of the host, task and environment. Replicas with equal keys share caches.

    vLLM validates each entry before using it, so a wrong match causes only a cache miss.
    """
    excluded = _FIELDS_NOT_IN_KEY | {"adapters" if task.lora_rank else "lora_rank"}
    settings = task.model_dump(mode="json", exclude=excluded)
    environment = {
        name: value
        for name, value in os.environ.items()
        if _SETTINGS.match(name) and not _PER_POD.search(name)
    }
    parts: list[object] = [*describe_host(), settings, environment]
    parts += [node, task.group and task.group.nodes]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _device() -> str:
    """Describes the GPUs and their driver, or the CPU's instruction sets if there is no GPU."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, timeout=10)
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return platform.machine()
