"""Plots each scenario's replicas over time, and the cost and result of each target."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.autoscale.cluster import SLOTS
from benchmarks.autoscale.contest import Heat
from benchmarks.autoscale.trace import concurrency_by_minute

_COLOURS = {"hpa": "#bbbbbb", "keda": "#e69f00", "kubeai": "#009e73", "shardlift": "#0044bb"}


def draw(heats: list[Heat], title: str, path: Path) -> None:
    figure = Figure(figsize=(12, 2.2 * len(heats)), layout="constrained")
    figure.suptitle(title)
    rows = figure.subplots(len(heats), 2, width_ratios=(2, 1), squeeze=False)
    for heat, (timeline, frontier) in zip(heats, rows, strict=True):
        load = [requests / SLOTS for requests in concurrency_by_minute(heat.scenario.requests)]
        timeline.stairs(load, fill=True, color="#e8e8f0", label="load, in full replicas")
        for policy, colour in _COLOURS.items():
            best = heat.best[policy][1]
            minutes = [second / 60 for second in range(len(best.ready_replicas))]
            timeline.plot(minutes, best.ready_replicas, color=colour, linewidth=1, label=policy)
            runs = sorted(
                (o.gpu_seconds, o.late_requests) for o in heat.sweeps[policy].outcomes.values()
            )
            frontier.plot(*zip(*runs, strict=True), ".-", color=colour, linewidth=0.7)
            frontier.plot(best.gpu_seconds, best.late_requests, "o", color=colour)
        cost = heat.best["shardlift"][1].gpu_seconds
        timeline.set(title=heat.name, xlabel="minutes", ylabel="ready replicas")
        frontier.set(xlabel="GPU-seconds", ylabel="late requests", xlim=(0.6 * cost, 1.6 * cost))
        frontier.set_yscale("symlog", linthresh=10)
        frontier.locator_params("x", nbins=5)
        frontier.set_ylim(bottom=0)
    figure.legend(*rows[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)
