"""python -m benchmarks.preprocess [--rounds N] [--only NAME...]. The last line is JSON."""

import argparse
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.models import made_up_llama, many_experts
from benchmarks.preprocess import contenders
from benchmarks.preprocess.contenders import Figures, s5cmd
from sandbox import paths
from sandbox.cpu_engine import CPU_ENVIRONMENT, LOOPBACK_ENVIRONMENT
from sandbox.servers import running_minio
from shardlift.preprocess.slicer_client import ChildSlicer, Slicer

_DEGREES = (1, 2, 8)
_LLAMA, _EXPERTS, _TARGET = (f"s3://models/{name}" for name in ("llama", "experts", "target"))
Contender = Callable[[], Figures]


def lineup(slicer: Slicer) -> tuple[dict[str, Contender], dict[str, Contender]]:
    """Those that run in every round, and the slow ones, which run once."""
    ours, theirs = contenders.shardlift, contenders.save_sharded_state
    quick: dict[str, Contender] = {
        "copy": partial(contenders.copy_through_memory, _LLAMA, _TARGET),
        "copyInTheStore": partial(contenders.copy_in_the_store, _LLAMA, _TARGET),
        **{f"tp{n}": partial(ours, _LLAMA, _TARGET, n, slicer) for n in _DEGREES},
        "plainTp2": partial(ours, _LLAMA, _TARGET, 2, slicer, compress=False),
    }
    slow: dict[str, Contender] = {
        **{f"vllmTp{n}": partial(theirs, _LLAMA, _TARGET, n) for n in _DEGREES},
        "expertsTp2": partial(ours, _EXPERTS, _TARGET, 2, slicer),
    }
    return quick, slow


def run(name: str, contender: Contender, store_folder: Path) -> Figures:
    figures = contender()
    print(f"{name:15}", *(f"{key} {value:.1f}" for key, value in figures.items()), flush=True)
    s5cmd("rm", f"{_TARGET}/*")
    for trash in store_folder.glob("minio/.minio.sys/tmp/.trash/*"):  # or it would fill the memory
        shutil.rmtree(trash, ignore_errors=True)
    return figures


def upload(write: Callable[[Path], Path], uri: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        s5cmd("cp", f"{write(Path(folder, 'model'))}/", f"{uri}/")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="such as copy tp8 vllmTp1")
    options = parser.parse_args()
    results: dict[str, list[Figures]] = {}
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,  # so that no disk sets the pace
        running_minio(Path(folder)) as store,
        ChildSlicer() as slicer,
    ):
        os.environ.update(store.environment | CPU_ENVIRONMENT | LOOPBACK_ENVIRONMENT)
        os.environ.update(
            SHARDLIFT_ENGINE_PYTHON=str(paths.ENGINE_PYTHON), TORCH_COMPILE_DISABLE="1"
        )
        slicer.start()
        s5cmd("mb", "s3://models")
        quick, slow = lineup(slicer)
        turns = [*list(quick) * options.rounds, *slow]
        turns = [name for name in turns if name in (options.only or turns)]
        if turns != ["expertsTp2"]:
            upload(partial(made_up_llama, layers=32), _LLAMA)
        if "expertsTp2" in turns:
            upload(many_experts, _EXPERTS)
        small = str(paths.model_folder(paths.CHAT_MODEL))
        run("warm-up", partial(contenders.shardlift, small, _TARGET, 1, slicer), Path(folder))
        for name in turns:
            results.setdefault(name, []).append(run(name, (quick | slow)[name], Path(folder)))
    medians = {
        name: {key: round(median(each[key] for each in runs), 1) for key in runs[0]}
        for name, runs in results.items()
    }
    if copy := medians.get("copy"):
        for name in medians.keys() - {"copy", "expertsTp2"}:
            medians[name]["overCopy"] = round(medians[name]["seconds"] / copy["seconds"], 2)
    print(json.dumps(medians))


if __name__ == "__main__":
    main()
