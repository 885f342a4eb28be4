"""Runs Shardlift's engine-side modules in the Python that has vLLM, when there is no cluster."""

import atexit
import functools
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import shardlift
from shardlift.errors import ShardliftError

ENGINE_PYTHON_VARIABLE = "SHARDLIFT_ENGINE_PYTHON"
_FIX = (
    f"Install it (pip install 'shardlift[vllm]'), or set {ENGINE_PYTHON_VARIABLE} to the python "
    "of an environment that has it."
)
_FIND_VLLM = "import importlib.util as u, sys; sys.exit(u.find_spec('vllm') is None)"


def engine_python() -> str:
    """Returns the interpreter that has vLLM, or raises. Call it before long work, to fail early."""
    chosen = os.environ.get(ENGINE_PYTHON_VARIABLE)
    if not chosen:
        if importlib.util.find_spec("vllm") is None:
            raise ShardliftError(f"vLLM is not installed in {sys.prefix}. {_FIX}", "EngineMissing")
        return sys.executable
    python = shutil.which(os.path.expanduser(chosen))
    if python is None:
        raise ShardliftError(
            f"{ENGINE_PYTHON_VARIABLE} names {chosen}, which is not a program. Set it to the "
            "python of an environment that has vLLM.",
            "EngineMissing",
        )
    if subprocess.run([python, "-c", _FIND_VLLM], check=False).returncode:
        raise ShardliftError(f"{python} cannot import vLLM. {_FIX}", "EngineMissing")
    return python


def start_engine_module(
    module: str,
    arguments: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    **popen: Any,
) -> "subprocess.Popen[Any]":
    """Starts `python -m module` in the Python that has vLLM. `env` adds to the environment."""
    environment = {**os.environ, **(env or {})}
    paths = [_package_path(), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    # -P keeps a file in the working folder from shadowing a module.
    command = [engine_python(), "-P", "-m", module, *arguments]
    return subprocess.Popen(command, env=environment, **popen)


@functools.cache
def _package_path() -> str:
    """Returns a folder with only this package in it, so its dependencies never shadow vLLM's."""
    folder = tempfile.mkdtemp(prefix="shardlift-code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    Path(folder, "shardlift").symlink_to(Path(shardlift.__file__).resolve().parent)
    return folder
