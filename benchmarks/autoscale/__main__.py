import argparse
import json
import sys
from pathlib import Path

from benchmarks.autoscale.contest import SIZES, run_contest, total
from benchmarks.autoscale.plot import draw
from benchmarks.autoscale.scalers import SCALERS
from benchmarks.autoscale.shapes import SHAPES, make_trace
from benchmarks.autoscale.systems import compare_systems
from benchmarks.autoscale.tables import print_heats, print_systems
from benchmarks.autoscale.trace import read_trace
from shardlift.errors import ShardliftError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.autoscale")
    shapes = f"a CSV file, or a made-up shape: {', '.join(SHAPES)}"
    parser.add_argument("trace", nargs="?", default="drift", help=shapes)
    parser.add_argument("--only", choices=("policies", "systems"), help="run only this comparison")
    parser.add_argument("--size", type=int, choices=range(1, 21), help="run only this size")
    parser.add_argument("--seed", type=int, default=0, help="another hour of a made-up shape")
    parser.add_argument("--plot", type=Path, default=Path("build/autoscale.png"))
    options = parser.parse_args()
    name = options.trace
    trace = make_trace(name, options.seed) if name in SHAPES else read_trace(Path(name))
    if options.only != "policies":
        print_systems(compare_systems())
    if options.only != "systems":
        heats = run_contest(trace, ((options.size,) * 2,) if options.size else SIZES)
        print_heats(heats)
        draw(heats, Path(name).stem, options.plot)
        print(f"Plot: {options.plot}")
        print(json.dumps({policy: total(heats, policy) for policy in SCALERS}))


if __name__ == "__main__":
    try:
        main()
    except ShardliftError as error:
        sys.exit(f"error: {error}")
