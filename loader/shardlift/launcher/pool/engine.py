"""One engine of a pool's pod, with the thread that starts it, puts it to sleep and wakes it."""

import json
import logging
import threading
import time

from shardlift.container.endpoints import ChangeNotifier
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import IDLE_SECONDS
from shardlift.contract.engine_control import ControlRequest, WorkerMemory
from shardlift.contract.pod_state import AssignedEngine
from shardlift.contract.reports import Problem
from shardlift.contract.tasks import ServeTask
from shardlift.errors import ShardliftError
from shardlift.launcher.attempt import PoolHooks, Running, serve
from shardlift.launcher.control import Call
from shardlift.launcher.first_request import Post
from shardlift.launcher.health import VllmEndpoint
from shardlift.launcher.pool.fixed_paths import FixedPaths
from shardlift.launcher.pool.goals import EngineSnapshot, Goal
from shardlift.launcher.pool.parking_memory import can_wake, freed_bytes, sleep_bytes
from shardlift.launcher.pool.wake_check import Sample, difference, read_sample, sample_requests
from shardlift.launcher.server import Fork
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.supervision import Terminated

_POLL_SECONDS: dict[Goal, float] = {"Serve": 0.05, "Vacate": 0.005, "Sleep": 0.5, "End": 0}
_SLEEP_SECONDS, _WAKE_SECONDS = 600, 120

log = logging.getLogger(__name__)


class PooledEngine:
    """One model's vLLM in a pool's pod.

    The pod's main thread sets the engine's goal, and the engine's own thread works towards it.
    """

    def __init__(
        self,
        task: ServeTask,
        tenant: AssignedEngine,
        workspace: Workspace,
        paths: FixedPaths,
        changes: ChangeNotifier,
        *,
        assigned_at: float,
        fork: Fork | None,
        parks: bool,
        offloads: bool,
        why_not_woken: str | None,
    ) -> None:
        """Starts the engine's thread, which starts vLLM.

        `parks` says that the pool keeps engines asleep, and `offloads` that sleeping moves the
        weights from the device to host memory. `why_not_woken` is why this model's parked engine
        could not be used, if it had one.
        """
        # Ray listens on fixed ports, so a parked Ray engine would block the next one.
        self._parks = parks and task.executor == "Native"
        self._offloads = offloads and self._parks
        if self._offloads:  # sleep mode turns some of vLLM's fast paths off, so only if needed
            arguments = (*task.engine_args, "--enable-sleep-mode")
            task = task.model_copy(update={"engine_args": arguments})
        self.task, self.tenant, self.workspace = task, tenant, workspace
        self.status = LauncherStatus(workspace, time.time(), changes)
        self.status.update(start="Warm", assigned_at=assigned_at, why_not_woken=why_not_woken)
        self.assigned_at = assigned_at
        self.goal: Goal = "Serve"
        self.endpoint: VllmEndpoint | None = None
        """The address of this engine's vLLM. None until it has started."""
        self.idle = self.asleep = self.ended = False
        self.problem: Problem | None = None
        self._reached = self._switching = self._has_slept = False
        self._others = 0
        """How many other engines the pod has."""
        self._others_at_shortage: int | None = None
        """How many other engines the pod had when this one last lacked GPU memory for a wake."""
        self._awake_memory: list[WorkerMemory] = []
        """Each worker's memory, as measured just before the sleep."""
        self._wake_bytes: list[int] = []
        """For each worker, the most GPU memory that a sleep has freed."""
        self._goal_lock = threading.Lock()
        self._paths = paths
        self._sleep_bytes: int | None = 0
        self._first_sample: tuple[Post, Sample] | None = None
        self._wanted_at: float | None = None
        pooling = PoolHooks(fork, self._check, self._use, lambda: self._switching, paths.of)
        threading.Thread(target=self._run, args=(pooling,), daemon=True).start()

    def aim(self, goal: Goal) -> None:
        """Sets the goal that the engine's thread works towards."""
        if goal != self.goal:
            log.info("%s: %s", self.task.deployment, goal.lower())
            with self._goal_lock:
                self.goal, self._reached = goal, False
            self.status.changes.announce()

    def count_others(self, others: int) -> None:
        """Sets how many other engines the pod has. When that drops, a blocked wake is retried."""
        self._others = others

    def seen(self, assigned: bool) -> EngineSnapshot:
        """Returns the engine's current state, as `next_goals` needs it."""
        needed = 0 if self.asleep else self._sleep_bytes
        can_park = self._first_sample is not None  # the check after a wake needs a sample
        return EngineSnapshot(
            self.goal,
            self._reached,
            assigned,
            started=self.endpoint is not None,
            sleep_bytes=needed if can_park else None,
            lacks_gpu_memory=assigned and self._others_at_shortage == self._others,
        )

    def is_serving(self) -> bool:
        return self.goal == "Serve" and self._reached and self.status.is_serving()

    def _run(self, pooling: PoolHooks) -> None:
        try:
            serve(self.task, self.workspace, self.status, pooling)
        except ShardliftError as error:
            self.problem = Problem(reason=error.reason, message=str(error))
        except Exception as error:  # one model's error must not stop the pod
            log.exception("running %s failed", self.task.deployment)
            self.problem = Problem(reason="LauncherFailed", message=repr(error))
        finally:
            self.ended = True
            self.status.changes.announce()

    def _check(self) -> None:
        if self.goal == "End" or (self.asleep and self.status.terminating):
            raise Terminated
        if self.endpoint is None:
            self.status.update(assigned_at=self.assigned_at)

    def _use(self, running: Running) -> None:
        if self._parks:
            self._first_sample = self._take_first_sample(running)
        self.endpoint = running.endpoint
        while not self.status.terminating:
            self._pursue(self.goal, running)
        self._check()

    def _pursue(self, goal: Goal, running: Running) -> None:
        """Repeats the goal's step until the goal changes. A step returns True when it is done."""
        step = {"Serve": self._serve, "Vacate": self._vacate}.get(goal, self._sleep)

        def is_superseded() -> bool:
            if self.goal != goal or self.status.terminating:
                return True
            if step(running) and not self._reached:
                with self._goal_lock:
                    self._reached = self.goal == goal
                self.status.changes.announce()
            return False

        running.supervisor.wait(is_superseded, _POLL_SECONDS[goal])

    def _serve(self, running: Running) -> bool:
        """Wakes the engine if needed, lets it accept requests, and tracks whether it is idle."""
        status, assigned_at = self.status, self.assigned_at
        is_back = self.asleep or status.state.assigned_at != assigned_at
        if is_back and self._wanted_at is None:
            self._wanted_at = time.time()
        if self.asleep:
            if self._waits_for_gpu_memory(running):
                return False
            self._wake(running)
        if not running.adapters.follow() and not self._reached:
            return False
        if not self._reached:
            running.traffic.stop_declining()
        if began := self._wanted_at:
            now, self._wanted_at, self.idle = time.time(), None, False
            times = {"started_at": began, "ready_at": now, "assigned_at": assigned_at}
            phases = {"wake": round(now - began, 3)}
            status.update(start="Parked", phases=phases, why_not_woken=None, **times)
            status.changes.announce()
        quiet_since = max(running.traffic.last_request_at(), status.state.ready_at or 0)
        idle = running.traffic.is_idle() and time.time() - quiet_since >= IDLE_SECONDS
        if idle != self.idle:
            self.idle = idle
            status.changes.announce()
        return True

    def _vacate(self, running: Running) -> bool:
        """Declines new requests. Once the rest have finished, measures what a sleep would need."""
        self._wanted_at = self._others_at_shortage = None
        running.traffic.start_declining()
        if not running.traffic.is_idle() or running.adapters.is_changing():
            return False
        if self._offloads and not (self.asleep or self._reached):
            self._awake_memory = workers = self._measure(running)
            self._sleep_bytes = sleep_bytes(workers, self._has_slept) if workers else None
        return True

    def _sleep(self, running: Running) -> bool:
        if not self.asleep:
            self.asleep = self._has_slept = True
            self._order(running, ControlRequest(verb="Sleep"), _SLEEP_SECONDS)
            if self._offloads:
                freed = freed_bytes(self._awake_memory, self._measure(running))
                self._wake_bytes = list(map(max, freed, self._wake_bytes or freed))
        return True

    def _waits_for_gpu_memory(self, running: Running) -> bool:
        """Whether another parked engine must end before this one fits on its GPUs again."""
        others = self._others
        if self._offloads and others and others != self._others_at_shortage:
            fits = can_wake(self._measure(running), self._wake_bytes)
            self._others_at_shortage = None if fits else others
            if self._others_at_shortage:
                log.info("%s needs the GPU memory of a parked engine", self.task.deployment)
                self.status.changes.announce()
        return others == self._others_at_shortage

    def _measure(self, running: Running) -> list[WorkerMemory]:
        """Returns each worker's memory. Empty if vLLM cannot measure it, which prevents parking."""
        call = self._call(running, ControlRequest(verb="Measure"), _WAKE_SECONDS)
        if call.failure:
            log.warning("cannot measure the memory of %s: %s", self.task.deployment, call.failure)
            return []
        return [WorkerMemory.model_validate(each) for each in json.loads(call.answer)]

    def _wake(self, running: Running) -> None:
        self._paths.point_links()
        self._order(running, ControlRequest(verb="Wake"), _WAKE_SECONDS)
        self._check_wake(running)
        self.asleep, self._others_at_shortage = False, None

    def _take_first_sample(self, running: Running) -> tuple[Post, Sample] | None:
        for post in sample_requests(running.endpoint.task, running.endpoint.model):
            if not (call := self._call(running, post, _WAKE_SECONDS)).failure:
                return post, read_sample(call.answer)
        log.warning("%s refused a sample request, so it will not be parked", self.task.deployment)
        return None

    def _check_wake(self, running: Running) -> None:
        if self._first_sample:
            post, before = self._first_sample
            call = self._call(running, post, _WAKE_SECONDS)
            if how := call.failure or difference(before, read_sample(call.answer)):
                raise ShardliftError(f"vLLM answered differently after its wake: {how}")

    def _order(self, running: Running, order: ControlRequest, seconds: float) -> None:
        self._switching = True
        failure = self._call(running, order, seconds).failure
        self._switching = False
        if failure:
            raise ShardliftError(f"vLLM did not {order.verb.lower()}: {failure}")

    def _call(self, running: Running, what: ControlRequest | Post, seconds: float) -> Call:
        call = Call(running.endpoint, what, seconds, self.status.changes.announce)
        running.supervisor.wait(lambda: call.ended, 0.1)
        return call
