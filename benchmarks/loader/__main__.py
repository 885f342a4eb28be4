"""python -m benchmarks.loader: run the contenders in turn, round after round, and report."""

import argparse
import gc
import importlib
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.loader import report
from benchmarks.loader.contenders import CONTENDERS, Job
from benchmarks.loader.rank import write_artifact, write_compressed
from benchmarks.loader.settings import CANDIDATES, Settings, best_settings, entrants, is_compressed
from benchmarks.loader.stores import BUCKET, STORES, serving
from benchmarks.loader.trial import run_trial
from sandbox.paths import CACHE, CHECKOUT

PEERS_FOLDER = CACHE / "loader-peers" / sys.implementation.cache_tag
_IMPORTED_AHEAD = (
    "boto3.s3.transfer",
    "obstore.store",
    "runai_model_streamer",
    "safetensors.torch",
    "shardlift.artifact.compression",
    "shardlift.rank_tensors",
    "shardlift.transfer.s3.location",
)
_SEALED = "SHARDLIFT_BENCH_SEALED"
_SCALING_BUFFER = 384 << 20


def run_store(
    store: str, options: argparse.Namespace, source: Path, work: Path, tmpfs: Path
) -> None:
    names = [name for name in entrants(store) if name in options.contenders]
    if options.tune:
        lineup = [(name, choice) for name in names for choice in CANDIDATES.get(name, ())]
    else:
        lineup = [(name, best_settings(name, store)) for name in names]
    with serving(store, work / "store", work / store) as endpoint:
        for number in range(options.rounds):
            for name, settings in random.Random(number).sample(lineup, len(lineup)):
                artifact = "compressed" if is_compressed(name, store) else "rank"
                job = Job(endpoint, artifact, source, tmpfs, settings)
                label = f"{name} {tuple(settings)}" if options.tune else name
                report.record(options.results, store, label, run_trial(CONTENDERS[name], job))


def run_scaling(options: argparse.Namespace, source: Path, work: Path, tmpfs: Path) -> None:
    """The feed with one buffer, and ranks of up to ten times its size."""
    ranks = {
        name: write_artifact(work / "store" / BUCKET / name, options.gigabytes * share)
        for name, share in (("quarter", 0.25), ("half", 0.5))
    } | {"rank": source}
    with serving("plain", work / "store", work / "scaling") as endpoint:
        for _ in range(options.rounds):
            for name, file in ranks.items():
                job = Job(endpoint, name, file, tmpfs, Settings(), _SCALING_BUFFER)
                report.record(
                    options.results, "scaling", name, run_trial(CONTENDERS["sidecar"], job)
                )


def run(options: argparse.Namespace) -> None:
    sys.path.append(str(PEERS_FOLDER))
    for module in _IMPORTED_AHEAD:
        importlib.import_module(module)
    gc.freeze()  # or a trial's first collection would copy every page that it inherits
    report.forget(options.results, options.stores)
    with (
        tempfile.TemporaryDirectory(dir=CACHE, prefix="loader-bench-") as work,
        tempfile.TemporaryDirectory(dir="/dev/shm") as tmpfs,
    ):
        source = write_artifact(Path(work, "store", BUCKET, "rank"), options.gigabytes)
        write_compressed(source, Path(work, "store", BUCKET, "compressed"))
        for store in options.stores:
            if store == "scaling":
                run_scaling(options, source, Path(work), Path(tmpfs, "out"))
            else:
                run_store(store, options, source, Path(work), Path(tmpfs, "out"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.loader")
    every_store = [*STORES, "scaling"]
    parser.add_argument("--stores", nargs="*", choices=every_store, default=every_store)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--gigabytes", type=float, default=4.0)
    parser.add_argument("--tune", action="store_true", help="try each peer's candidate settings")
    parser.add_argument("--results", type=Path, default=CACHE / "loader-results.json")
    parser.add_argument("--chart", type=Path, help="draw the results into this file")
    options = parser.parse_args()
    if options.stores and _SEALED not in os.environ:
        peers.install(peers.RUNAI + peers.OBSTORE, PEERS_FOLDER)
        sealed = str(CHECKOUT / "sandbox/sealed")
        command = [sealed, sys.executable, "-m", "benchmarks.loader", *sys.argv[1:]]
        os.execve(sealed, command, os.environ | {_SEALED: "1"})
    if options.stores:
        run(options)
    results = report.read(options.results)
    print(report.tables(results))
    if options.stores == every_store:
        subprocess.run([sys.executable, "-m", "benchmarks.loader.cuda"], check=True)
    if options.chart:
        from benchmarks.loader.chart import draw

        draw(results, options.chart)
    print(report.summary(results))


if __name__ == "__main__":
    main()
