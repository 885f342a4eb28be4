"""Implements `shardlift.load()`: reads a shard into tensors, with no engine or temporary file."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait

from shardlift.artifact.header import TORCH_NAMES, header_size, parse_header
from shardlift.contract.model import Degree
from shardlift.errors import ShardliftError
from shardlift.feed.client import Block
from shardlift.transfer.artifacts import fetch_header, open_file, read_manifest
from shardlift.transfer.download import fetch_all
from shardlift.transfer.factory import open_location
from shardlift.transfer.fetcher import Fetcher
from shardlift.transfer.memory import allocate
from shardlift.transfer.progress import show_progress
from shardlift.transfer.retry import retry_through_outage
from shardlift.transfer.sinks import MemorySink
from shardlift.transfer.spans import ChunkSpan, cut_file
from shardlift.transfer.streams import OpenFile

try:
    import torch
except ImportError:
    raise ShardliftError(
        "shardlift.load() returns PyTorch tensors, and torch is not installed. Install it.",
        "MissingPackage",
    ) from None

from shardlift.feed.tensors import TensorWriter

_HOST_BUFFERS = 64


def load_shard(
    artifact: str, degree: Degree, stage: int, rank: int, device: str | torch.device
) -> dict[str, torch.Tensor]:
    target = _usable(device)
    location = open_location(artifact)
    manifest = read_manifest(location, degree)
    entry = manifest.file(manifest.shard(stage, rank).path)
    file = retry_through_outage(lambda: open_file(location, manifest, entry.path))
    with show_progress(f"Load {entry.path}", entry.size) as advance:
        if target.type == "cpu":
            return _load_in_place(file, entry.size, cut_file(entry, manifest.chunk_size), advance)
        header = parse_header(fetch_header(file, entry, manifest.chunk_size), file.uri, entry.size)
        tensors = {
            name: torch.empty(tensor.shape, dtype=_dtype(tensor.dtype), device=target)
            for name, tensor in header.tensors.items()
        }
        writer = TensorWriter(header, tensors, file.uri)
        stream_into(writer, file, cut_file(entry, manifest.chunk_size), advance)
        return tensors


def stream_into(
    writer: TensorWriter, file: OpenFile, spans: list[ChunkSpan], on_bytes: Callable[[int], None]
) -> None:
    """Streams a file into the writer's tensors, through a bounded ring of host memory buffers."""
    waiting, in_flight = iter(spans), dict[Future[None], tuple[ChunkSpan, memoryview]]()
    with Fetcher(on_bytes) as fetcher:

        def fetch_next(memory: memoryview) -> None:
            if span := next(waiting, None):
                in_flight[fetcher.submit(file, span, MemorySink(memory, span.start))] = span, memory

        for _ in spans[:_HOST_BUFFERS]:
            fetch_next(memoryview(allocate(spans[0].size)))
        while in_flight:
            for future in wait(in_flight, return_when=FIRST_COMPLETED).done:
                future.result()
                span, memory = in_flight.pop(future)
                writer.write(Block(span.start, span.size, _Cursor(memory).read_into))
                fetch_next(memory)
    writer.finish()


class _Cursor:
    def __init__(self, memory: memoryview) -> None:
        self._rest = memory

    def read_into(self, view: memoryview) -> None:
        view[:], self._rest = self._rest[: len(view)], self._rest[len(view) :]


def _load_in_place(
    file: OpenFile, size: int, spans: list[ChunkSpan], on_bytes: Callable[[int], None]
) -> dict[str, torch.Tensor]:
    """Downloads a shard into one memory mapping, and returns its tensors as views of it."""
    try:
        memory = allocate(size)
    except OSError:
        raise ShardliftError(
            f"{file.uri} holds {size} bytes, more than this machine's memory. Load a rank of "
            "a higher degree.",
            "OutOfMemory",
        ) from None
    sink = MemorySink(memoryview(memory))
    fetch_all(((file, span, sink) for span in spans), on_bytes)
    header = parse_header(memory[: header_size(memory[:8], file.uri)], file.uri, size)
    tensors = {}
    for name, entry in header.tensors.items():
        dtype = _dtype(entry.dtype)
        if not entry.size:
            tensors[name] = torch.empty(entry.shape, dtype=dtype, device="cpu")
            continue
        data = torch.frombuffer(memory, dtype=torch.uint8, count=entry.size, offset=entry.offset)
        aligned = data.clone() if entry.offset % dtype.itemsize else data
        tensors[name] = aligned.view(dtype).view(entry.shape)
    return tensors


def _dtype(name: str) -> torch.dtype:
    if not hasattr(torch, TORCH_NAMES.get(name, name)):
        raise ShardliftError(
            f"this torch has no dtype for {name}. Upgrade it, or use `shardlift pull`.",
            "UnsupportedDtype",
        )
    return getattr(torch, TORCH_NAMES[name])


def _usable(device: str | torch.device) -> torch.device:
    """Returns the torch device of this name. Raises if tensors cannot be stored on it."""
    try:
        probe = torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError):  # The type depends on torch's build.
        probe = None
    if probe is None or probe.is_meta:
        raise ShardliftError(
            f"the device {str(device)!r} is not available. Use 'cpu', or a GPU that torch sees.",
            "NoSuchDevice",
        )
    return probe.device
