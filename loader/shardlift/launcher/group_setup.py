"""Connects the pods of a replica at start: first the launchers, then Ray if the task uses it."""

from collections.abc import Mapping
from pathlib import Path

from shardlift.artifact.compatibility import LayoutDiffers
from shardlift.container.placement import node_index, workers_per_node
from shardlift.contract.layout import GROUP_PORT
from shardlift.contract.tasks import ServeTask
from shardlift.launcher.environment import own_address
from shardlift.launcher.group import GroupFollower, GroupLeader, GroupMembership, GroupMessage
from shardlift.launcher.ray_node import TOKEN_VARIABLE, RayNode
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.supervision import Supervisor, Terminated


def join_group(task: ServeTask, status: LauncherStatus, supervisor: Supervisor) -> GroupMembership:
    """Waits until all pods of the replica are connected, and returns this pod's view of the group.

    From this call on, whatever ends another pod's attempt also ends this pod's.
    """
    node, address, fallback = node_index(task), own_address(task), status.state.fallback
    if task.group is None:
        return GroupMembership(address=address or "127.0.0.1", fallback=fallback)
    group = (
        GroupFollower(task.group, GROUP_PORT, node, address, fallback)
        if node
        else GroupLeader(task.group, GROUP_PORT, address, fallback)
    )

    def check() -> None:
        if group.done:
            raise Terminated
        if group.fallback and not fallback:
            raise LayoutDiffers(group.fallback)
        if group.failure:
            raise group.failure

    def formed() -> bool:
        waiting_for = None if group.formed else group.waiting_for()
        status.update(waiting_for=waiting_for)
        return waiting_for is None

    def leave(_: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, LayoutDiffers):
            group.announce(GroupMessage(kind="Fallback", fallback=str(error)))
        group.close()

    supervisor.push(leave)
    supervisor.watch(check)
    supervisor.wait(formed)
    return group


def start_ray(
    task: ServeTask,
    group: GroupMembership,
    folder: Path,
    env: Mapping[str, str],
    supervisor: Supervisor,
) -> None:
    """Starts this pod's Ray node, and waits until it is up.

    The leader starts the head first, and then sends Ray's token to the other pods.
    """
    if group.node:
        env = {**env, TOKEN_VARIABLE: supervisor.wait(lambda: group.ray_token)}
    ray = RayNode(group.addresses, group.node, workers_per_node(task), folder, env)
    supervisor.callback(ray.stop)
    supervisor.watch(ray.check)
    supervisor.wait(lambda: ray.started)
    if group.node == 0:
        group.announce(GroupMessage(kind="RayStarted", ray_token=env[TOKEN_VARIABLE]))
