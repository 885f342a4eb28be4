"""Reconciles one resource of any kind: plans and writes, records the status, then deletes.

One write often allows the next, and a refused write calls for a plan that avoids it. So a
reconciliation repeats planning and writing a few times before it records the status. No error ends
it early. A child that cannot be written is left out, and if the spec cannot be read or planned, the
last good revision goes on serving. Either way the status says why. Deletions come last, when it is
known what was written and recorded.
"""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Resource
from shardlift_operator.controller.plan.base import KnownProblems, Plan, Verdict
from shardlift_operator.controller.plan.changes import ChildChanges, changes_for, may_delete
from shardlift_operator.controller.plan.conditions import verdict_only_plan
from shardlift_operator.controller.render.objects import Object, is_terminating
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext, Reconciler
from shardlift_operator.controller.runtime.failures import (
    WriteFailure,
    WriteFailures,
    defect_problem,
)
from shardlift_operator.controller.runtime.parsed_resource import ParsedResource, read_resource
from shardlift_operator.controller.runtime.status import StatusRecorder
from shardlift_operator.controller.runtime.writer import NotLeaderError, Writer

_MOST_STEPS = 6
_LOOKUP_SECONDS = 1.0
_FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.2, 20
log = logging.getLogger(__name__)


@dataclass
class _ResourceState:
    """What is kept for one resource between reconciliations."""

    uid: str
    generation: int
    writer: Writer
    status: StatusRecorder
    backoff: float = 0.0


@dataclass
class _AppliedPlan:
    """One plan, and the results of its writes."""

    plan: Plan
    changes: ChildChanges
    spec_problem: Problem | None
    planned: bool = True
    """False when not even the last good revision could be planned."""
    unwritten: list[Object] = field(default_factory=list)
    changed_something: bool = False
    reported: Verdict | None = None


class Controller:
    """Runs the reconciliations that the work queue hands out, with one reconciler for each kind."""

    def __init__(
        self,
        context: ControllerContext,
        reconcilers: Iterable[Reconciler[Any]],
        is_leader: Callable[[], bool] = lambda: True,
    ) -> None:
        self._context = context
        self._is_leader = is_leader
        self._reconcilers = {reconciler.kind.__name__: reconciler for reconciler in reconcilers}
        self._states: dict[Key, _ResourceState] = {}

    async def handle(self, key: Key) -> float | None:
        """Reconciles one resource. Returns the seconds until that is needed again, if it is."""
        metrics.RECONCILES.labels(key.kind).inc()
        item = self._context.cache.get(key)
        if item is None or is_terminating(item):
            self._forget(key)
            return None
        state = self._state_of(key, item)
        try:
            with metrics.DURATION.labels(key.kind).time():
                return await self._reconcile(key, item, state)
        except NotLeaderError:
            return _FIRST_BACKOFF_SECONDS
        except Exception as error:
            log.exception("cannot finish reconciling %s", "/".join(key))
            await self._report_defect(key, item, state, error)
            return _back_off(key, state)

    async def _report_defect(
        self, key: Key, item: Object, state: _ResourceState, error: Exception
    ) -> None:
        """Reports an unexpected exception in the resource's status, as Stalled."""
        try:
            stored, now = (
                read_resource(self._reconcilers[key.kind].kind, item).resource,
                self._context.clock(),
            )
            latest = state.status.latest(stored)
            state.status.note(
                latest,
                verdict_only_plan(latest.status, Verdict.stalled(defect_problem(error))),
                now,
            )
            await state.status.record(stored, now)
        except Exception:
            log.exception("cannot report that error in the status of %s", "/".join(key))

    def forget_all(self) -> None:
        for key in list(self._states):
            self._forget(key)

    def _forget(self, key: Key) -> None:
        self._reconcilers[key.kind].forget(key)
        self._states.pop(key, None)
        self._context.queue.forget(key)
        self._context.rereads.forget(key)

    def _state_of(self, key: Key, item: Object) -> _ResourceState:
        uid, generation = item["metadata"]["uid"], item["metadata"]["generation"]
        state = self._states.get(key)
        if state is None or state.uid != uid:
            self._forget(key)
            writer = Writer(self._context, self._is_leader)
            state = self._states[key] = _ResourceState(
                uid, generation, writer, StatusRecorder(writer)
            )
        if state.generation != generation:
            state.generation, state.writer.failures = generation, WriteFailures()
        return state

    async def _reconcile(self, key: Key, item: Object, state: _ResourceState) -> float | None:
        writer, now = state.writer, self._context.clock()
        started = time.thread_time()
        parsed = read_resource(self._reconcilers[key.kind].kind, item)
        observed = state.status.latest(parsed.resource).status.observed_generation
        edit_is_pending = 0 < observed < state.generation
        for _ in range(_MOST_STEPS):
            step = await self._step(key, parsed, state, now, started)
            edit_is_pending &= not step.changed_something
            # The plan for an edit often needs one answer from the store, which is worth a short
            # wait.
            waits = edit_is_pending and step.plan.verdict.state == "Reconciling"
            if step.changes.deletions or not (
                step.changed_something
                or (waits and await self._context.queue.wait_until_added(key, _LOOKUP_SECONDS))
            ):
                break
            started = time.thread_time()
        recorded = await state.status.record(parsed.resource, now)
        unwanted = [c for c in step.changes.deletions if may_delete(c, step.unwritten, recorded)]
        await writer.delete(parsed.resource, [*unwanted, *step.plan.pod_deletions])
        writer.failures.drop_due(now)

        failures, delays = writer.failures.to_report(now), [step.plan.requeue]
        if failures:
            metrics.ERRORS.labels(key.kind).inc(not all(each.refused for each in failures))
            delays.append(min(each.retry_at for each in failures) - self._context.clock())
        if _verdict(step, failures) != step.reported:
            delays.append(0)  # to report the results of the deletions
        if recorded and step.spec_problem == parsed.problem:
            state.backoff = 0
        else:
            delays.append(_back_off(key, state))
        return min((delay for delay in delays if delay is not None), default=None)

    async def _step(
        self, key: Key, parsed: ParsedResource, state: _ResourceState, now: float, started: float
    ) -> _AppliedPlan:
        """Makes one plan and sends its writes.

        `started` is the thread's CPU time when the computing for this step began. The work queue
        uses the time taken to throttle slow namespaces.
        """
        reconciler, writer = self._reconcilers[key.kind], state.writer
        resource, refused = state.status.latest(parsed.resource), _refused(writer.failures, now)
        step = self._plan(key, resource, KnownProblems(parsed.problem, refused), now)
        self._context.queue.charge(key, time.thread_time() - started)
        if await self._context.rereads.read(key):
            step = self._plan(key, resource, KnownProblems(parsed.problem, refused), now)
        await writer.annotate(step.plan.pod_annotations)
        await writer.stop(step.changes.stops)
        await writer.make_secrets(resource, step.plan.random_secrets)
        writes = writer.sent
        await writer.assign(step.plan.pod_assignments)
        step.unwritten = await writer.write(resource, step.changes.writes)
        step.changed_something = writer.sent > writes or _refused(writer.failures, now) != refused
        step.reported = _verdict(step, writer.failures.to_report(now))
        plan = replace(step.plan, verdict=step.reported)
        if step.planned:
            reconciler.adopt(key, plan)
        else:
            reconciler.forget(key)
        state.status.note(resource, plan, now)
        return step

    def _plan(
        self, key: Key, resource: Resource, problems: KnownProblems, now: float
    ) -> _AppliedPlan:
        """Runs the planner. If it raises, plans again as for a spec that cannot be used."""
        reconciler, problem = self._reconcilers[key.kind], problems.spec
        if isinstance(resource, reconciler.kind):
            try:
                cached = self._context.cache.children(key)
                children = self._context.rereads.with_confirmed_ends(key, cached)
                with self._context.planning(key, problems):
                    plan = reconciler.plan(resource, children, now)
                if plan.children is None:
                    return _AppliedPlan(plan, ChildChanges(), problem)
                return _AppliedPlan(plan, changes_for(resource, plan.children, children), problem)
            except Exception as error:
                log.exception("cannot plan %s", "/".join(key))
                if problem is None:
                    return self._plan(
                        key, resource, replace(problems, spec=defect_problem(error)), now
                    )
        assert problem
        plan = verdict_only_plan(resource.status, Verdict.stalled(problem))
        return _AppliedPlan(plan, ChildChanges(), problem, planned=False)


def _refused(failures: WriteFailures, now: float) -> tuple[Object, ...]:
    return tuple(f.child for f in failures.to_report(now) if f.refused and f.verb == "write")


def _verdict(step: _AppliedPlan, failures: list[WriteFailure]) -> Verdict:
    """Returns the plan's verdict, unless a problem with the spec or a failed write overrides it."""
    verdict = step.plan.verdict
    if step.spec_problem:
        return Verdict.stalled(step.spec_problem)
    if failures and failures[0].refused:
        return Verdict.stalled(failures[0].problem)
    if failures and verdict.state != "Stalled":
        problem = failures[0].problem
        return Verdict("Reconciling", verdict.phase, problem.reason, problem.message)
    return verdict


def _back_off(key: Key, state: _ResourceState) -> float:
    metrics.ERRORS.labels(key.kind).inc()
    state.backoff = min(state.backoff * 2 or _FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
    return state.backoff
