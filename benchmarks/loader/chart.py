"""The speeds as a chart: a row for each destination, a panel for each store."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.loader.report import NAMES, Results, speed
from benchmarks.loader.stores import STORES

_ROWS = {
    "To tensors": ("load", "runai", "obstore", "boto3"),
    "To tmpfs": ("sidecar", "pull", "s5cmd"),
}
_OURS = ("load", "sidecar", "pull")
_BLUE, _GREY, _INK = "#2563c9", "#b4bac4", "#222831"


def draw(results: Results, file: Path) -> None:
    stores = [store for store in STORES if "runai" in results.get(store, {})]
    figure = Figure(figsize=(14.5, 3.9), layout="constrained")
    panels = figure.subplots(
        len(_ROWS), len(stores), sharex=True, sharey="row", squeeze=False, height_ratios=(4, 3)
    )
    fastest = max(t.speed for store in stores for ts in results[store].values() for t in ts)
    for row, (title, names) in zip(panels, _ROWS.items(), strict=True):
        for panel, store in zip(row, stores, strict=True):
            for place, name in enumerate(names):
                trials = results[store][name]
                low, high = min(t.speed for t in trials), max(t.speed for t in trials)
                panel.barh(place, speed(trials), 0.65, color=_BLUE if name in _OURS else _GREY)
                panel.plot([low, high], [place, place], color=_INK, linewidth=1)
                panel.text(high + fastest / 40, place, f"{speed(trials):.2f}", va="center", size=9)
            panel.set_yticks(range(len(names)), [NAMES[name] for name in names])
            panel.set(xlim=(0, fastest * 1.2), ylim=(len(names) - 0.5, -0.5))
            panel.tick_params(axis="y", length=0)
            panel.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel(title, weight="bold")
    for panel, store in zip(panels[0], stores, strict=True):
        panel.set_title(STORES[store], size=10, weight="bold")
    figure.align_ylabels()
    figure.supxlabel("GB/s: the median, with a line from the slowest round to the fastest", size=10)
    figure.savefig(file, dpi=120)
