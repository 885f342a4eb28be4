"""Has the slicer plan every rank of a degree, and fetches the few tensors that it needs to read."""

import functools
import json
import logging
import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from shardlift.artifact.header import TensorEntry
from shardlift.contract.model import Degree, ModelSettings
from shardlift.contract.regions import Region, covered
from shardlift.contract.slicer_protocol import (
    FETCHED_FILE,
    FROM_VALUES,
    ORIGINS,
    PLAN,
    TENSORS_FILE,
    VALUES,
    FilePlan,
    Question,
    RankJob,
    SlicedRank,
)
from shardlift.errors import ShardliftError
from shardlift.preprocess.moves import Moves
from shardlift.preprocess.output import Output
from shardlift.preprocess.scratch import Scratch
from shardlift.preprocess.slicer_client import Slicer
from shardlift.preprocess.staged_model import StagedModel
from shardlift.sources.tensors import BROKEN_CHECKPOINT
from shardlift.transfer.files import explained

log = logging.getLogger(__name__)

_RANKS_AT_ONCE = 2
_ALIGNMENT = 64
_COMPUTED = "the tensors that vLLM computes while it loads this model"


@dataclass(frozen=True)
class PlannedRank:
    """The slicer's result for one rank, with the files to write for that rank."""

    job: RankJob
    sliced: SlicedRank
    outputs: tuple[Output, ...]

    @property
    def origins(self) -> list[Path]:
        return [self.job.folder / (output.path + ORIGINS) for output in self.outputs]


class _Cuts(NamedTuple):
    """The regions of the checkpoint's tensors that one output uses.

    `cut_of` gives each tensor's index in `cuts`, since many tensors are cut alike.
    """

    cuts: tuple[tuple[Region, ...] | None, ...]
    cut_of: NDArray[np.int32]


class Planner:
    """Sends the slicer a job for each rank, answers its questions, and reads its plans."""

    def __init__(self, staged: StagedModel, slicer: Slicer, scratch: Scratch) -> None:
        self._staged, self._reader = staged, staged.reader
        self._slicer, self._scratch = slicer, scratch
        self._folder = scratch.folder / "plans"
        self._names: list[str] = []
        self._entries: list[TensorEntry] = []
        files = []
        for name, file, entry in staged.tensors():
            self._names.append(name)
            self._entries.append(entry)
            files.append(file)
        # Each array has an extra last item, which `FROM_VALUES` selects when used as an index.
        self._files = np.array([*files, FROM_VALUES])
        self._offsets = np.array([*(entry.offset for entry in self._entries), 0])
        self._fetched: dict[int, int] = {}
        self._lock = threading.Lock()
        with explained(self._folder):
            self._folder.mkdir()
            with (self._folder / TENSORS_FILE).open("w") as lines:
                for name, entry in zip(self._names, self._entries, strict=True):
                    lines.write(json.dumps([name, entry.dtype, entry.shape]) + "\n")

    def plan(self, degree: Degree, settings: ModelSettings) -> list[PlannedRank]:
        """Plans every rank of a degree.

        Use the result before planning another degree, whose working files replace this one's.
        """
        jobs = [
            RankJob(
                model_folder=self._staged.folder,
                folder=self._folder,
                settings=settings,
                degree=degree,
                stage=stage,
                rank=rank,
            )
            for stage in range(degree.pipeline)
            for rank in range(degree.tensor)
        ]
        log.info("Planning %s", degree.folder)
        started, ranks, cuts = time.monotonic(), [], []
        failed = threading.Event()

        def slice_rank(job: RankJob) -> SlicedRank | None:
            return None if failed.is_set() else self._slicer.slice(job, self._answer)

        with ThreadPool(_RANKS_AT_ONCE) as pool:
            try:
                for job, sliced in zip(jobs, pool.imap(slice_rank, jobs), strict=True):
                    assert sliced
                    names = (job.name, job.mtp_name) if sliced.mtp else (job.name,)
                    plans = [self._read(name, 2 * job.stage + n) for n, name in enumerate(names)]
                    ranks.append(PlannedRank(job, sliced, tuple(output for output, _ in plans)))
                    cuts += [each for _, each in plans]
            except ShardliftError:
                failed.set()
                pool.close()
                # Wait for the threads: the source's reader is not thread-safe, and may be used next
                # to copy the checkpoint.
                pool.join()
                raise
        self._check_all_used(cuts)
        log.info("Planned %s in %.2f s", degree.folder, time.monotonic() - started)
        return ranks

    def _read(self, name: str, group: int) -> tuple[Output, _Cuts]:
        file = self._folder / (name + PLAN)
        with explained(file):
            plan = FilePlan.model_validate_json(file.read_bytes())
            file.unlink()
        rows = np.array(plan.moves, np.int64).reshape(-1, 4)
        rows[:, 1] += self._offsets[rows[:, 0]]
        rows[:, 0] = self._files[rows[:, 0]]
        moves, values = Moves(rows, plan.patterns), self._folder / (name + VALUES)
        cuts = _Cuts(plan.cuts, np.array(plan.cut_of, np.int32))
        return Output(name, plan.size, moves, group, values), cuts

    def _answer(self, question: Question) -> int:
        with self._lock:
            if question.about == "head":
                return self._has_own_head
            if question.about == "room":
                self._scratch.reserve(question.number, _COMPUTED)
                return 1
            if question.number not in self._fetched:
                self._fetched[question.number] = self._fetch(question.number)
            return self._fetched[question.number]

    def _fetch(self, tensor: int) -> int:
        """Appends a tensor's bytes to the file that the slicer reads, and returns their offset."""
        self._scratch.reserve(self._entries[tensor].size, _COMPUTED)
        with explained(self._folder), (self._folder / FETCHED_FILE).open("ab") as file:
            file.write(bytes(-file.seek(0, os.SEEK_END) % _ALIGNMENT))
            start = file.tell()
            file.writelines(self._pieces(tensor, self._entries[tensor].size))
        return start

    def _pieces(self, tensor: int, size: int) -> Iterator[bytes]:
        start = self._entries[tensor].offset
        return self._reader.read_range(int(self._files[tensor]), start, start + size)

    @functools.cached_property
    def _has_own_head(self) -> bool:
        """Whether the checkpoint has an lm_head that is not a copy of another of its tensors."""

        @functools.cache
        def checksum(tensor: int, size: int) -> bytes:
            content = xxhash.xxh3_128()
            for piece in self._pieces(tensor, size):
                content.update(piece)
            return content.digest()

        def is_copy(head: int, other: int) -> bool:
            one, two = self._entries[head], self._entries[other]
            # Compare the first 64 KiB first, since most tensors that differ do so there.
            sizes = (min(one.size, 1 << 16), one.size)
            same_form = (one.dtype, one.shape) == (two.dtype, two.shape)
            return same_form and all(checksum(head, n) == checksum(other, n) for n in sizes)

        heads = [n for n, name in enumerate(self._names) if name.endswith("lm_head.weight")]
        others = [n for n in range(len(self._names)) if n not in heads]
        return not all(any(is_copy(head, other) for other in others) for head in heads)

    def _check_all_used(self, files: Sequence[_Cuts]) -> None:
        """Raises an error if the ranks together use only part of a tensor.

        Each rank takes its own slice, so no single rank notices a tensor that is too large.
        """

        @functools.cache
        def elements_kept(*numbers: int) -> int | None:
            cuts = [file.cuts[number] for file, number in zip(files, numbers, strict=True)]
            return None if None in cuts else covered(r for cut in cuts for r in cut or ())

        table = np.stack([file.cut_of for file in files], axis=1)
        for name, entry, numbers in zip(self._names, self._entries, table, strict=True):
            if (kept := elements_kept(*numbers.tolist())) and kept < math.prod(entry.shape):
                raise ShardliftError(
                    f"Tensor {name}, of shape {list(entry.shape)}, is larger than config.json "
                    f"says: the model uses only {kept} of its elements. Check that the config and "
                    "the weights belong together.",
                    BROKEN_CHECKPOINT,
                )
