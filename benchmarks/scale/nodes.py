"""Stands in for the nodes: completes Jobs, readies replicas, and answers as their pods would."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from typing import NoReturn

from aiohttp import web

from sandbox.cluster import Cluster
from shardlift.artifact.manifest import MANIFEST_NAME, FileEntry, Manifest, Shard
from shardlift.contract.layout import REPORT_PATH, REPORT_PORT
from shardlift.contract.model import ModelFacts, shard_name
from shardlift.contract.reports import ReplicaReport, TerminationMessage
from shardlift.contract.tasks import TASK_VARIABLE, InspectTask, PreprocessTask
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.render.objects import (
    ROLE_LABEL,
    Object,
    label,
    name_of,
    to_timestamp,
)

_GAUGES = ("num_requests_running", "num_requests_waiting", "kv_cache_usage_perc")


def _facts(task: InspectTask) -> ModelFacts:
    return ModelFacts(
        identity=task.source.uri,
        architecture="LlamaForCausalLM",
        dtype="bfloat16",
        weight_bytes=16 * 10**9,
        source_bytes=16 * 10**9,
        layers=32,
        hidden_size=4096,
        attention_heads=32,
        kv_heads=8,
        head_size=128,
        max_length=8192,
        tensor_degrees=(1, 2, 4, 8),
    )


class Nodes:
    def __init__(self, cluster: Cluster, api: Kubernetes) -> None:
        self._cluster = cluster
        self._api = api
        self._replicas: set[tuple[str, str]] = set()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        app = web.Application()
        app.add_routes([web.get(REPORT_PATH, self._report), web.get("/metrics", self._metrics)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, self._cluster.address, REPORT_PORT).start()
        async with asyncio.TaskGroup() as tasks:
            loop = tasks.create_task(self._start_pods())
            try:
                yield
            finally:
                loop.cancel()
                await runner.cleanup()

    async def _report(self, _: web.Request) -> web.Response:
        now = time.time()
        report = ReplicaReport(engine_started_at=now, ready_at=now, device="cuda")
        return web.Response(text=report.model_dump_json())

    async def _metrics(self, _: web.Request) -> web.Response:
        lines = (
            f'vllm:{gauge}{{namespace="{namespace}",pod="{pod}"}} 0\n'
            for gauge in _GAUGES
            for namespace, pod in self._replicas
        )
        return web.Response(text="".join(lines))

    async def _start_pods(self) -> NoReturn:
        while True:
            pending = await self._api.list("Pod", None, fieldSelector="status.phase=Pending")
            for start in range(0, len(pending), 8):
                await asyncio.gather(*map(self._start, pending[start : start + 8]))
            await asyncio.sleep(0.5)

    async def _start(self, pod: Object) -> None:
        role, container = label(pod, ROLE_LABEL), pod["spec"]["containers"][0]
        task = next((e["value"] for e in container["env"] if e["name"] == TASK_VARIABLE), "")
        metadata = {key: pod["metadata"][key] for key in ("name", "namespace")}
        now = to_timestamp(time.time())
        if role == "engine":
            self._replicas.add((metadata["namespace"], name_of(pod)))
            conditions = [
                {"type": kind, "status": "True", "lastTransitionTime": now}
                for kind in ("PodScheduled", "Ready")
            ]
            status = {"phase": "Running", "podIP": self._cluster.address, "conditions": conditions}
        elif role in ("inspect", "preprocess"):
            ended = {"exitCode": 0, "finishedAt": now, "message": await self._work(role, task)}
            state = {"name": container["name"], "state": {"terminated": ended}}
            status = {"phase": "Succeeded", "containerStatuses": [state]}
        else:
            return
        with contextlib.suppress(ApiError):  # the pod may be gone; if not, it is listed again
            patch = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": status}
            await self._api.apply(patch, "/status")

    async def _work(self, role: str, task: str) -> str:
        if role == "inspect":
            return TerminationMessage(
                model=_facts(InspectTask.model_validate_json(task))
            ).model_dump_json()
        await asyncio.to_thread(self._publish, PreprocessTask.model_validate(json.loads(task)))
        return ""

    def _publish(self, task: PreprocessTask) -> None:
        bucket, shard = self._cluster.bucket, shard_name(task.degree, 0, 0)
        manifest = Manifest(
            source=task.source,
            degree=task.degree,
            dtype="bfloat16",
            vllm_version="none",
            files=(FileEntry(path=shard, size=0, checksums=()),),
            shards=(Shard(rank=0, path=shard),),
        )
        folder = f"{task.artifact.removeprefix(f'{bucket.uri}/')}/{task.degree.folder}"
        bucket.write(f"{folder}/{shard}", b"")
        bucket.write(f"{folder}/{MANIFEST_NAME}", manifest.to_bytes())
