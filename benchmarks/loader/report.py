"""Trials on disk, and the tables made from them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median

from benchmarks.loader.stores import STORES
from benchmarks.loader.trial import Trial

Results = dict[str, dict[str, list[Trial]]]
"""By store, then by contender."""

NAMES = {
    "load": "shardlift.load()",
    "load-compressed": "shardlift.load(), compressed",
    "runai": "Run:ai Model Streamer",
    "obstore": "obstore",
    "boto3": "boto3 + safetensors",
    "socket": "bare socket",
    "pull": "shardlift pull",
    "sidecar": "Shardlift's init container",
    "sidecar-compressed": "Shardlift's init container, compressed",
    "s5cmd": "s5cmd",
}
_COMPARED = (
    ("load", "runai"),
    ("load", "obstore"),
    ("load", "socket"),
    ("pull", "s5cmd"),
    ("sidecar", "s5cmd"),
)


def read(file: Path) -> Results:
    stored = json.loads(file.read_text()) if file.exists() else {}
    return {
        store: {name: [Trial(**trial) for trial in trials] for name, trials in contenders.items()}
        for store, contenders in stored.items()
    }


def forget(file: Path, stores: Iterable[str]) -> None:
    """Figures of one store are compared only within one run."""
    _write(file, {store: found for store, found in read(file).items() if store not in stores})


def record(file: Path, store: str, name: str, trial: Trial) -> None:
    print(f"{store:11}{name:24}{trial.speed:5.2f} GB/s", flush=True)
    results = read(file)
    results.setdefault(store, {}).setdefault(name, []).append(trial)
    _write(file, results)


def speed(trials: Sequence[Trial]) -> float:
    return median(trial.speed for trial in trials)


def tables(results: Results) -> str:
    return "\n\n".join([_ratios(results), _speeds(results), _scaling(results.get("scaling", {}))])


def summary(results: Results) -> str:
    """Median GB/s by store and contender, as one line of JSON."""
    return json.dumps(
        {
            store: {name: round(speed(trials), 3) for name, trials in results[store].items()}
            for store in STORES
            if store in results
        }
    )


def _write(file: Path, results: Results) -> None:
    file.write_text(json.dumps(results, default=asdict))


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def _ratios(results: Results) -> str:
    def cell(ours: str, peer: str, store: str) -> str:
        found = results.get(store, {})
        if ours not in found or peer not in found:
            return ""
        return f"{speed(found[ours]) / speed(found[peer]):.2f}"

    rows = (
        [f"{NAMES[ours]} / {NAMES[peer]}", *(cell(ours, peer, store) for store in STORES)]
        for ours, peer in _COMPARED
    )
    return _table(["Ratio of median speeds", *STORES.values()], rows)


def _speeds(results: Results) -> str:
    def row(store: str, name: str, trials: list[Trial]) -> list[str]:
        speeds = [trial.speed for trial in trials]
        return [
            STORES[store],
            NAMES.get(name, name),
            str(len(trials)),
            f"{speed(trials):.2f}",
            f"{min(speeds):.2f} to {max(speeds):.2f}",
            f"{median(trial.cpu_seconds / trial.size for trial in trials) * 1e9:.2f}",
            f"{max(trial.peak_bytes for trial in trials) / 1e9:.2f}",
        ]

    rows = (
        row(store, name, results[store][name])
        for store in STORES
        for name in sorted(results.get(store, {}), key=lambda n: list(NAMES).index(n.split()[0]))
    )
    return _table(["Store", "Loader", "Rounds", "GB/s", "Spread", "CPU-s/GB", "Peak GB"], rows)


def _scaling(ranks: dict[str, list[Trial]]) -> str:
    rows = (
        [
            f"{trials[0].size / 1e9:.2f}",
            f"{median(trial.seconds for trial in trials):.2f}",
            f"{max(trial.loader_bytes for trial in trials) / 1e6:.0f}",
        ]
        for trials in ranks.values()
    )
    return _table(["Rank, GB", "Seconds", "Loader's peak with its buffer, MB"], rows)
