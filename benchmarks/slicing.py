"""python -m benchmarks.slicing [--rounds N] [--layout NAME]: shards against a copy, as a table."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.models import made_up_llama
from benchmarks.replica import Start, time_start
from sandbox import paths
from sandbox.cpu_engine import CPU_ARGUMENTS, CPU_ENVIRONMENT, LOOPBACK_ENVIRONMENT
from shardlift.container.engine_python import ENGINE_PYTHON_VARIABLE
from shardlift.contract.model import Degree
from shardlift.contract.tasks import Group, ServeTask

LAYOUTS = {"two-nodes": (2, 2), "eight-ranks": (8, 1)}
"""Each layout's tensor-parallel degree and number of pods."""
_ENVIRONMENT = CPU_ENVIRONMENT | LOOPBACK_ENVIRONMENT
_ARGUMENTS = (*CPU_ARGUMENTS, "--max-num-seqs=16")


def measure(layout: str, artifact: Path, rounds: int) -> dict[str, list[Start]]:
    """Returns the starts from shards and from the copy, which take turns."""
    tensor, nodes = LAYOUTS[layout]
    variables = _ENVIRONMENT | {"PYTHONPATH": str(paths.CHECKOUT / "loader")}
    starts: dict[str, list[Start]] = {"shards": [], "copy": []}
    for number in range(rounds):
        for weights in sorted(starts, reverse=number % 2 == 1):
            task = ServeTask(
                served_name="model",
                artifact=str(artifact),
                sliced=weights == "shards",
                degree=Degree(tensor=tensor),
                group=Group(nodes=nodes, leader_host="localhost") if nodes > 1 else None,
                engine_args=_ARGUMENTS,
            )
            starts[weights].append(time_start(task, artifact.with_name("pods"), variables))
            print(f"  {layout} {weights} {starts[weights][-1]}", file=sys.stderr, flush=True)
    if len({start.token for each in starts.values() for start in each}) > 1:
        raise RuntimeError(f"the starts gave different tokens: {starts}")
    return starts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--layout", choices=LAYOUTS, action="append")
    options = parser.parse_args()
    layouts = options.layout or list(LAYOUTS)
    with tempfile.TemporaryDirectory() as folder:
        model, artifact = made_up_llama(Path(folder, "model"), options.layers), Path(folder, "a")
        command = ["-m", "shardlift_operator", "preprocess", str(model), str(artifact)]
        command += ["--copy", "--compress", *(f"--tp-degree={LAYOUTS[n][0]}" for n in layouts)]
        engine = {ENGINE_PYTHON_VARIABLE: str(paths.ENGINE_PYTHON)}
        subprocess.run(
            [sys.executable, *command], env=os.environ | _ENVIRONMENT | engine, check=True
        )
        found = {layout: measure(layout, artifact, options.rounds) for layout in layouts}
    print("| Layout | From | GB streamed | Loaders' CPU-s | Engines' CPU-s | Seconds |")
    print("|---" * 6 + "|")
    for layout, by_weights in found.items():
        for weights, starts in by_weights.items():
            print(
                f"| {layout} | {weights} | {starts[0].bytes_streamed / 1e9:.2f} "
                f"| {median(each.loader_cpu_seconds for each in starts):.1f} "
                f"| {median(each.engine_cpu_seconds for each in starts):.1f} "
                f"| {median(each.seconds for each in starts):.1f} |"
            )


if __name__ == "__main__":
    main()
