"""Builds transformers' index of its models on another core, while this one imports torch.

Each import of transformers reads all its model files, twice, to learn what they export.

Private transformers names, tried on 5.20: `import_utils.create_import_structure_from_path`.
Where the name is gone or the other process fails, transformers does the work itself.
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
            os.kill(pid, signal.SIGKILL)  # it is still at work only if nothing asked for the index
            os.waitpid(pid, 0)


def _build(descriptor: int) -> NoReturn:
    try:
        import transformers

        folder = Path(transformers.__file__).parent / "models"
        index = getattr(sys.modules[_MODULE], _SCAN)(folder)  # remembered from the import
        with open(descriptor, "wb") as pipe:
            pickle.dump((str(folder), pickle.dumps(index)), pipe)
    finally:
        os._exit(0)


def _receive(pipe: IO[bytes], module: ModuleType) -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError, AttributeError):
        _offer(module, *pickle.load(pipe))


def _offer(module: ModuleType, folder: str, index: bytes) -> None:
    scan = getattr(module, _SCAN)

    def recall(path: Any) -> Any:
        if str(path) in (folder, os.path.join(folder, "__init__.py")):
            return pickle.loads(index)
        return scan(path)

    setattr(module, _SCAN, recall)
