"""python -m benchmarks.scale [COUNT ...]: prints one line of JSON for each count."""

import argparse
import asyncio
import itertools
import json
import multiprocessing
import os
import random
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.scale.control_plane import ControlPlane, control_plane
from benchmarks.scale.nodes import Nodes
from benchmarks.scale.workloads import Creations, watch_creations
from sandbox.chart import make_tenant, operator_writes
from shardlift_operator.api.base import API_VERSION
from shardlift_operator.controller.clients.kubernetes import Kubernetes
from shardlift_operator.controller.render.objects import Object, true_condition

NAMESPACE = "many"
CHANGES = {"steady": (100, 1), "burst": (200, 5)}
"""How many edits, and how many of them a second."""
IDLE_SECONDS = 60
DEADLINE_SECONDS = 1800
_DRAINS = itertools.count(200)  # every edit sets a value that is new


def manifest(index: int, drain_seconds: int = 120) -> Object:
    """Returns an autoscaled ModelDeployment with its own model, so that it needs both Jobs."""
    spec = {
        "model": {"source": f"hf://acme/model-{index}"},
        "scaling": {"maxReplicas": 4},
        "rollout": {"drainSeconds": drain_seconds},
    }
    metadata = {"name": f"model-{index}", "namespace": NAMESPACE}
    return {
        "apiVersion": API_VERSION,
        "kind": "ModelDeployment",
        "metadata": metadata,
        "spec": spec,
    }


async def all_ready(api: Kubernetes, count: int) -> None:
    for index in range(count):
        while True:
            found = await api.get("ModelDeployment", NAMESPACE, f"model-{index}")
            assert found
            current = found["status"]["observedGeneration"] == found["metadata"]["generation"]
            if current and true_condition(found, "Ready"):
                break
            await asyncio.sleep(0.25)


async def time_to_converge(api: Kubernetes, count: int) -> float:
    started = time.monotonic()
    for index in range(count):
        await api.apply(manifest(index))
    await all_ready(api, count)
    return time.monotonic() - started


async def time_to_child(api: Kubernetes, creations: Creations, index: int) -> float:
    """Edits a deployment, and returns the seconds until its new revision's Deployment exists."""
    started = time.monotonic()
    await api.apply(manifest(index, next(_DRAINS)))
    await creations[f"model-{index}"].get()
    return time.monotonic() - started


async def change_latencies(
    plane: ControlPlane, api: Kubernetes, count: int, pace: str
) -> dict[str, float]:
    total, a_second = CHANGES[pace]
    order, changes = random.Random(0).sample(range(count), count), []
    async with watch_creations(plane.cluster.kubectl(NAMESPACE)) as creations:
        for number in range(total):
            edit = time_to_child(api, creations, order[number % count])
            changes.append(asyncio.create_task(edit))
            await asyncio.sleep(1 / a_second)
        seconds = await asyncio.gather(*changes)
    percentiles = statistics.quantiles(seconds, n=100, method="inclusive")
    return {f"{pace}_p50_seconds": percentiles[49], f"{pace}_p99_seconds": percentiles[98]}


async def queries_so_far(plane: ControlPlane) -> float:
    async with aiohttp.request("GET", f"{plane.prometheus_url}/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == "prometheus_http_requests_total"
        and sample.labels["handler"].startswith("/api/v1/query")
    )


async def settle(plane: ControlPlane) -> None:
    while operator_writes(plane.cluster, time.time() - 5):
        await asyncio.sleep(3)


def cpu_seconds_by_program(plane: ControlPlane) -> Counter[str]:
    names = {plane.operator_pid: "operator", os.getpid(): "harness"}
    seconds = Counter[str]()
    for process in psutil.process_iter(["name", "cpu_times"]):
        program = names.get(process.pid) or process.info["name"]
        seconds[program] += sum(process.info["cpu_times"][:2])
    return seconds


def peak_megabytes(pid: int) -> float:
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024 / 1e6


async def measure(plane: ControlPlane, count: int) -> dict[str, float]:
    api = await Kubernetes.connect()

    def cpu_seconds() -> float:
        return cpu_seconds_by_program(plane)["operator"]

    async with Nodes(plane.cluster, api).running(), asyncio.timeout(DEADLINE_SECONDS):
        cpu_at_start = cpu_seconds()
        converge = await time_to_converge(api, count)
        converge_cpu = cpu_seconds() - cpu_at_start
        print(f"all are Ready after {converge:.0f} s", file=sys.stderr)
        edits: dict[str, float] = {}
        for pace in CHANGES:
            await settle(plane)
            since, before = time.time(), cpu_seconds_by_program(plane)
            edits |= await change_latencies(plane, api, count, pace)
            for program, used in (cpu_seconds_by_program(plane) - before).most_common(5):
                edits[f"{pace}_{program}_cores"] = used / (time.time() - since)
            await all_ready(api, count)
        await settle(plane)
        since, queries, cpu_before_idle = time.time(), await queries_so_far(plane), cpu_seconds()
        await asyncio.sleep(IDLE_SECONDS)
        queries = await queries_so_far(plane) - queries
    await api.close()
    return {
        "deployments": count,
        "converge_seconds": converge,
        "converge_operator_cpu_seconds": converge_cpu,
        **edits,
        "peak_megabytes": peak_megabytes(plane.operator_pid),
        "idle_queries_a_second": queries / IDLE_SECONDS,
        "idle_cores": (cpu_seconds() - cpu_before_idle) / IDLE_SECONDS,
        "idle_writes": len(operator_writes(plane.cluster, since)),
    }


def run(count: int) -> None:
    with control_plane() as plane:
        make_tenant(plane.cluster, NAMESPACE)
        figures = asyncio.run(measure(plane, count))
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[100, 1000])
    for count in parser.parse_args().counts:
        # A process that has entered one cluster's network cannot start another cluster.
        process = multiprocessing.get_context("fork").Process(target=run, args=(count,))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(1)
