"""Lets a terminating replica finish its requests."""

import logging
import os
import time
from pathlib import Path

from shardlift.container.traffic import Traffic
from shardlift.contract.layout import DEREGISTRATION_VARIABLE
from shardlift.launcher.group import Membership, Notice
from shardlift.launcher.status import Status
from shardlift.launcher.supervision import Supervisor

log = logging.getLogger(__name__)


def _deregistration_seconds(default: float) -> float:
    """The time that the operator has last given this pod, or `default` if it has given none."""
    try:
        return int(Path(os.environ[DEREGISTRATION_VARIABLE]).read_text())
    except (KeyError, OSError, ValueError):
        return default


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
        group.announce(Notice(kind="Done"))
