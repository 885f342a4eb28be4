"""Builds transformers' index of its models in a fork, while this process imports torch.

Each import of transformers reads all its model files, twice, to learn what they export.

Private transformers names, tried on 5.20: `import_utils.create_import_structure_from_path`. If that
name is missing or the fork fails, transformers builds the index itself.
"""

import contextlib
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import IO, Any, NoReturn

from shardlift.plugin.fast_start.import_hooks import after_import

_MODULE = "transformers.utils.import_utils"
_SCAN = "create_import_structure_from_path"


@contextlib.contextmanager
def built_elsewhere() -> Iterator[None]:
    """Gives the fork's index to a transformers that is imported inside the `with` block.

    Does nothing if this process has only one CPU core.
    """
    if len(os.sched_getaffinity(0)) < 2:
        yield
        return
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        os.close(reader)
        _build(writer)
    os.close(writer)
    with open(reader, "rb") as pipe, after_import(_MODULE, partial(_receive, pipe)):
        try:
            yield
        finally:
            # the fork is still working only if nothing needed the index
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _build(descriptor: int) -> NoReturn:
    try:
        import transformers

        folder = Path(transformers.__file__).parent / "models"
        index = getattr(sys.modules[_MODULE], _SCAN)(folder)  # cached by the import above
        with open(descriptor, "wb") as pipe:
            pickle.dump((str(folder), pickle.dumps(index)), pipe)
    finally:
        os._exit(0)


def _receive(pipe: IO[bytes], module: ModuleType) -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError, AttributeError):
        _use_index(module, *pickle.load(pipe))


def _use_index(module: ModuleType, folder: str, index: bytes) -> None:
    scan = getattr(module, _SCAN)

    def scan_or_reuse(path: Any) -> Any:
        if str(path) in (folder, os.path.join(folder, "__init__.py")):
            return pickle.loads(index)
        return scan(path)

    setattr(module, _SCAN, scan_or_reuse)
