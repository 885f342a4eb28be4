"""Lets a terminating replica finish its requests."""

import logging
import time

from shardlift.engine.front.traffic import Traffic
from shardlift.engine.launch.group import Membership, Notice
from shardlift.engine.launch.status import Status
from shardlift.engine.launch.supervision import Supervisor

log = logging.getLogger(__name__)


def drain(
    traffic: Traffic,
    group: Membership,
    status: Status,
    supervisor: Supervisor,
    *,
    unroute_seconds: float,
    drain_seconds: float,
) -> None:
    """Only the leader has requests. The others hold their ranks until it has finished."""
    status.set_ready(False)
    traffic.begin_draining()
    group.announce(Notice(kind="Drain"))
    leads, unrouted = group.node == 0, time.monotonic() + unroute_seconds
    log.info("draining, for up to %d s", drain_seconds)

    def drained() -> bool:
        now = time.monotonic()
        idle = now > unrouted and leads and traffic.is_idle()
        return idle or now > unrouted + drain_seconds or status.hurried

    supervisor.wait(drained)
    if leads:
        if not traffic.is_idle():
            log.warning("cutting off the requests that outlasted rollout.drainSeconds")
        group.announce(Notice(kind="Done"))
