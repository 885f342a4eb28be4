"""Formats the benchmark's results as text tables."""

from collections.abc import Iterable

from benchmarks.autoscale import start_times
from benchmarks.autoscale.contest import NO_PROXY, PEERS, Heat, best_peer, total
from benchmarks.autoscale.long_tail import MODELS
from benchmarks.autoscale.systems import POOL_SIZES, Comparison

_LEGEND = "late requests / GPU-seconds / 99th-percentile wait"


def print_heats(heats: list[Heat]) -> None:
    policies = ("shardlift", NO_PROXY, *PEERS)
    print(f"Policies, with equal start times: {_LEGEND} (target)")
    _print_row("", policies)
    for heat in heats:
        runs = (heat.best[policy] for policy in policies)
        _print_row(heat.name, (f"{run} ({target:.3g})" for target, run in runs))
    sums = (total(heats, policy) for policy in policies)
    _print_row("all", ("{late_requests:,} / {gpu_seconds:,}".format(**each) for each in sums))
    rival = best_peer(heats)
    ours, theirs = (total(heats, policy)["late_requests"] for policy in ("shardlift", rival))
    picked = sum(heat.best[best_peer([heat])][1].late_requests for heat in heats)
    print(
        f"Late: {ours} against {theirs} for the best peer, {rival}, "
        f"and {picked} if the best peer is picked anew for each scenario."
    )


def print_systems(comparisons: list[Comparison]) -> None:
    print(f"Whole systems, {MODELS} models: {_LEGEND}")
    print(
        f"Starts: stock {start_times.STOCK_SECONDS:g} s, cold {start_times.COLD_SECONDS:g} s, "
        f"warm {start_times.WARM_SECONDS:g} s, parked {start_times.PARKED_SECONDS:g} s"
    )
    _print_row("", (f"{each.rate:g} a second ({each.requests:,} requests)" for each in comparisons))
    for peer in PEERS:
        _print_row(peer, (each.peers[peer] for each in comparisons))
    for pods in POOL_SIZES:
        _print_row(f"shardlift, pool of {pods}", (each.pools[pods] for each in comparisons))
    for peer in PEERS:
        _print_duel(peer, [(each, peer) for each in comparisons])
    _print_duel("the best peer at each rate", [(each, each.best_peer) for each in comparisons])


def _print_duel(name: str, rivals: list[tuple[Comparison, str]]) -> None:
    ours = [each.ours_against(peer) for each, peer in rivals]
    theirs = [each.peers[peer] for each, peer in rivals]
    print(
        f"Late: {sum(run.late_requests for run in ours):,} against "
        f"{sum(run.late_requests for run in theirs):,} for {name}, in "
        f"{sum(run.gpu_seconds for run in ours):,} GPU-seconds against "
        f"{sum(run.gpu_seconds for run in theirs):,}."
    )


def _print_row(name: str, cells: Iterable[object]) -> None:
    print(f"{name:26}", *(f"{cell!s:>36}" for cell in cells))
