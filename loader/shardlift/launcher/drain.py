"""Drains a terminating replica: lets it finish its requests before vLLM is stopped."""

import logging
import os
import time
from pathlib import Path

from shardlift.container.traffic import TrafficState
from shardlift.contract.layout import DEREGISTRATION_VARIABLE
from shardlift.launcher.group import GroupMembership, GroupMessage
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.supervision import Supervisor

log = logging.getLogger(__name__)


def _deregistration_seconds(default: float) -> float:
    """Returns the deregistration delay that the operator last set for this pod, or `default`."""
    try:
        return int(Path(os.environ[DEREGISTRATION_VARIABLE]).read_text())
    except (KeyError, OSError, ValueError):
        return default


def drain(
    traffic: TrafficState,
    group: GroupMembership,
    status: LauncherStatus,
    supervisor: Supervisor,
    *,
    unroute_seconds: float,
    drain_seconds: float,
) -> None:
    """Marks the replica unready, and waits until its requests have finished.

    Requests are still accepted for `unroute_seconds` (or the operator's deregistration delay),
    while load balancers remove the pod. They then have up to `drain_seconds` to finish. Only the
    leader pod has requests. The other pods keep their workers running until the leader is done.
    """
    status.set_ready(False)
    traffic.begin_draining()
    group.announce(GroupMessage(kind="Drain"))
    unroute_seconds = _deregistration_seconds(unroute_seconds)
    leads, unrouted = group.node == 0, time.monotonic() + unroute_seconds
    log.info(
        "taking requests for %d s, then draining for up to %d s", unroute_seconds, drain_seconds
    )

    def drained() -> bool:
        now = time.monotonic()
        idle = now > unrouted and leads and traffic.is_idle()
        return idle or now > unrouted + drain_seconds or status.hurried

    supervisor.wait(drained)
    if leads:
        if not traffic.is_idle():
            log.warning("cutting off the requests that outlasted rollout.drainSeconds")
        group.announce(GroupMessage(kind="Done"))
