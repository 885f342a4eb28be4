"""Speeds up torch's lookup of the file and line at which each operator is registered.

torch does that lookup hundreds of times during an import. It uses `inspect`, which reads the file
and searches every loaded module for it. This module takes the answer from the stack frame instead.

Private torch names, tried on 2.13: `_library.utils.get_source`.
"""

import inspect
import sys
from contextlib import AbstractContextManager
from typing import Any

from shardlift.plugin.fast_start.import_hooks import after_import
from shardlift.plugin.fast_start.speed_up import attempt, require_parameters


def read_from_frames() -> AbstractContextManager[None]:
    return after_import("torch._library.utils", _replace)


def _replace(module: Any) -> None:
    def apply() -> None:
        require_parameters(module.get_source, "stacklevel")
        module.get_source = _source

    attempt("operators' sources from frames", apply)


def _source(stacklevel: int) -> str:
    frame = sys._getframe(stacklevel)
    file = frame.f_code.co_filename
    if file == frame.f_globals.get("__file__"):  # torch next asks for this frame's module
        inspect.modulesbyfile.setdefault(file, frame.f_globals["__name__"])
    return f"{file}:{frame.f_lineno}"
