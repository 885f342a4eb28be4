"""The reconciler of ModelBatches, which gathers their planner's inputs."""

import aiohttp
from yarl import URL

from shardlift.contract.layout import REPORT_PATH, REPORT_PORT
from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.controller.clients.bodies import read_body
from shardlift_operator.controller.plan.base import Plan
from shardlift_operator.controller.plan.batch import ObservedBatch, awaited_indexer, plan_batch
from shardlift_operator.controller.plan.model_jobs import POLL_SECONDS
from shardlift_operator.controller.render.objects import (
    Object,
    controller_uid,
    is_terminating,
    of_kind,
)
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext, resource_key
from shardlift_operator.controller.runtime.job_inputs import (
    observe_job_inputs,
    valid_resources,
)
from shardlift_operator.controller.runtime.lookups import Lookup

_LONGEST_REPORT = 1024


class BatchReconciler:
    kind = ModelBatch

    def __init__(self, context: ControllerContext) -> None:
        self._context = context
        self._progress = Lookup(_read_progress, context.queue.add)

    def plan(self, resource: ModelBatch, children: list[Object], now: float) -> Plan:
        spec = resource.spec
        models = [spec.model_ref.name, *([spec.retrieval.model_ref.name] if spec.retrieval else [])]
        observed = ObservedBatch(
            resource,
            observe_job_inputs(self._context, resource, models, children, now),
            self._running_tally(resource, children),
            self._awaited_indexer(resource),
        )
        return plan_batch(observed, self._context.settings, now)

    def adopt(self, key: Key, plan: Plan) -> None:
        """Does nothing, since only the controller acts on a batch's plan."""

    def forget(self, key: Key) -> None:
        """Does nothing, since the lookups of a batch's progress expire by themselves."""

    def _running_tally(self, batch: ModelBatch, children: list[Object]) -> RowCounts | None:
        jobs = {job["metadata"]["uid"] for job in of_kind(children, "Job")}
        for pod in of_kind(children, "Pod"):
            status = pod.get("status", {})
            running = status.get("phase") == "Running" and not is_terminating(pod)
            if running and controller_uid(pod) in jobs and status.get("podIP"):
                question = (pod["metadata"]["uid"], status["podIP"])
                return self._progress.peek(question, resource_key(batch), POLL_SECONDS - 0.5)
        return None

    def _awaited_indexer(self, batch: ModelBatch) -> str | None:
        """Returns the name of the batch that has yet to build this batch's index, if any."""
        if batch.spec.retrieval is None:
            return None
        namespace = batch.metadata.namespace
        names = sorted(key.name for key in self._context.cache.keys(batch.kind, namespace))
        neighbours = valid_resources(self._context, ModelBatch, namespace, names)
        return awaited_indexer(batch, list(neighbours.values()), self._context.settings)


async def _read_progress(pod: tuple[str, str]) -> RowCounts | None:
    url = URL.build(scheme="http", host=pod[1], port=REPORT_PORT, path=REPORT_PATH)
    timeout = aiohttp.ClientTimeout(total=5)
    try:
        async with aiohttp.request("GET", url, timeout=timeout, allow_redirects=False) as response:
            return RowCounts.model_validate_json(await read_body(response, _LONGEST_REPORT))
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return None
