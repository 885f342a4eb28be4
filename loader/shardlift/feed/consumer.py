"""Reads a stream in a vLLM worker: a shard into the model's tensors, or a copy into new tensors."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch

from shardlift.artifact.header import TORCH_NAMES, Header, TensorEntry, parse_header
from shardlift.errors import ShardliftError
from shardlift.feed.client import Block
from shardlift.feed.stream_reader import StreamReader
from shardlift.feed.tensors import TensorWriter
from shardlift.transfer.memory import view_of


def shard_header(stream: StreamReader) -> Header:
    return parse_header(stream.header, stream.name)


def fill_tensors(stream: StreamReader, tensors: Mapping[str, torch.Tensor]) -> None:
    """Copies a shard into `tensors`, which must match it in names, shapes and dtypes."""
    writer = TensorWriter(shard_header(stream), tensors, stream.name)
    for _ in stream.read(writer.write):
        pass
    writer.finish()


@dataclass(frozen=True)
class PlacedTensor:
    """A tensor, and the offset in the stream at which its bytes start."""

    name: str
    entry: TensorEntry
    start: int

    @property
    def end(self) -> int:
        return self.start + self.entry.size


def place_tensors(headers: Sequence[Header]) -> list[list[PlacedTensor]]:
    """Returns each file's tensors, with their offsets in a stream of those files end to end."""
    placed, start = [], 0
    for header in headers:
        placed.append(
            [PlacedTensor(name, e, start + e.offset) for name, e in header.tensors.items()]
        )
        start += header.file_size
    return placed


def stream_tensors(
    stream: StreamReader, wanted: Sequence[PlacedTensor], size: int
) -> Iterator[tuple[str, torch.Tensor]]:
    """Yields the `wanted` tensors of an ordered stream of `size` bytes, each in new host memory."""
    ends = [0, *(tensor.end for tensor in wanted)]
    for end, start in zip(ends, [*(tensor.start for tensor in wanted), size], strict=True):
        if end < start:
            stream.skip(end, start - end)
    yield from ((each.name, new_tensor(each, "cpu")) for each in wanted if not each.entry.size)
    assembly = _Assembly([each for each in wanted if each.entry.size])
    for finished in stream.read(assembly.add):
        while finished:
            yield finished.popleft()
    assembly.require_finished(stream.name)


def new_tensor(placed: PlacedTensor, device: str) -> torch.Tensor:
    if (dtype := TORCH_NAMES.get(placed.entry.dtype)) is None:
        raise ShardliftError(
            f"torch has no dtype for {placed.name}, which is {placed.entry.dtype}. Use a "
            "checkpoint that packs such values into bytes.",
            "UnsupportedModel",
        )
    return torch.empty(placed.entry.shape, dtype=getattr(torch, dtype), device=device)


class _Assembly:
    """Puts tensors together from blocks that come in order. Only one is unfinished at a time."""

    def __init__(self, tensors: Sequence[PlacedTensor]) -> None:
        self._rest = deque(tensors)
        self._current: torch.Tensor | None = None
        self._bytes = memoryview(b"")
        self._filled = 0
        self._finished = deque[tuple[str, torch.Tensor]]()

    def add(self, block: Block) -> deque[tuple[str, torch.Tensor]]:
        """Reads a block, and returns the queue of finished tensors, which the caller empties."""
        position, end = block.offset, block.offset + block.size
        while self._rest and (next_byte := self._rest[0].start + self._filled) < end:
            placed = self._rest[0]
            if next_byte < position:
                raise self._incomplete("a stream")
            block.read_into(memoryview(bytearray(next_byte - position)))
            if self._current is None:
                self._current = new_tensor(placed, "cpu")
                self._bytes = view_of(self._current.data_ptr(), placed.entry.size)
            position = min(placed.end, end)
            block.read_into(self._bytes[self._filled : position - placed.start])
            self._filled = position - placed.start
            if position == placed.end:
                self._finished.append((self._rest.popleft().name, self._current))
                self._current, self._filled = None, 0
        block.read_into(memoryview(bytearray(end - position)))
        return self._finished

    def require_finished(self, stream: str) -> None:
        if self._rest:
            raise self._incomplete(stream)

    def _incomplete(self, stream: str) -> ShardliftError:
        return ShardliftError(
            f"{stream} lacks bytes of {self._rest[0].name}, so it does not match its headers. "
            "Delete the copy, and it is made again.",
            "InvalidManifest",
        )
