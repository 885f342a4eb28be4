"""One model's vLLM, with the thread that starts it, serves with it, parks it and drains it."""

import logging
import threading
import time

from shardlift.artifact.compatibility import LayoutDiffers
from shardlift.container.assignment import Assignment
from shardlift.container.endpoints import ChangeNotifier
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import IDLE_SECONDS
from shardlift.contract.pod_state import AssignedEngine
from shardlift.errors import ShardliftError
from shardlift.launcher.attempt import Attempt, Running
from shardlift.launcher.health import VllmEndpoint
from shardlift.launcher.pool.fixed_paths import FixedPaths
from shardlift.launcher.pool.goals import EngineSnapshot, Goal
from shardlift.launcher.pool.parking import Parking
from shardlift.launcher.server import Fork
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.supervision import Terminated

_POLL_SECONDS: dict[Goal, float] = {"Serve": 0.05, "Vacate": 0.005, "Sleep": 0.5, "End": 0}

log = logging.getLogger(__name__)


class PodEngine:
    """One model's vLLM in this pod.

    The pod's main thread sets the engine's goal and assignment, and the engine's own thread works
    towards them. In an ordinary pod, the goal is always to serve.
    """

    def __init__(
        self,
        assignment: Assignment,
        identity: AssignedEngine,
        workspace: Workspace,
        paths: FixedPaths,
        changes: ChangeNotifier,
        *,
        fork: Fork | None,
        parking: Parking,
        why_not_woken: str | None,
    ) -> None:
        """Starts the engine's thread, which starts vLLM.

        `why_not_woken` is why this model's parked engine could not be used, if it had one.
        """
        arguments = (*assignment.task.engine_args, *parking.engine_args)
        self.task = assignment.task.model_copy(update={"engine_args": arguments})
        self.assignment, self.identity, self.workspace = assignment, identity, workspace
        self.parking, self._paths, self._fork = parking, paths, fork
        self.status = LauncherStatus(workspace, time.time(), changes)
        if assignment.engine:
            self.status.update(start="Warm", assigned_at=assignment.at, why_not_woken=why_not_woken)
        self.goal: Goal = "Serve"
        self.endpoint: VllmEndpoint | None = None
        """The address of this engine's vLLM. None until it has started."""
        self.idle = self.ended = self._reached = False
        self.error: ShardliftError | None = None
        """Why the engine has ended, unless it was told to."""
        self._goal_lock = threading.Lock()
        self._wanted_at: float | None = None
        threading.Thread(target=self._run, daemon=True).start()

    def aim(self, goal: Goal) -> None:
        """Sets the goal that the engine's thread works towards."""
        if goal != self.goal:
            log.info("%s: %s", self.task.deployment, goal.lower())
            with self._goal_lock:
                self.goal, self._reached = goal, False
            self.status.changes.announce()

    def snapshot(self, assigned: bool) -> EngineSnapshot:
        """Returns the engine's current state, as `next_goals` needs it."""
        return EngineSnapshot(
            self.goal,
            self._reached,
            assigned,
            started=self.endpoint is not None,
            sleep_bytes=self.parking.bytes_to_sleep(),
            lacks_gpu_memory=assigned and self.parking.lacks_gpu_memory(),
        )

    def is_serving(self) -> bool:
        return self.goal == "Serve" and self.status.is_serving()

    def _run(self) -> None:
        try:
            while self._attempt():
                pass
        except ShardliftError as error:
            self.error = error
        except Exception as error:  # the pod decides whether an engine's failure ends it
            log.exception("running %s failed", self.task.served_name)
            self.error = ShardliftError(repr(error), "LauncherFailed", transient=True)
        finally:
            self.ended = True
            self.status.changes.announce()

    def _attempt(self) -> bool:
        """Runs vLLM once, and returns whether to start it again. Raises ShardliftError if it fails.

        vLLM is started again in two cases: with other weights if the shards do not fit, and with
        spawned workers if a forked worker could not use its device.
        """
        status, self.endpoint, self._reached = self.status, None, False
        attempt = Attempt(self.task, self.workspace, status, self._paths.of, self._fork)
        try:
            with attempt.running(
                check=self._check,
                adapters=lambda: self.assignment.task.adapters,
                is_switching=lambda: self.parking.is_switching,
            ) as running:
                self._use(running)
        except Terminated:
            pass
        except LayoutDiffers as difference:
            status.fall_back(str(difference))
            return True
        except ShardliftError:
            if not attempt.log.forked_too_late or status.state.spawn:
                raise
            log.warning("a forked worker could not use its device; starting workers afresh")
            status.update(spawn=True)
            return True
        return False

    def _check(self) -> None:
        """Ends the attempt if the engine must stop, and has no requests to drain."""
        if self.goal == "End" or (self.parking.asleep and self.status.terminating):
            raise Terminated
        if self.endpoint is None:
            self.status.update(assigned_at=self.assignment.at)

    def _use(self, running: Running) -> None:
        """Works towards each goal in turn, until this pod or another in its group must drain."""
        self.parking.take_first_sample(running)
        self.endpoint = running.endpoint
        while not self._must_drain(running):
            self._pursue(self.goal, running)
        self._check()

    def _must_drain(self, running: Running) -> bool:
        return self.status.terminating or running.group.draining

    def _pursue(self, goal: Goal, running: Running) -> None:
        """Repeats the goal's step until the goal changes. A step returns True when it is done."""
        step = {"Serve": self._serve, "Vacate": self._vacate}.get(goal, self.parking.sleep)

        def is_superseded() -> bool:
            if self.goal != goal or self._must_drain(running):
                return True
            if step(running) and not self._reached:
                with self._goal_lock:
                    self._reached = self.goal == goal
                self.status.changes.announce()
            return False

        running.supervisor.wait(is_superseded, _POLL_SECONDS[goal])

    def _serve(self, running: Running) -> bool:
        """Wakes the engine if needed, follows its adapters, and lets it accept requests."""
        status, assigned_at = self.status, self.assignment.at
        is_back = self.parking.asleep or status.state.assigned_at != assigned_at
        if is_back and self._wanted_at is None:
            self._wanted_at = time.time()
        if self.parking.asleep:
            if self.parking.waits_for_gpu_memory(running):
                return False
            self._paths.point_links()
            self.parking.wake(running)
        if not running.adapters.follow() and not self._reached:
            return False
        if began := self._wanted_at:
            now, self._wanted_at, self.idle = time.time(), None, False
            times = {"started_at": began, "ready_at": now, "assigned_at": assigned_at}
            phases = {"wake": round(now - began, 3)}
            status.update(start="Parked", phases=phases, why_not_woken=None, **times)
            status.changes.announce()
        if not self._reached:
            running.traffic.stop_declining()
            status.set_ready(True)
        quiet_since = max(running.traffic.last_request_at(), status.state.ready_at or 0)
        idle = time.time() - quiet_since >= IDLE_SECONDS and running.traffic.is_idle()
        if idle != self.idle:
            self.idle = idle
            status.changes.announce()
        return True

    def _vacate(self, running: Running) -> bool:
        """Declines new requests. Once the rest have finished, measures what a sleep would need."""
        self._wanted_at = None
        self.status.set_ready(False)
        running.traffic.start_declining()
        if not running.traffic.is_idle() or running.adapters.is_changing():
            return False
        if not self._reached:
            self.parking.measure_for_sleep(running)
        return True
