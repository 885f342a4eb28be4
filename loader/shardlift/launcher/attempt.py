"""Runs vLLM once, from its imports to the end of its drain."""

import contextlib
import json
import logging
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from shardlift.container.middleware_settings import MiddlewareSettings
from shardlift.container.placement import node_index
from shardlift.container.traffic import TrafficState
from shardlift.container.workspace import Workspace
from shardlift.contract import engine_channel
from shardlift.contract.arguments import read_arguments
from shardlift.contract.tasks import ServeTask
from shardlift.launcher import arguments, environment
from shardlift.launcher.adapters import Adapters, AssignedAdapters
from shardlift.launcher.cache_key import cache_environment, cache_key
from shardlift.launcher.drain import drain
from shardlift.launcher.engine_log import EngineLog
from shardlift.launcher.group import GroupMembership, GroupMessage
from shardlift.launcher.group_setup import join_group, start_ray
from shardlift.launcher.health import VllmEndpoint
from shardlift.launcher.loader_files import LoaderFiles
from shardlift.launcher.ray_node import require_ray
from shardlift.launcher.server import Fork, VllmProcesses
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.supervision import Supervisor, Terminated
from shardlift.launcher.watchdog.progress import ProgressCheck
from shardlift.launcher.watchdog.signs import Signs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Running:
    """The objects that belong to a vLLM that is ready, which means it has answered a request."""

    supervisor: Supervisor
    status: LauncherStatus
    traffic: TrafficState
    group: GroupMembership
    endpoint: VllmEndpoint
    adapters: Adapters


class Attempt:
    """One run of vLLM in this pod: start-up, serving and draining."""

    def __init__(
        self,
        task: ServeTask,
        workspace: Workspace,
        status: LauncherStatus,
        fixed_path: Callable[[Path], Path],
        fork: Fork | None,
    ) -> None:
        """`fixed_path` maps a folder of the workspace to a path that is the same on every start.

        Without `fork`, vLLM starts in a new interpreter.
        """
        self._task, self._workspace, self._status = task, workspace, status
        self._fixed_path, self._fork = fixed_path, fork
        self._keys = environment.api_keys(read_arguments(task.engine_args).values("--api-key"))
        self._secret = secrets.token_hex(32)
        self._supervisor = Supervisor(status)
        self.log = EngineLog()

    @contextlib.contextmanager
    def running(
        self,
        check: Callable[[], None],
        adapters: AssignedAdapters,
        is_switching: Callable[[], bool],
    ) -> Iterator[Running]:
        """Starts vLLM, watches it during the `with` block, and then drains it.

        `check` is called during every wait, and may raise to end the attempt. While `is_switching`
        says that vLLM is going to sleep or waking, the watchdog does not count that as a stall.

        Raises Terminated if stopped without a drain, LayoutDiffers if the shards do not fit, and
        ShardliftError on any other failure.
        """
        task, status = self._task, self._status
        self._keys.refuse_empty()
        with self._supervisor as supervisor:
            scratch = tempfile.TemporaryDirectory(prefix="sl-", ignore_cleanup_errors=True)
            folder = Path(supervisor.enter_context(scratch))
            traffic = supervisor.enter_context(contextlib.closing(TrafficState(folder)))
            traffic.start_declining()  # a pool's engine takes no request until it is told to
            supervisor.watch(check)
            server = VllmProcesses(task, folder / "channel", status, supervisor, self.log)
            supervisor.watch(lambda: self._abort_start_if_terminating(server))
            # In a pool, the rest of the GPU belongs to parked engines, which do no work.
            signs = Signs(folder, shares_gpu=task.gpu_fraction < 1 and not self._workspace.pooled)
            supervisor.callback(signs.close)
            supervisor.watch(signs.receive)
            try:
                running = self._start(server, folder, traffic, adapters)
                supervisor.watch(ProgressCheck(signs, server, running.group, status, is_switching))
                yield running
                drain(
                    traffic,
                    running.group,
                    status,
                    supervisor,
                    unroute_seconds=self._workspace.unroute_seconds,
                    drain_seconds=task.drain_seconds,
                )
                if running.group.node == 0:
                    server.stop()
            finally:
                status.set_ready(False)

    def _start(
        self, server: VllmProcesses, folder: Path, traffic: TrafficState, assigned: AssignedAdapters
    ) -> Running:
        task, status, supervisor = self._task, self._status, self._supervisor
        env = self._environment(folder)
        if task.executor == "Ray":
            require_ray()
        runs_server = node_index(task) == 0 or task.executor == "Native"
        if task.fast_start and runs_server:  # first, since importing is the longest phase
            server.begin_imports(env, self._fork)

        files = LoaderFiles(task, self._workspace, status, supervisor)
        model = files.model()
        with files.reading_ahead(model):
            group = join_group(task, status, supervisor)
            start = arguments.ServeInputs(
                model=self._fixed_path(model.folder),
                port=self._workspace.http_port,
                pod_address=environment.own_address(task),
                manifest=model.manifest,
                draft=self._fixed_path(draft) if (draft := files.draft()) else None,
                adapters=files.adapters(),
                late_adapters=len(assigned()),
                node=group.node,
                leader_address=group.addresses[0],
            )
            files.caches()
            if task.executor == "Ray":
                start_ray(task, group, folder / "r", env, supervisor)
            if runs_server:
                addresses = {engine_channel.ADDRESSES_VARIABLE: json.dumps(group.addresses)}
                server.serve(arguments.serve_arguments(task, start), env, addresses)
            endpoint = arguments.endpoint(task, start, self._keys, self._secret)
            adapters = Adapters(task, self._workspace, status, endpoint, assigned)
            running = Running(supervisor, status, traffic, group, endpoint, adapters)
            self._await_answer(server, running)
        return running

    def _environment(self, folder: Path) -> dict[str, str]:
        task, status, user = self._task, self._status, read_arguments(self._task.engine_args)
        middleware = MiddlewareSettings(
            folder=folder,
            keys=self._keys,
            secret=self._secret,
            deployment=task.deployment,
            pooled=self._workspace.pooled,
            late_adapters=bool(task.lora_rank),
            slots=user.integer("--max-num-seqs"),
            by_priority=user.value("--scheduling-policy") == "priority",
        )
        env = environment.engine_environment(task) | middleware.environment()
        env |= environment.plugin_environment(task, folder, self._workspace.run)
        # the container outlives this engine, so keep its temporary files in `folder`
        if self._workspace.pooled:
            env |= environment.pool_environment() | {"TMPDIR": str(folder)}
        if status.state.spawn:
            env[engine_channel.START_METHOD_VARIABLE] = "spawn"
        if task.caches:
            key = cache_key(task, node_index(task))
            caches = self._workspace.caches(key)
            if status.state.cold:
                shutil.rmtree(caches, ignore_errors=True)
            caches.mkdir(parents=True, exist_ok=True)  # a pool's symbolic link needs its target
            status.update(cache_key=key)
            env |= cache_environment(self._fixed_path(caches))
        return env

    def _await_answer(self, server: VllmProcesses, running: Running) -> None:
        status, group = self._status, running.group
        if group.node:
            status.set_ready(True)
            self._supervisor.wait(lambda: group.serving)
        else:
            server.await_answer(running.endpoint)
            self._supervisor.wait(running.adapters.follow)
            group.announce(GroupMessage(kind="Serving"))
        ready_at = time.time()
        server.became_ready(ready_at)
        times = ", ".join(f"{name} {s:.1f} s" for name, s in status.state.phases.items())
        log.info("ready after %.1f s: %s", ready_at - server.moments.started, times)

    def _abort_start_if_terminating(self, server: VllmProcesses) -> None:
        if self._status.terminating and not server.moments.ready:
            raise Terminated
