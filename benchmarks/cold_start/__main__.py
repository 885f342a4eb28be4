"""python -m benchmarks.cold_start [--rounds N] [--model CASE]. The last line is JSON."""

import argparse
import json
import shutil
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.cold_start.pods import baseline_pod, cached_pod, copy_pod, shardlift_pod
from benchmarks.cold_start.trial import Result, limit_link, make_service, time_start
from benchmarks.cold_start.waking import WAKES, prepare_wakes, time_wake
from benchmarks.models import random_llama
from sandbox import chart
from sandbox.cluster import Cluster
from sandbox.lifecycle import running_cluster
from sandbox.paths import CHAT_MODEL, model_folder, tool

_CALIBRATION_ROUNDS = 3


@dataclass(frozen=True)
class Case:
    checkpoint: Callable[[Path], Path]
    dtype: str
    """The checkpoint's own, so that both contenders transfer the same number of bytes."""
    arguments: tuple[str, ...] = ()
    limited: bool = False
    """The link is slowed until the transfer takes as long as Shardlift's start on a free one."""


CASES = {
    "small": Case(lambda _: model_folder(CHAT_MODEL), "bfloat16"),
    "compiled": Case(lambda _: model_folder(CHAT_MODEL), "bfloat16", ("--no-enforce-eager",)),
    "large": Case(
        partial(random_llama, dtype="float32", layers=16),
        "float32",
        ("--max-num-seqs=16",),
        limited=True,
    ),
}


@dataclass(frozen=True)
class Race:
    starts: dict[str, Callable[[], Result]]
    weight_bytes: int


def prepare(cluster: Cluster, name: str, folder: Path, without: list[str]) -> Race:
    case, kubectl = CASES[name], chart.make_tenant(cluster, name)
    checkpoint = case.checkpoint(folder / name)
    uri = cluster.bucket.upload(checkpoint, f"{name}/checkpoint")
    tools = folder / f"{name}-tools"
    tools.mkdir()
    shutil.copy(tool("s5cmd"), tools)
    chart.make_claim(kubectl, "tools", tools)
    model = {"source": "store://checkpoint", "dtype": case.dtype}
    spec = {"model": model, "engine": {"args": list(case.arguments)}}
    ours = shardlift_pod(kubectl, spec)
    make_service(kubectl)
    theirs = baseline_pod(cluster, ours, uri, "tools", [f"--dtype={case.dtype}", *case.arguments])
    size = sum(file.stat().st_size for file in checkpoint.glob("*.safetensors"))
    pods = {"baseline": theirs, "shardlift": ours}
    if "copy" not in without:
        pods["copy"] = copy_pod(cluster, ours, uri)
    if case.limited:
        (cache := folder / f"{name}-cache").mkdir()
        chart.make_claim(kubectl, "cache", cache)
        cache.chmod(0o777)
        pods["cached"] = cached_pod(ours, "cache", 2 * size)
    starts: dict[str, Callable[[], Result]] = {
        each: partial(time_start, kubectl, pod) for each, pod in pods.items()
    }
    if wakes := [each for each in WAKES if each not in without and not case.limited]:
        prepare_wakes(kubectl, spec, wakes)
        starts |= {each: partial(time_wake, kubectl, each) for each in wakes}
    return Race(starts, size)


def run_round(race: Race, contenders: list[str]) -> dict[str, Result]:
    results = {each: race.starts[each]() for each in contenders}
    for contender, result in results.items():
        phases = ", ".join(f"{name} {seconds:.1f}" for name, seconds in result.phases.items())
        print(f"  {contender:10} {result.seconds:6.2f} s  {phases}", flush=True)
    if len({result.token for result in results.values()}) > 1:
        raise RuntimeError(f"the contenders gave different tokens: {results}")
    return results


def measure(cluster: Cluster, race: Race, limited: bool, rounds: int) -> dict[str, Any]:
    figures: dict[str, Any] = {"gigabytes": round(race.weight_bytes / 1e9, 2)}
    if limited:
        print("On a free link:")
        free = [run_round(race, ["shardlift"])["shardlift"] for _ in range(_CALIBRATION_ROUNDS)]
        seconds = statistics.median(result.seconds for result in free)
        limit_link(cluster, race.weight_bytes / seconds)
        figures["freeLink"] = summarize(free)
        figures["linkMegabytesASecond"] = round(race.weight_bytes / seconds / 1e6)
        print(f"At {figures['linkMegabytesASecond']} MB/s:")
        figures["fillingTheCache"] = summarize([run_round(race, ["cached"])["cached"]])
    order = list(race.starts)
    results = [run_round(race, order[::-1] if n % 2 else order) for n in range(rounds)]
    limit_link(cluster, None)
    figures |= {each: summarize([result[each] for result in results]) for each in order}
    ours = figures["shardlift"]
    for each in order[1:]:
        ratio = round(figures["baseline"]["median"] / figures[each]["median"], 2)
        figures["speedUp" if each == "shardlift" else f"{each}SpeedUp"] = ratio
    if limited:
        longer = max(figures["freeLink"]["median"], ours["phases"]["transfer"])
        figures["overLongerPhase"] = round(ours["median"] / longer, 2)
        figures["cachedBytesFromStore"] = max(each["cached"].bytes_received for each in results)
    return figures


def summarize(results: list[Result]) -> dict[str, Any]:
    seconds = [round(result.seconds, 2) for result in results]
    return {
        "median": statistics.median(seconds),
        "range": [min(seconds), max(seconds)],
        "phases": {
            name: round(statistics.median(result.phases.get(name, 0) for result in results), 1)
            for name in results[0].phases
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--model", choices=CASES, action="append")
    parser.add_argument("--without", choices=("copy", *WAKES), action="append", default=[])
    options, figures = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder, running_cluster(nodes=1) as cluster:
        cluster.enter()
        chart.install_chart(cluster)
        for name in options.model or CASES:
            print(f"The {name} model", flush=True)
            race = prepare(cluster, name, Path(folder), options.without)
            figures[name] = measure(cluster, race, CASES[name].limited, options.rounds)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
