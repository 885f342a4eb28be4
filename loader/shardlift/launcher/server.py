"""Starts vLLM's processes in this pod, follows their events, and reports how they ended."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from shardlift.artifact.compatibility import LayoutDiffers
from shardlift.container.event_socket import Inbox
from shardlift.contract.engine_channel import EngineEvent, LaunchArguments
from shardlift.contract.reports import WorkerStart, shard_reason
from shardlift.contract.tasks import ServeTask
from shardlift.errors import ShardliftError
from shardlift.launcher.child import Child, ProcessHandle, start_module
from shardlift.launcher.engine_log import EngineLog
from shardlift.launcher.health import Health, VllmEndpoint
from shardlift.launcher.phases import StartTimes, phases
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.supervision import Supervisor

_STOP_SECONDS = 10
_CAUSE_SECONDS = 0.5
_TURNED_OFF = "engine.fastStart is false"

Fork = Callable[[Mapping[str, str]], ProcessHandle | None]
"""Forks a process that has already imported vLLM, and gives it these environment variables.

Returns None if there is no process to fork from yet.
"""


class VllmProcesses:
    """vLLM's processes in this pod. Their progress is published in the launcher's status.

    With Ray, a follower pod runs no `vllm serve`. Ray starts its workers, whose events still arrive
    here.
    """

    def __init__(
        self,
        task: ServeTask,
        channel: Path,
        status: LauncherStatus,
        supervisor: Supervisor,
        log: EngineLog,
    ) -> None:
        self._task, self._status, self._supervisor, self._log = task, status, supervisor, log
        self.moments = StartTimes(started=time.time())
        self._inbox = Inbox(channel, EngineEvent)
        self._child: Child | None = None
        self._health: Health | None = None
        self._device: str | None = None
        self._why_spawned = None if task.fast_start else _TURNED_OFF
        self._left_out: tuple[str, ...] = () if task.fast_start else (f"all: {_TURNED_OFF}",)
        self._ended_at: float | None = None
        supervisor.callback(self._inbox.close)
        supervisor.watch(self._check)

    def begin_imports(self, env: Mapping[str, str], fork: Fork | None) -> None:
        """Starts a process that imports vLLM, and then waits for `serve` to send its arguments."""
        if fork:
            self._watch(self._supervisor.wait(lambda: fork(env)))
        else:
            self._watch(start_module(["shardlift.plugin.fast_start"], env))

    def serve(
        self, arguments: Sequence[str], env: Mapping[str, str], late_env: Mapping[str, str]
    ) -> None:
        """Runs `vllm serve`, in the process from `begin_imports` if there is one.

        `late_env` holds the variables that were not yet known when the imports began.
        """
        if self._child:
            orders = LaunchArguments(arguments=("serve", *arguments), environment=dict(late_env))
            self._child.write_line(orders.model_dump_json())
        else:
            command = ["vllm.entrypoints.cli.main", "serve", *arguments]
            self._watch(start_module(command, {**env, **late_env}))

    def await_answer(self, endpoint: VllmEndpoint) -> None:
        """Starts the health checks, and waits until vLLM has answered its first real request."""
        announce = self._status.changes.announce
        self._health = health = Health(endpoint, announce, lambda: self.moments.loaded)
        self._supervisor.callback(health.stop)
        self._supervisor.wait(lambda: health.answered_at, 0.1)

    def became_ready(self, at: float) -> None:
        self.moments.ready = at
        self._log.forget_errors()
        self._publish()

    def health_answers(self) -> int:
        return self._health.answers if self._health else 0

    def kill(self) -> None:
        """Kills vLLM without waiting for it. Its connections close with no response."""
        if self._child:
            self._child.kill()

    def stop(self) -> None:
        if self._child:
            self._child.stop(_STOP_SECONDS)

    def _watch(self, process: ProcessHandle) -> None:
        self._child = Child(process, self._log.add)
        self._supervisor.callback(self._child.stop)

    def _check(self) -> None:
        events = list(self._inbox.messages())
        for event in events:
            self._handle_event(event)
        if events or not self.moments.ready:
            self._publish()
        child, health = self._child, self._health
        if health and health.refusal:
            raise health.refusal
        if how := (child and child.exit_description()) or (health and health.death):
            self._status.set_ready(False)
            self._ended_at = self._ended_at or time.monotonic()
            # Wait briefly, since the cause may still arrive in the log or from another pod.
            if time.monotonic() - self._ended_at > _CAUSE_SECONDS:
                raise self._log.failure(how)

    def _handle_event(self, event: EngineEvent) -> None:
        self._device = event.device or self._device
        if event.kind == "Imported":
            self.moments.imported, self._why_spawned = event.at, event.message or None
            self._left_out = event.left_out
        elif event.kind == "Spawned":
            self._why_spawned = event.message
        elif event.kind == "Loading":
            self.moments.loading = self.moments.loading or event.at
            self._status.update(place=event.place)
        elif event.kind == "Loaded":
            self.moments.loaded = event.at
        elif event.kind == "Mismatch":
            raise LayoutDiffers(event.message)
        else:
            raise ShardliftError(event.message, shard_reason(event.reason))

    def _publish(self) -> None:
        log, workers = self._log, self._workers()
        why = "a forked worker could not use its device" if self._status.state.spawn else None
        self._status.update(
            ready_at=self.moments.ready,
            device=self._device or log.device,
            max_length=self._health.max_length if self._health else None,
            compile_cache=log.compile_cache,
            speed_ups_left_out=self._left_out,
            workers=workers,
            why_spawned=(why or self._why_spawned) if workers == "Spawned" else None,
            phases=phases(self.moments, log.weight_seconds, log.compile_seconds),
        )

    def _workers(self) -> WorkerStart | None:
        if self._task.executor == "Ray":
            return "Ray"
        if self._why_spawned:
            return "Spawned"
        return "Forked" if self.moments.imported else None
