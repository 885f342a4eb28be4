"""python -m benchmarks.speed_ups [--rounds N] [--case CASE]: prints a table for each case."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.replica import time_start
from sandbox import paths
from sandbox.cpu_engine import CPU_ARGUMENTS, CPU_ENVIRONMENT, LOOPBACK_ENVIRONMENT
from shardlift.container.engine_python import ENGINE_PYTHON_VARIABLE
from shardlift.contract.tasks import ServeTask

_ENVIRONMENT = CPU_ENVIRONMENT | LOOPBACK_ENVIRONMENT
_PYTHON_PATH = (Path(__file__).parent / "without", paths.CHECKOUT / "loader")
_COMPLETE = ""
"""Stands for the start that has every speed-up."""


@dataclass(frozen=True)
class Case:
    """A kind of start, and the speed-ups that can matter to it."""

    speed_ups: tuple[str, ...]
    """Names in `shardlift.plugin.fast_start.startup_steps`."""
    compiles: bool = False
    has_caches: bool = True


CASES = {
    "later": Case(
        (
            "fork_server",
            "gc",
            "model_index",
            "operator_sources",
            "ServeCommand.import_alone",
            "frontend",
            "host_cache",
        )
    ),
    "first": Case(("inspection",), has_caches=False),
    "compiled": Case(("host_compile_cache",), compiles=True),
}


def measure(case: Case, folder: Path, rounds: int) -> dict[str, list[float]]:
    """Returns each round's seconds, by the speed-up that was left out."""
    task = ServeTask(
        served_name="model",
        artifact=str(folder / "artifact"),
        caches=tempfile.mkdtemp(dir=folder) if case.has_caches else None,
        engine_args=() if case.compiles else CPU_ARGUMENTS,
    )
    variables = _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, _PYTHON_PATH))}
    expected = time_start(task, folder / "pod", variables | {"WITHOUT": _COMPLETE}).token
    found: dict[str, list[float]] = {name: [] for name in (_COMPLETE, *case.speed_ups)}
    for number in range(rounds):
        for name in random.Random(number).sample(list(found), len(found)):
            start = time_start(task, folder / "pod", variables | {"WITHOUT": name})
            seconds, token = start.seconds, start.token
            if token != expected:
                raise RuntimeError(f"without {name} the token is {token!r}, not {expected!r}")
            print(f"  {name or 'complete':28} {seconds:6.2f} s", file=sys.stderr, flush=True)
            found[name].append(seconds)
    return found


def print_table(name: str, found: dict[str, list[float]]) -> None:
    complete = statistics.median(found[_COMPLETE])
    print(f"\nA {name} start takes {complete:.2f} s.\n")
    print("| Speed-up | Saves, s | Share | Seconds without it |\n|---|---|---|---|")
    for speed_up, seconds in found.items():
        saved = statistics.median(seconds) - complete
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"| {speed_up or 'none'} | {saved:.2f} | {saved / complete:.1%} | {spread} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--case", choices=CASES, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), paths.model_folder(paths.CHAT_MODEL)
        command = ["preprocess", str(source), str(folder / "artifact"), "--tp-degree=1"]
        subprocess.run(
            [sys.executable, "-m", "shardlift_operator", *command],
            env=os.environ | _ENVIRONMENT | {ENGINE_PYTHON_VARIABLE: str(paths.ENGINE_PYTHON)},
            check=True,
        )
        for case in options.case or CASES:
            print_table(case, measure(CASES[case], folder, options.rounds))


if __name__ == "__main__":
    main()
