"""Makes upload parts from chunks of the source and sends them, all in memory, with no disk."""

import contextlib
import itertools
import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from multiprocessing.pool import AsyncResult, ThreadPool

import numpy as np

from shardlift.artifact.manifest import CHUNK_SIZE
from shardlift.contract.slicer_protocol import FROM_VALUES
from shardlift.errors import ShardliftError
from shardlift.preprocess.moves import StridedMove
from shardlift.preprocess.output import Output, OutputUpload
from shardlift.preprocess.schedule import Step, keep_after, order_steps
from shardlift.sources.chunk_reader import Buffers, ChunkReader, SourceChunk
from shardlift.transfer.files import explained
from shardlift.transfer.streams import changed

_SENDING_BYTES = 64 << 20
_HELD_BYTES = 96 << 20
_HELD_PARTS_A_RANK = 3
_Part = tuple[OutputUpload, int]


def stream_parts(
    reader: ChunkReader, uploads: Sequence[OutputUpload], on_part: Callable[[int], None]
) -> None:
    """Uploads every missing part, and verifies every source file.

    `on_part` is called with the plain size of each part that has been uploaded.
    """
    steps = _steps(reader, uploads)
    uses = [chunk for step in steps for chunk in step.chunks]
    part_size = max((each.output.part_size for each in uploads), default=CHUNK_SIZE)
    at_once = max(_SENDING_BYTES // part_size, 2)
    threads = min([at_once, *(each.upload.parallel_parts for each in uploads)])
    buffers, sending = Buffers(part_size), deque[tuple[AsyncResult[None], memoryview]]()

    def wait_for_oldest() -> None:
        sent, data = sending.popleft()
        sent.get()
        buffers.give_back(data)
        on_part(len(data))

    chunks = _chunks_in_turn(reader, uses, held_chunks([each.output for each in uploads]))
    with ThreadPool(threads) as pool, contextlib.closing(chunks):
        try:
            for part, needed in steps:
                arriving = zip(needed, chunks, strict=False)
                if part is None:
                    deque(arriving, maxlen=0)
                    continue
                upload, number = part
                start, end = upload.output.bytes_of(number)
                data = buffers.take(end - start)
                _fill(data, upload.output, start, reader, arriving)
                sources = frozenset(chunk.file for chunk in needed)
                sending.append((pool.apply_async(upload.put, (number, data, sources)), data))
                while sending and (len(sending) > at_once or sending[0][0].ready()):
                    wait_for_oldest()
            while sending:
                wait_for_oldest()
        except ShardliftError:
            # Wait for the parts in flight, so that none overwrites a part of the next run.
            for sent, _ in sending:
                sent.wait()
            raise


def held_chunks(outputs: Sequence[Output]) -> int:
    """Returns how many chunks of the source may stay in memory until their next use."""
    a_part_of_each: dict[int, int] = defaultdict(int)
    for output in outputs:
        a_part_of_each[output.group] += output.part_size
    return (
        _HELD_BYTES + _HELD_PARTS_A_RANK * max(a_part_of_each.values(), default=0)
    ) // CHUNK_SIZE


def _steps(reader: ChunkReader, uploads: Sequence[OutputUpload]) -> list[Step[_Part]]:
    chunks = [
        [SourceChunk(n, chunk) for chunk in file.chunks] for n, file in enumerate(reader.files)
    ]
    parts = [(upload, number) for upload in uploads for number in upload.missing]
    steps = []
    for upload, number in sorted(parts, key=lambda part: (part[0].output.group, part[1])):
        moves = upload.output.moves.into(*upload.output.bytes_of(number))
        needed = {chunks[move.file][n] for move in moves for n in _chunks_of(move, reader)}
        steps.append(Step((upload, number), sorted(needed)))
    unhashed = [chunks[n][chunk] for n, file in enumerate(reader.files) for chunk in file.unhashed]
    return order_steps(steps, unhashed)


def _chunks_of(move: StridedMove, reader: ChunkReader) -> range:
    if move.file == FROM_VALUES:
        return range(0)
    first, last = move.extent("source")
    return reader.files[move.file].chunks_of(first, last + 1)


def _chunks_in_turn(
    reader: ChunkReader, uses: Sequence[SourceChunk], capacity: int
) -> Generator[memoryview, None, None]:
    """Yields the data of each chunk in `uses`. A buffer is valid until the next one is taken."""
    keep, held = keep_after(uses, capacity), dict[SourceChunk, memoryview]()

    def to_read() -> Iterator[SourceChunk]:
        kept: dict[SourceChunk, int] = {}
        for chunk, is_kept in zip(uses, keep, strict=True):
            if not kept.get(chunk):
                yield chunk
            kept[chunk] = is_kept

    with contextlib.closing(reader.read(to_read())) as reads:
        for chunk, is_kept in zip(uses, keep, strict=True):
            data = held.pop(chunk) if chunk in held else next(reads)
            yield data
            if is_kept:
                held[chunk] = data
            else:
                reader.buffers.give_back(data)


def _fill(
    part: memoryview,
    output: Output,
    start: int,
    reader: ChunkReader,
    arriving: Iterator[tuple[SourceChunk, memoryview]],
) -> None:
    """Fills the buffer of the part that begins at byte `start` of the output."""
    moves = list(output.moves.into(start, start + len(part)))
    if sum(move.target_bytes for move in moves) < len(part):
        np.frombuffer(part, np.uint8).fill(0)
    by_chunk: dict[tuple[int, int], list[StridedMove]] = defaultdict(list)
    for move in moves:
        for number in _chunks_of(move, reader):
            by_chunk[move.file, number].append(move)
    if output.values and (own := [move for move in moves if move.file == FROM_VALUES]):
        with explained(output.values), output.values.open("rb") as values:
            for move in own:
                place = part[move.target - start :][: move.target_bytes]
                if os.preadv(values.fileno(), [place], move.source) < len(place):
                    raise changed(str(output.values))
    for chunk, data in arriving:
        first, end = reader.files[chunk.file].bounds[chunk.number : chunk.number + 2]
        pieces = (move.within("source", first, end) for move in by_chunk[chunk])
        for piece in itertools.chain.from_iterable(pieces):
            piece.carry_out(data, first, part, start)
