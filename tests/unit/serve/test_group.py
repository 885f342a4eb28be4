import contextlib
import socket

import pytest

from sandbox.servers import free_port
from sandbox.waiting import wait_for
from shardlift.container.workspace import Workspace
from shardlift.contract.pod_state import EngineState
from shardlift.contract.tasks import Group
from shardlift.launcher.group import GroupFollower, GroupLeader, GroupMessage
from shardlift.launcher.status import LauncherStatus
from shardlift.loader.report import TransferProgress, replica_report

GROUP = Group(nodes=3, leader_host="127.0.0.1")


def until(condition):
    wait_for(condition, interval=0.005)


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def join(port):
    def join(node, fallback=None):
        address = f"10.0.0.{node}"
        pod = (
            GroupFollower(GROUP, port, node, address, fallback)
            if node
            else GroupLeader(GROUP, port, address, fallback)
        )
        return pods.enter_context(contextlib.closing(pod))

    with contextlib.ExitStack() as pods:
        yield join


@pytest.fixture
def formed(join):
    pods = [join(node) for node in range(3)]
    until(lambda: all(pod.formed for pod in pods))
    return pods


def test_pods_may_come_in_any_order_and_agree_on_addresses_and_weights(join, port):
    last, leader = join(2, fallback="the layout differs"), join(0)
    with socket.create_connection(("127.0.0.1", port)) as stranger:
        stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
    until(lambda: leader.waiting_for() == "pod 1 of this replica")
    pods = [leader, join(1), last]
    until(lambda: all(pod.formed for pod in pods))
    assert {(pod.addresses, pod.fallback, pod.failure) for pod in pods} == {
        (("10.0.0.0", "10.0.0.1", "10.0.0.2"), "the layout differs", None)
    }


def test_a_pod_that_leaves_before_the_group_forms_is_just_waited_for(join):
    leader, early = join(0), join(1)
    until(lambda: leader.waiting_for() == "pod 2 of this replica")
    early.close()
    until(lambda: leader.waiting_for() == "pod 1, 2 of this replica")
    assert leader.failure is None


def test_one_members_fall_back_reaches_all(formed):
    formed[1].announce(GroupMessage(kind="Fallback", fallback="Marlin"))
    until(lambda: formed[0].fallback == formed[2].fallback == "Marlin")


def test_a_replacement_ends_a_group_that_has_not_missed_its_member(formed, join):
    join(1)
    until(lambda: formed[0].failure)
    assert "pod 1" in str(formed[0].failure)


def test_a_long_wait_for_the_group_is_reported():
    engine = EngineState(started_at=100, waiting_for="pod 1 of this replica")
    known = {"started_at": 99, "weights": "Shards", "transfer": TransferProgress(), "problem": None}
    assert replica_report(**known, engine=engine, now=110).problem is None
    assert "pod 1" in replica_report(**known, engine=engine, now=200).problem.message


@pytest.mark.parametrize(("ready_at", "cold"), [(None, True), (5.0, False)])
def test_caches_are_dropped_after_a_start_that_failed_with_them(tmp_path, ready_at, cold):
    workspace = Workspace(run=tmp_path, probe_port=None)
    LauncherStatus(workspace, 1).update(using_caches=True, ready_at=ready_at, fallback="Marlin")
    assert LauncherStatus(workspace, 9).state == EngineState(
        started_at=9, cold=cold, fallback="Marlin"
    )
