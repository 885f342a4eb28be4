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

from benchmarks import peers
from benchmarks.cold_start.pods import (
    RUNAI_FOLDER,
    baseline_pod,
    cached_pod,
    copy_pod,
    runai_pod,
    shardlift_pod,
)
from benchmarks.cold_start.trial import Result, limit_link, make_service, time_start
from benchmarks.cold_start.waking import CACHE_CLAIM, WAKES, prepare_wakes, time_wake
from benchmarks.models import made_up_llama
from sandbox import chart
from sandbox.cluster import Cluster
from sandbox.lifecycle import running_cluster
from sandbox.paths import CACHE, CHAT_MODEL, DEV_ENVIRONMENT, model_folder, tool

_CALIBRATION_ROUNDS = 3
_RUNAI = CACHE / "loader-peers/runai"
_BOTO3 = ("boto3", "botocore", "s3transfer", "jmespath", "dateutil")
"""What the streamer needs and vLLM's environment lacks."""
_PEERS = ("baseline", "runai")
_OPTIONAL = ("copy", "runai", "cached", *WAKES)


@dataclass(frozen=True)
class Case:
    checkpoint: Callable[[Path], Path]
    contenders: tuple[str, ...]
    """Those that race besides Shardlift's pod and the baseline."""
    arguments: tuple[str, ...] = ()
    limited: bool = False
    """Whether the link is slowed until the plain checkpoint's transfer takes as long as Shardlift's
    start on a free link.
    """


CASES = {
    "small": Case(lambda _: model_folder(CHAT_MODEL), ("copy", "cold", "warm", "parked")),
    "compiled": Case(
        lambda _: model_folder(CHAT_MODEL), ("warm", "parked"), ("--no-enforce-eager",)
    ),
    "large": Case(
        partial(made_up_llama, layers=16),
        ("runai", "copy", "cached", "warm", "warmCached", "warmPlain"),
        ("--max-num-seqs=16",),
        limited=True,
    ),
}


@dataclass(frozen=True)
class Race:
    starts: dict[str, Callable[[], Result]]
    weight_bytes: int


def _make_tools(folder: Path) -> Path:
    """Fills a folder with the peers' programs, for their pods to mount."""
    shutil.copytree(_RUNAI, folder / RUNAI_FOLDER)
    shutil.copy(tool("s5cmd"), folder)
    (packages,) = DEV_ENVIRONMENT.glob("lib/*/site-packages")
    for name in _BOTO3:
        shutil.copytree(packages / name, folder / RUNAI_FOLDER / name)
    return folder


def prepare(cluster: Cluster, name: str, folder: Path, without: list[str]) -> Race:
    case, kubectl = CASES[name], chart.make_tenant(cluster, name)
    wanted = [each for each in case.contenders if each not in without]
    checkpoint = case.checkpoint(folder / name)
    uri = cluster.bucket.upload(checkpoint, f"{name}/checkpoint")
    chart.make_claim(kubectl, "tools", _make_tools(folder / f"{name}-tools"))
    (cache := folder / f"{name}-cache").mkdir()
    chart.make_claim(kubectl, CACHE_CLAIM, cache)
    cache.chmod(0o777)
    model = {"source": "store://checkpoint", "dtype": "bfloat16"}
    spec = {"model": model, "engine": {"args": list(case.arguments)}}
    ours = shardlift_pod(kubectl, spec)
    make_service(kubectl)
    theirs = baseline_pod(cluster, ours, uri, "tools", ["--dtype=bfloat16", *case.arguments])
    size = sum(file.stat().st_size for file in checkpoint.glob("*.safetensors"))
    pods = {"baseline": theirs, "shardlift": ours}
    optional_pods = {
        "runai": partial(runai_pod, theirs, uri),
        "copy": partial(copy_pod, cluster, ours, uri),
        "cached": partial(cached_pod, ours, CACHE_CLAIM, 2 * size),
    }
    pods |= {each: make() for each, make in optional_pods.items() if each in wanted}
    starts: dict[str, Callable[[], Result]] = {
        each: partial(time_start, kubectl, pod) for each, pod in pods.items()
    }
    if wakes := [each for each in WAKES if each in wanted]:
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
    if "cached" in race.starts:
        run_round(race, ["cached"])  # fills the cache
    order = list(race.starts)
    results = [run_round(race, order[::-1] if n % 2 else order) for n in range(rounds)]
    limit_link(cluster, None)
    figures |= {each: summarize([result[each] for result in results]) for each in order}
    ours = figures["shardlift"]
    best_peer = min(figures[each]["median"] for each in _PEERS if each in figures)
    for each in (each for each in order if each not in _PEERS):
        ratio = round(best_peer / figures[each]["median"], 2)
        figures["speedUp" if each == "shardlift" else f"{each}SpeedUp"] = ratio
    if limited:
        longer = max(figures["freeLink"]["median"], ours["phases"]["transfer"])
        figures["overLongerPhase"] = round(ours["median"] / longer, 2)
    if "cached" in race.starts:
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
    parser.add_argument("--without", choices=_OPTIONAL, action="append", default=[])
    options, figures = parser.parse_args(), {}
    peers.install(peers.RUNAI, _RUNAI)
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
