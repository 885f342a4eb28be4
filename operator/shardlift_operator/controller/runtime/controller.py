"""One pass over one resource of any kind: plan and write, record the status, delete.

A write often allows the next, and a refusal calls for a way round it, so a pass takes a few steps
of planning and writing before it records where they led. No fault ends it early. A child that
cannot be written is left out, and a spec that cannot be read or planned leaves the last good
revision in charge. Either way the status says why. Deletions come last, when it is known what was
written and recorded.
"""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from shardlift.contract.reports import Problem
from shardlift.errors import ShardliftError
from shardlift_operator.api.base import Resource
from shardlift_operator.controller.plan.base import Plan, Setbacks, Verdict
from shardlift_operator.controller.plan.changes import Changes, changes_for, may_delete
from shardlift_operator.controller.plan.conditions import standstill
from shardlift_operator.controller.render.objects import Object, is_terminating
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import Context, Reconciler
from shardlift_operator.controller.runtime.failures import Failure, Failures
from shardlift_operator.controller.runtime.reading import Reading, read_resource
from shardlift_operator.controller.runtime.status import StatusRecorder
from shardlift_operator.controller.runtime.writer import NotLeaderError, Writer

_STEPS_A_PASS = 6
_LOOKUP_SECONDS = 1.0
_FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.2, 20
log = logging.getLogger(__name__)


@dataclass
class _Memory:
    """What is kept of a resource between passes."""

    uid: str
    generation: int
    writer: Writer
    status: StatusRecorder
    backoff: float = 0.0


@dataclass
class _Step:
    """One plan, and what came of its writes."""

    plan: Plan
    changes: Changes
    spec_problem: Problem | None
    planned: bool = True
    """False when not even the last good revision could be planned."""
    unwritten: list[Object] = field(default_factory=list)
    changed_something: bool = False
    reported: Verdict | None = None


class Controller:
    def __init__(
        self,
        context: Context,
        reconcilers: Iterable[Reconciler[Any]],
        is_leader: Callable[[], bool] = lambda: True,
    ) -> None:
        self._context = context
        self._is_leader = is_leader
        self._reconcilers = {reconciler.kind.__name__: reconciler for reconciler in reconcilers}
        self._memories: dict[Key, _Memory] = {}

    async def handle(self, key: Key) -> float | None:
        """Returns the seconds after which another pass is needed, if one is."""
        metrics.RECONCILES.labels(key.kind).inc()
        item = self._context.cache.get(key)
        if item is None or is_terminating(item):
            self._forget(key)
            return None
        memory = self._memory(key, item)
        try:
            with metrics.DURATION.labels(key.kind).time():
                return await self._reconcile(key, item, memory)
        except NotLeaderError:
            return _FIRST_BACKOFF_SECONDS
        except Exception as error:
            log.exception("cannot finish a pass over %s", "/".join(key))
            await self._report_defect(key, item, memory, error)
            return _back_off(key, memory)

    async def _report_defect(
        self, key: Key, item: Object, memory: _Memory, error: Exception
    ) -> None:
        try:
            stored, now = (
                read_resource(self._reconcilers[key.kind].kind, item).resource,
                self._context.clock(),
            )
            latest = memory.status.latest(stored)
            memory.status.note(
                latest, standstill(latest.status, Verdict.stalled(_defect(error))), now
            )
            await memory.status.record(stored, now)
        except Exception:
            log.exception("cannot say so in the status of %s", "/".join(key))

    def forget_all(self) -> None:
        for key in list(self._memories):
            self._forget(key)

    def _forget(self, key: Key) -> None:
        self._reconcilers[key.kind].forget(key)
        self._memories.pop(key, None)
        self._context.queue.forget(key)
        self._context.rereads.forget(key)

    def _memory(self, key: Key, item: Object) -> _Memory:
        uid, generation = item["metadata"]["uid"], item["metadata"]["generation"]
        memory = self._memories.get(key)
        if memory is None or memory.uid != uid:
            self._forget(key)
            writer = Writer(self._context, self._is_leader)
            memory = self._memories[key] = _Memory(uid, generation, writer, StatusRecorder(writer))
        if memory.generation != generation:
            memory.generation, memory.writer.failures = generation, Failures()
        return memory

    async def _reconcile(self, key: Key, item: Object, memory: _Memory) -> float | None:
        writer, now = memory.writer, self._context.clock()
        started = time.thread_time()
        reading = read_resource(self._reconcilers[key.kind].kind, item)
        observed = memory.status.latest(reading.resource).status.observed_generation
        unanswered = 0 < observed < memory.generation
        for _ in range(_STEPS_A_PASS):
            step = await self._step(key, reading, memory, now, started)
            unanswered &= not step.changed_something
            # An edit often needs one answer from the store, which is worth a moment's wait.
            waits = unanswered and step.plan.verdict.state == "Reconciling"
            if step.changes.deletions or not (
                step.changed_something
                or (waits and await self._context.queue.news(key, _LOOKUP_SECONDS))
            ):
                break
            started = time.thread_time()
        recorded = await memory.status.record(reading.resource, now)
        unwanted = [c for c in step.changes.deletions if may_delete(c, step.unwritten, recorded)]
        await writer.delete(reading.resource, [*unwanted, *step.plan.pod_deletions])
        writer.failures.drop_due(now)

        failures, delays = writer.failures.standing(now), [step.plan.requeue]
        if failures:
            metrics.ERRORS.labels(key.kind).inc(not all(each.refused for each in failures))
            delays.append(min(each.retry_at for each in failures) - self._context.clock())
        if _verdict(step, failures) != step.reported:
            delays.append(0)  # to report what came of the deletions
        if recorded and step.spec_problem == reading.problem:
            memory.backoff = 0
        else:
            delays.append(_back_off(key, memory))
        return min((delay for delay in delays if delay is not None), default=None)

    async def _step(
        self, key: Key, reading: Reading, memory: _Memory, now: float, started: float
    ) -> _Step:
        """`started` is the thread's CPU time when this stretch of computing began."""
        reconciler, writer = self._reconcilers[key.kind], memory.writer
        resource, refused = memory.status.latest(reading.resource), _refused(writer.failures, now)
        step = self._plan(key, resource, Setbacks(reading.problem, refused), now)
        self._context.queue.charge(key, time.thread_time() - started)
        if await self._context.rereads.read(key):
            step = self._plan(key, resource, Setbacks(reading.problem, refused), now)
        await writer.annotate(step.plan.pod_annotations)
        await writer.stop(step.changes.stops)
        await writer.make_secrets(resource, step.plan.random_secrets)
        writes = writer.sent
        await writer.assign(step.plan.pod_assignments)
        step.unwritten = await writer.write(resource, step.changes.writes)
        step.changed_something = writer.sent > writes or _refused(writer.failures, now) != refused
        step.reported = _verdict(step, writer.failures.standing(now))
        plan = replace(step.plan, verdict=step.reported)
        if step.planned:
            reconciler.adopt(key, plan)
        else:
            reconciler.forget(key)
        memory.status.note(resource, plan, now)
        return step

    def _plan(self, key: Key, resource: Resource, setbacks: Setbacks, now: float) -> _Step:
        reconciler, problem = self._reconcilers[key.kind], setbacks.spec
        if isinstance(resource, reconciler.kind):
            try:
                cached = self._context.cache.children(key)
                children = self._context.rereads.with_confirmed_ends(key, cached)
                with self._context.planning(key, setbacks):
                    plan = reconciler.plan(resource, children, now)
                if plan.children is None:
                    return _Step(plan, Changes(), problem)
                return _Step(plan, changes_for(resource, plan.children, children), problem)
            except Exception as error:
                log.exception("cannot plan %s", "/".join(key))
                if problem is None:
                    return self._plan(key, resource, replace(setbacks, spec=_defect(error)), now)
        assert problem
        plan = standstill(resource.status, Verdict.stalled(problem))
        return _Step(plan, Changes(), problem, planned=False)


def _refused(failures: Failures, now: float) -> tuple[Object, ...]:
    return tuple(f.child for f in failures.standing(now) if f.refused and f.verb == "write")


def _verdict(step: _Step, failures: list[Failure]) -> Verdict:
    verdict = step.plan.verdict
    if step.spec_problem:
        return Verdict.stalled(step.spec_problem)
    if failures and failures[0].refused:
        return Verdict.stalled(failures[0].problem)
    if failures and verdict.state != "Stalled":
        problem = failures[0].problem
        return Verdict("Reconciling", verdict.phase, problem.reason, problem.message)
    return verdict


def _defect(error: Exception) -> Problem:
    if isinstance(error, ShardliftError):
        return Problem(reason=error.reason, message=str(error))
    return Problem(
        reason="PlanningFailed",
        message=f"the operator failed on this resource with {type(error).__name__}: "
        f"{str(error)[:300]}. Undo the last change to it or to its children, and report this "
        "with the operator's log.",
    )


def _back_off(key: Key, memory: _Memory) -> float:
    metrics.ERRORS.labels(key.kind).inc()
    memory.backoff = min(memory.backoff * 2 or _FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
    return memory.backoff
