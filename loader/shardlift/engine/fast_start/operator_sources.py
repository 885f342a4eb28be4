"""torch notes the file and line of each operator that is registered, hundreds of times an import.

It asks `inspect`, which reads the file and searches every loaded module for it. The frame knows.

Private torch names, tried on 2.13: `_library.utils.get_source`. If it is gone, nothing calls ours.
"""

import sys
from contextlib import AbstractContextManager

from shardlift.engine.fast_start.import_hooks import after_import


def read_from_frames() -> AbstractContextManager[None]:
    return after_import("torch._library.utils", lambda it: setattr(it, "get_source", _source))


def _source(stacklevel: int) -> str:
    frame = sys._getframe(stacklevel)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"
