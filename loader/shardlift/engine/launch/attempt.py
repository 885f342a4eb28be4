"""One life of vLLM, from its imports to its last stream."""

import json
import logging
import shutil
import tempfile
import time
from pathlib import Path

from shardlift.container.placement import node_index
from shardlift.container.workspace import Workspace
from shardlift.contract.arguments import read_arguments
from shardlift.contract.tasks import ServeTask
from shardlift.engine.front.settings import Settings
from shardlift.engine.front.traffic import Traffic
from shardlift.engine.launch import arguments, channel, environment
from shardlift.engine.launch.cache_key import cache_environment, cache_key
from shardlift.engine.launch.draining import drain
from shardlift.engine.launch.engine_log import EngineLog
from shardlift.engine.launch.forming import join_group, start_ray
from shardlift.engine.launch.group import Membership, Notice
from shardlift.engine.launch.ray_node import require_ray
from shardlift.engine.launch.server import Server
from shardlift.engine.launch.status import Status
from shardlift.engine.launch.supervision import Supervisor, Terminated
from shardlift.engine.launch.supplies import Receiver

log = logging.getLogger(__name__)


class Attempt:
    def __init__(self, task: ServeTask, workspace: Workspace, status: Status) -> None:
        self._task, self._workspace, self._status = task, workspace, status
        self._keys = environment.api_keys(read_arguments(task.engine_args).values("--api-key"))
        self._supervisor = Supervisor(status)
        self.log = EngineLog()

    def run(self) -> None:
        """Returns once drained. Raises Terminated, LayoutDiffers or a ShardliftError otherwise."""
        task, status = self._task, self._status
        self._keys.refuse_empty()
        with self._supervisor as supervisor:
            folder = Path(supervisor.enter_context(tempfile.TemporaryDirectory(prefix="sl-")))
            traffic = Traffic(folder)
            server = Server(task, folder / "channel", status, supervisor, self.log)
            supervisor.watch(lambda: self._end_a_start_at_once(server))
            try:
                group = self._start(server, folder, self._environment(folder))
                supervisor.wait(lambda: status.terminating or group.draining, 0.1)
                drain(
                    traffic,
                    group,
                    status,
                    supervisor,
                    unroute_seconds=self._workspace.unroute_seconds,
                    drain_seconds=task.drain_seconds,
                )
                if group.node == 0:
                    server.stop()
            finally:
                status.set_ready(False)

    def _start(self, server: Server, folder: Path, env: dict[str, str]) -> Membership:
        task, status, supervisor = self._task, self._status, self._supervisor
        if task.executor == "Ray":
            require_ray()
        runs_server = node_index(task) == 0 or task.executor == "Native"
        if task.fast_start and runs_server:  # before all else: its imports are the longest phase
            server.begin_imports(env)

        receiver = Receiver(task, self._workspace, status, supervisor)
        model = receiver.model()
        with receiver.reading_ahead():
            group = join_group(task, status, supervisor)
            start = arguments.Start(
                model=model.folder,
                port=self._workspace.http_port,
                pod_address=environment.own_address(task),
                manifest=model.manifest,
                draft=receiver.draft(),
                adapters=receiver.adapters(),
                node=group.node,
                leader_address=group.addresses[0],
            )
            receiver.caches()
            if task.executor == "Ray":
                start_ray(task, group, folder / "r", env, supervisor)
            if runs_server:
                addresses = {channel.ADDRESSES_VARIABLE: json.dumps(group.addresses)}
                server.serve(arguments.serve_arguments(task, start), env, addresses)
            self._await_answer(server, group, start)
        return group

    def _environment(self, folder: Path) -> dict[str, str]:
        task, status = self._task, self._status
        user = read_arguments(task.engine_args)
        front = Settings(
            folder=folder,
            keys=self._keys,
            deployment=task.deployment,
            slots=user.integer("--max-num-seqs"),
            by_priority=user.value("--scheduling-policy") == "priority",
        )
        env = environment.engine_environment(task) | front.environment()
        env |= environment.plugin_environment(task, folder, self._workspace.run)
        if status.state.spawn:
            env[channel.START_METHOD_VARIABLE] = "spawn"
        if task.caches:
            key = cache_key(task, node_index(task))
            if status.state.cold:
                shutil.rmtree(self._workspace.caches(key), ignore_errors=True)
            status.update(cache_key=key)
            env |= cache_environment(self._workspace.caches(key))
        return env

    def _await_answer(self, server: Server, group: Membership, start: arguments.Start) -> None:
        status = self._status
        if group.node:
            status.set_ready(True)
            self._supervisor.wait(lambda: group.serving)
            ready_at = time.time()
        else:
            ready_at = server.await_answer(arguments.endpoint(self._task, start, self._keys))
            group.announce(Notice(kind="Serving"))
        server.became_ready(ready_at)
        status.adapter_names = tuple(each.name for each in self._task.adapters)
        status.set_ready(True)
        times = ", ".join(f"{name} {s:.1f} s" for name, s in status.state.phases.items())
        log.info("ready after %.1f s: %s", ready_at - server.moments.started, times)

    def _end_a_start_at_once(self, server: Server) -> None:
        if self._status.terminating and not server.moments.ready:
            raise Terminated
