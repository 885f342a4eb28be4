"""The launcher's main loop, which makes the pod's engines match its assignment.

The loop gives each engine a goal (Serve, Vacate, Sleep or End), starts the assigned engine if it is
missing, and publishes the pod's state. All of this runs on the main thread. Other threads only read
the results.

An ordinary pod's assignment never changes, so it has one engine, and the pod ends with that engine.
"""

import itertools
import logging
import time
from dataclasses import dataclass

from shardlift.container.assignment import Assignment, Assignments, PodTask
from shardlift.container.endpoints import ChangeNotifier
from shardlift.container.memory import memory_for_parking
from shardlift.container.workspace import Workspace
from shardlift.contract.admission import Presence
from shardlift.contract.assignments import EngineFailure, EngineName, PoolState, PoolTask
from shardlift.contract.pod_state import AssignedEngine
from shardlift.contract.reports import Problem
from shardlift.errors import ShardliftError
from shardlift.launcher.engine import PodEngine
from shardlift.launcher.engine_log import lacked_free_memory
from shardlift.launcher.health import VllmEndpoint
from shardlift.launcher.pool.fixed_paths import FixedPaths
from shardlift.launcher.pool.folders import Folders
from shardlift.launcher.pool.goals import next_goals
from shardlift.launcher.pool.importer import Importer
from shardlift.launcher.pool.parking import Parking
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


class PodLauncher:
    """Holds a pod's engines, and runs the loop that manages them."""

    def __init__(self, task: PodTask, workspace: Workspace, importer: Importer | None) -> None:
        """`importer` forks engines that have vLLM imported. Without it, each imports vLLM."""
        self._workspace, self._importer = workspace, importer
        self._most_parked = task.parked if isinstance(task, PoolTask) else 0
        self._assignments = Assignments(task, workspace.assignment)
        self._folders = Folders(workspace)
        self._assignment: Assignment | None = None
        self._identity = AssignedEngine()
        self._engines: list[PodEngine] = []
        """The pod's engines, the least recently used first."""
        self._failures: dict[EngineName, EngineFailure] = {}
        self._why_not_woken: str | None = None
        """The error that ended the assigned model's parked engine, if there was one."""
        self._retry_at, self._pause = 0.0, 1.0
        self._changes, self._updated_at = ChangeNotifier(), time.monotonic()
        self.terminating = self._hurried = False
        self.published_changes = ChangeNotifier()
        """Announces each change of `published`, which ends the long polls on the probe port."""
        self.published = self._describe()

    def run(self) -> None:
        """Runs the loop until the pod is terminating and all its engines have ended."""
        seen = -1
        while self._engines or not self.terminating:
            self._changes.wait_since(seen, self._assignments.poll_seconds)
            assignment = self._assignments.read()
            is_due = time.monotonic() - self._updated_at >= _UPDATE_SECONDS
            if is_due or assignment is not self._assignment or seen != self._changes.count:
                seen, self._updated_at = self._changes.count, time.monotonic()
                self._update(assignment)

    def terminate(self, hurried: bool = False) -> None:
        """Asks the pod to drain and exit. With `hurried`, the drain waits for nothing."""
        self.terminating, self._hurried = True, self._hurried or hurried
        self._changes.announce()

    def is_alive(self) -> bool:
        stuck = any(engine.status.is_stuck() for engine in self._engines)
        return not stuck and time.monotonic() - self._updated_at < STUCK_SECONDS

    def _update(self, assignment: Assignment | None) -> None:
        self._assignment = assignment
        for engine in [each for each in self._engines if each.ended]:
            self._engines.remove(engine)
            self._note_end(engine)
        if self.terminating:
            for engine in self._engines:
                engine.status.terminate(self._hurried)
        else:
            if self._importer:
                self._importer.keep_running()
            self._follow(assignment)
            self._set_goals()
            if assignment and self._may_start():
                self._engines.append(self._start(assignment))
        self._folders.keep_only(frozenset({self._identity, *(e.identity for e in self._engines)}))
        if (published := self._describe()) != self.published:
            self.published = published
            self.published_changes.announce()

    def _follow(self, assignment: Assignment | None) -> None:
        """Tells the loader which engine is assigned, and creates its folders if it is a new one."""
        name = assignment.engine if assignment else None
        if name != self._identity.engine:
            log.info("assigned: %s", f"{name.deployment}, {name.revision}" if name else "nothing")
            usable = [each.identity for each in self._engines if each.goal != "End"]
            known = next((each for each in usable if each.engine == name), None)
            self._identity = known or (self._folders.make(name) if name else AssignedEngine())
            self._workspace.write(self._identity)
            self._retry_at, self._pause, self._why_not_woken = 0.0, 1.0, None
        if assignment and (engine := self._assigned()) and engine.assignment is not assignment:
            engine.assignment = assignment
            self._changes.announce()

    def _assigned(self) -> PodEngine | None:
        return next((each for each in self._engines if each.identity == self._identity), None)

    def _set_goals(self) -> None:
        assigned = self._assigned()
        for engine in self._engines:
            engine.parking.other_engines = len(self._engines) - 1
        snapshots = [engine.snapshot(engine is assigned) for engine in self._engines]
        spare_bytes = 0 if all(each.assigned for each in snapshots) else memory_for_parking()
        goals = next_goals(snapshots, self._most_parked, spare_bytes)
        for engine, goal in zip(self._engines, goals, strict=True):
            engine.aim(goal)
        self._engines = sorted(self._engines, key=lambda engine: engine.goal == "Serve")

    def _may_start(self) -> bool:
        """Whether the assigned engine is missing, and nothing keeps it from starting."""
        is_importing = self._importer is not None and self._importer.platform is None
        if self._assigned() or is_importing or time.monotonic() < self._retry_at:
            return False
        return all(engine.snapshot(assigned=False).is_parked for engine in self._engines)

    def _start(self, assignment: Assignment) -> PodEngine:
        own, fork, parking = self._workspace.of(self._identity), None, Parking()
        if self._importer and (platform := self._importer.platform):
            own = own.model_copy(update={"http_port": self._free_port()})
            fork = self._importer.fork if platform.forks else None
            parking = Parking(allowed=self._most_parked > 0, offloads=platform.sleeps)
        return PodEngine(
            assignment,
            self._identity,
            own,
            FixedPaths(self._workspace, own),
            self._changes,
            fork=fork,
            parking=parking,
            why_not_woken=self._why_not_woken,
        )

    def _free_port(self) -> int:
        taken = {engine.workspace.http_port for engine in self._engines}
        ports = itertools.count(self._workspace.first_engine_port)
        return next(port for port in ports if port not in taken)

    def _note_end(self, engine: PodEngine) -> None:
        """Handles an engine's end, which also ends an ordinary pod, with the engine's error."""
        name, error = engine.identity.engine, engine.error
        if name is None:
            self.terminating = True
            if error:
                engine.status.update(failure=_problem(error))
                raise error
        elif error:
            self._recover(engine, name, _problem(error))

    def _recover(self, engine: PodEngine, name: EngineName, problem: Problem) -> None:
        """Handles the failure of a pool's engine. A failure to serve delays the next start."""
        log.warning("%s has ended: %s", name.deployment, problem.message)
        if engine.parking.asleep and engine.identity == self._identity:
            self._why_not_woken = problem.message
        if engine.parking.asleep or engine.goal != "Serve":
            return  # if the model is assigned, a new engine starts at once
        if self._engines and lacked_free_memory(problem):
            # End the least recently used engine, since even a parked one holds some GPU memory.
            self._engines[0].aim("End")
            return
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
                each.identity.engine
                for each in self._engines
                if each.goal == "Sleep" and each.identity.engine
            ),
        )
        presence, endpoint, is_serving = Presence(names=()), None, False
        if assigned and (is_serving := assigned.is_serving()):
            if assigned.identity.engine:
                self._failures.pop(assigned.identity.engine, None)
            endpoint, start = assigned.endpoint, assigned.status.state
            presence = Presence(
                deployment=assigned.task.deployment or "",
                port=assigned.workspace.http_port,
                names=(assigned.task.served_name, *assigned.status.adapter_names),
            )
            if start.assigned_at == at:
                known = {"ready_at": start.ready_at, "start": start.start, "idle": assigned.idle}
                state = state.model_copy(update=known)
        can_take_model = self._importer is not None and self._importer.is_ready
        ready = not self.terminating and (is_serving or can_take_model)
        failures = tuple(self._failures.values())
        return Published(ready, presence, state.model_copy(update={"failures": failures}), endpoint)


def _problem(error: ShardliftError) -> Problem:
    return Problem(reason=error.reason, message=str(error)[:_MESSAGE_LENGTH])
