"""The main loop of a pool's pod, which makes its engines match its assignment.

The loop gives each engine its goal, starts the assigned engine if it is missing, and publishes the
pod's state. All of this runs on the main thread. Other threads only read the results.
"""

import logging
import time
from dataclasses import dataclass

from shardlift.container.assignment import (
    ASSIGNMENT_POLL_SECONDS,
    AssignmentFile,
    engine_name,
    task_in_pool,
)
from shardlift.container.endpoints import ChangeNotifier
from shardlift.container.memory import memory_for_parking
from shardlift.container.workspace import Workspace
from shardlift.contract.admission import Presence
from shardlift.contract.assignments import (
    EngineFailure,
    EngineName,
    PodAssignment,
    PoolState,
    PoolTask,
)
from shardlift.contract.pod_state import AssignedEngine
from shardlift.launcher.engine_log import lacked_free_memory
from shardlift.launcher.health import VllmEndpoint
from shardlift.launcher.pool.engine import PooledEngine
from shardlift.launcher.pool.fixed_paths import FixedPaths
from shardlift.launcher.pool.folders import Folders
from shardlift.launcher.pool.goals import next_goals
from shardlift.launcher.pool.importer import Importer
from shardlift.launcher.status import STUCK_SECONDS

_UPDATE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60
_FAILURES_KEPT = 8
_MESSAGE_LENGTH = 1500

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Published:
    """A snapshot of the pod's state, which the HTTP threads serve."""

    ready: bool
    presence: Presence
    state: PoolState
    endpoint: VllmEndpoint | None = None
    """The address of the engine that is serving, if there is one."""


class Pod:
    """Holds the engines of a pool's pod, and runs the loop that manages them."""

    def __init__(self, pool: PoolTask, workspace: Workspace, importer: Importer) -> None:
        self._pool, self._workspace, self._importer = pool, workspace, importer
        self._file, self._folders = AssignmentFile(workspace.assignment), Folders(workspace)
        self._assignment: PodAssignment | None = None
        self._tenant = AssignedEngine()
        self._engines: list[PooledEngine] = []
        """The pod's engines, the least recently used first."""
        self._failures: dict[EngineName, EngineFailure] = {}
        self._why_not_woken: str | None = None
        """The error that ended the assigned model's parked engine, if there was one."""
        self._retry_at, self._pause = 0.0, 1.0
        self._changes, self._updated_at = ChangeNotifier(), time.monotonic()
        self._terminating = False
        self.published_changes = ChangeNotifier()
        """Announces each change of `published`, which ends the long polls on the probe port."""
        self.published = self._describe()

    def run(self) -> None:
        """Runs the loop until `terminate` has been called and all engines have ended."""
        seen = -1
        while self._engines or not self._terminating:
            assignment = self._file.read()
            is_due = time.monotonic() - self._updated_at >= _UPDATE_SECONDS
            if is_due or assignment is not self._assignment or seen != self._changes.count:
                seen, self._updated_at = self._changes.count, time.monotonic()
                self._update(assignment)
            self._changes.wait_since(seen, ASSIGNMENT_POLL_SECONDS)

    def terminate(self) -> None:
        self._terminating = True
        self._changes.announce()

    def is_alive(self) -> bool:
        stuck = any(engine.status.is_stuck() for engine in self._engines)
        return not stuck and time.monotonic() - self._updated_at < STUCK_SECONDS

    def _update(self, assignment: PodAssignment | None) -> None:
        for engine in [each for each in self._engines if each.ended]:
            self._engines.remove(engine)
            self._note_end(engine)
        if self._terminating:
            self._assignment = assignment
            for engine in self._engines:
                if not engine.status.terminating:
                    engine.status.terminate()
        else:
            self._importer.keep_running()
            self._follow(assignment)
            self._set_goals()
            self._start_if_due()
        self._folders.keep_only(frozenset({self._tenant, *(e.tenant for e in self._engines)}))
        if (published := self._describe()) != self.published:
            self.published = published
            self.published_changes.announce()

    def _follow(self, assignment: PodAssignment | None) -> None:
        """Tells the loader which engine is assigned, and creates its folders if it is a new one."""
        self._assignment, name = assignment, engine_name(assignment) if assignment else None
        if name != self._tenant.engine:
            log.info("assigned: %s", f"{name.deployment}, {name.revision}" if name else "nothing")
            known = [e.tenant for e in self._engines if e.tenant.engine == name and e.goal != "End"]
            self._tenant = (
                known[0] if known else self._folders.make(name) if name else AssignedEngine()
            )
            self._workspace.write(self._tenant)
            self._retry_at, self._pause, self._why_not_woken = 0.0, 1.0, None
        if assignment and (engine := self._assigned()) and engine.assigned_at != assignment.at:
            engine.assigned_at = assignment.at
            self._changes.announce()

    def _assigned(self) -> PooledEngine | None:
        return next((each for each in self._engines if each.tenant == self._tenant), None)

    def _set_goals(self) -> None:
        assigned = self._assigned()
        for engine in self._engines:
            engine.count_others(len(self._engines) - 1)
        seen = [engine.seen(engine is assigned) for engine in self._engines]
        spare_bytes = 0 if all(each.assigned for each in seen) else memory_for_parking()
        goals = next_goals(seen, self._pool.parked, spare_bytes)
        for engine, goal in zip(self._engines, goals, strict=True):
            engine.aim(goal)
        self._engines = sorted(self._engines, key=lambda engine: engine.goal == "Serve")

    def _start_if_due(self) -> None:
        assignment, platform = self._assignment, self._importer.platform
        if not assignment or not platform or self._assigned() or time.monotonic() < self._retry_at:
            return
        if not all(engine.seen(assigned=False).is_parked for engine in self._engines):
            return
        first, taken = self._workspace.first_engine_port, self._engines
        ports = {*range(first, first + len(taken) + 1)} - {e.workspace.http_port for e in taken}
        own = self._workspace.of(self._tenant).model_copy(update={"http_port": min(ports)})
        engine = PooledEngine(
            task_in_pool(assignment, self._pool),
            self._tenant,
            own,
            FixedPaths(self._workspace, own),
            self._changes,
            assigned_at=assignment.at,
            fork=self._importer.fork if platform.forks else None,
            parks=self._pool.parked > 0,
            offloads=platform.sleeps,
            why_not_woken=self._why_not_woken,
        )
        self._engines.append(engine)

    def _note_end(self, engine: PooledEngine) -> None:
        """Handles an engine's end. A failure to serve is recorded, and delays the next start."""
        name, problem = engine.tenant.engine, engine.problem
        if not name or not problem:
            return
        log.warning("%s has ended: %s", name.deployment, problem.message)
        if engine.asleep and engine.tenant == self._tenant:
            self._why_not_woken = problem.message[:_MESSAGE_LENGTH]
        if engine.asleep or engine.goal != "Serve":
            return  # if the model is assigned, a new engine starts at once
        if self._engines and lacked_free_memory(problem):
            # the least recently used: even parked, it holds GPU memory for its CUDA context
            self._engines[0].aim("End")
            return
        problem = problem.model_copy(update={"message": problem.message[:_MESSAGE_LENGTH]})
        engine.status.update(failure=problem)
        earlier = [each for each in self._failures.items() if each[0] != name]
        failure = EngineFailure(engine=name, problem=problem, at=time.time())
        self._failures = dict([*earlier, (name, failure)][-_FAILURES_KEPT:])
        self._retry_at = time.monotonic() + self._pause
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)

    def _describe(self) -> Published:
        assigned, at = self._assigned(), self._assignment.at if self._assignment else None
        others = [each for each in self._engines if each is not assigned]
        state = PoolState(
            assigned_at=at,
            vacating=any(each.goal == "Vacate" for each in others),
            parked=tuple(
                each.tenant.engine
                for each in self._engines
                if each.goal == "Sleep" and each.tenant.engine
            ),
        )
        presence, endpoint = Presence(deployment="", names=()), None
        if assigned and assigned.is_serving() and (name := assigned.tenant.engine):
            self._failures.pop(name, None)
            endpoint, start = assigned.endpoint, assigned.status.state
            presence = Presence(
                deployment=name.deployment,
                port=assigned.workspace.http_port,
                names=(assigned.task.served_name, *assigned.status.adapter_names),
            )
            if start.assigned_at == at:
                known = {"ready_at": start.ready_at, "start": start.start, "idle": assigned.idle}
                state = state.model_copy(update=known)
        failures = tuple(self._failures.values())
        ready = not self._terminating and (self._importer.is_ready or endpoint is not None)
        return Published(ready, presence, state.model_copy(update={"failures": failures}), endpoint)
