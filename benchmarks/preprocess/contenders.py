"""Ways from a checkpoint in the store to files in the store. Each returns what it measured."""

import multiprocessing
import os
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path

from benchmarks.loader.trial import folder_bytes
from sandbox.paths import ENGINE_PYTHON, tool
from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.preprocess.coordinator import preprocess
from shardlift.preprocess.scratch import Scratch
from shardlift.preprocess.slicer_client import Slicer

Figures = dict[str, float]
_SAMPLE_SECONDS = 0.05


def shardlift(
    source: str, target: str, degree: int, slicer: Slicer, *, compress: bool = True
) -> Figures:
    """Preprocesses as a Job does, with a slicer that has already imported vLLM."""
    forking, scratch_bytes = multiprocessing.get_context("fork"), 0
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, forking) as pool:
        run = pool.submit(
            _coordinate, source, target, degree, slicer.socket_path, Path(scratch), compress
        )
        while wait([run], _SAMPLE_SECONDS).not_done:
            scratch_bytes = max(scratch_bytes, folder_bytes(Path(scratch)))
        return run.result() | {"scratchMiB": scratch_bytes / 2**20}


def _coordinate(
    source: str, target: str, degree: int, socket: Path, scratch: Path, compress: bool
) -> Figures:
    started, degrees = time.perf_counter(), [Degree(tensor=degree)]
    preprocess(
        Source(uri=source),
        target,
        degrees,
        ModelSettings(),
        Slicer(socket),
        Scratch(scratch),
        compress=compress,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": time.perf_counter() - started, "memoryMiB": peak}


def copy_through_memory(source: str, target: str) -> Figures:
    """Down to a tmpfs and up again, two files at a time."""
    names = [line.split()[-1] for line in s5cmd("ls", f"{source}/").splitlines()]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, ThreadPoolExecutor(2) as pool:

        def copy(name: str) -> None:
            s5cmd("cp", f"{source}/{name}", f"{folder}/{name}")
            s5cmd("cp", f"{folder}/{name}", f"{target}/{name}")
            Path(folder, name).unlink()

        started = time.perf_counter()
        list(pool.map(copy, names))
        return {"seconds": time.perf_counter() - started}


def copy_in_the_store(source: str, target: str) -> Figures:
    """The store copies by itself, and no byte passes through s5cmd."""
    started = time.perf_counter()
    s5cmd("cp", f"{source}/*", f"{target}/")
    return {"seconds": time.perf_counter() - started}


def save_sharded_state(source: str, target: str, degree: int) -> Figures:
    """Down with s5cmd, through an engine that has already imported vLLM, and up again."""
    script = Path(__file__).with_name("sharded_state.py")
    with tempfile.TemporaryDirectory() as folder:
        model, shards = Path(folder, "model"), Path(folder, "shards")
        shards.mkdir()
        started = time.perf_counter()
        s5cmd("cp", f"{source}/*", f"{model}/")
        downloading = time.perf_counter() - started
        subprocess.run([ENGINE_PYTHON, "-P", script, folder, str(degree)], check=True)
        started = time.perf_counter()
        s5cmd("cp", f"{shards}/", f"{target}/")
        uploading = time.perf_counter() - started
        if folder_bytes(shards) < 0.99 * folder_bytes(model):
            raise RuntimeError("save_sharded_state left out some of the weights")
        saving = float(Path(folder, "seconds").read_text())
        return {
            "seconds": downloading + saving + uploading,
            "scratchMiB": folder_bytes(Path(folder)) / 2**20,
        }


def s5cmd(*arguments: str) -> str:
    command = [tool("s5cmd"), f"--endpoint-url={os.environ['AWS_ENDPOINT_URL']}", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
