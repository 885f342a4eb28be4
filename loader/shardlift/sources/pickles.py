"""Reads torch's pickles as data, without torch.

Unpickling imports and runs nothing: every class or function that a pickle names becomes an inert
record of its arguments.
"""

import io
import pickle
import zipfile
from typing import Any, ClassVar

from shardlift.errors import ShardliftError
from shardlift.sources.snapshot import MAX_LISTING_BYTES, SourceSnapshot
from shardlift.sources.tensors import UNSAFE_CHECKPOINT

_EXPECTED_PACKAGES = ("torch", "collections", "pathlib")


class _Inert:
    name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any
    entries: dict[Any, Any]

    def __new__(cls, *arguments: Any) -> "_Inert":
        self = super().__new__(cls)
        self.arguments, self.entries = arguments, {}
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value


class InertUnpickler(pickle.Unpickler):
    """An unpickler that builds inert records, and refuses packages that no checkpoint needs."""

    def __init__(self, data: bytes, file: str) -> None:
        super().__init__(io.BytesIO(data))
        self._file = file

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] not in _EXPECTED_PACKAGES:
            raise ShardliftError(
                f"{self._file} asks for {module}.{name}, which is no part of a checkpoint and "
                "could run code. If you trust it, convert it to safetensors.",
                UNSAFE_CHECKPOINT,
            )
        if (module, name) == ("torch", "Size"):
            return lambda sizes: tuple(map(int, sizes))
        return type("Inert", (_Inert,), {"name": name})

    def persistent_load(self, pid: Any) -> Any:
        return pid


class _LazyFile(io.RawIOBase):
    """A file of a source, of which only what is asked for is fetched."""

    def __init__(self, snapshot: SourceSnapshot, path: str) -> None:
        self._snapshot, self._path, self._offset = snapshot, path, 0
        self._size = snapshot.entries[path].size

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = max((0, self._offset, self._size)[whence] + offset, 0)
        return self._offset

    def read(self, size: int = -1) -> bytes:
        length = min(
            self._size - self._offset, size if size >= 0 else self._size, MAX_LISTING_BYTES
        )
        data = self._snapshot.read(self._path, self._offset, length) if length > 0 else b""
        self._offset += len(data)
        return data


def saved_shapes(snapshot: SourceSnapshot, path: str) -> dict[str, tuple[int, ...]]:
    """Returns the shapes of the tensors in a torch.save file, or none if it has another form."""
    try:
        archive = zipfile.ZipFile(_LazyFile(snapshot, path))
        name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        with archive.open(name) as description:
            saved = InertUnpickler(description.read(MAX_LISTING_BYTES), path).load()
        tensors = saved if isinstance(saved, dict) else saved.entries
        return {str(name): _shape(tensor) for name, tensor in tensors.items()}
    except ShardliftError:
        raise
    except Exception:  # a pickle can have any shape, and so fail in any way
        return {}


def _shape(tensor: _Inert) -> tuple[int, ...]:
    data = tensor.arguments[0] if tensor.name == "_rebuild_parameter" else tensor
    return tuple(map(int, data.arguments[2]))
