"""Computes the minimum replica count that `scaling.schedules` ask for at a given time.

A window takes effect a lead time before it opens, so that its replicas are ready by then. The lead
time follows the last measured start. It does not shrink while a window is in effect: the first of
the window's replicas might start quickly, and a shorter lead time would remove them all again.
"""

import math
from zoneinfo import ZoneInfo

from shardlift_operator.api.cron import next_firing
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.deployment_status import DeploymentStatus, ScheduleStatus
from shardlift_operator.controller.plan.autoscale import ASSUMED_START_SECONDS
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart
from shardlift_operator.controller.render.objects import to_timestamp

_LEAD_STARTS, _SPARE_SECONDS = 2, 60


def _lead_seconds(status: DeploymentStatus) -> int:
    start = status.last_start.total_seconds if status.last_start else ASSUMED_START_SECONDS
    held = status.schedule.lead_seconds if status.schedule and status.schedule.min_replicas else 0
    return max(math.ceil(_LEAD_STARTS * start) + _SPARE_SECONDS, held)


def plan_schedules(deployment: ModelDeployment, now: float) -> PlanPart:
    schedules, lead = deployment.spec.scaling.schedules, _lead_seconds(deployment.status)
    if not schedules:
        return PlanPart(status={"schedule": None})
    floor, changes, openings = 0, [], []
    for schedule in schedules:
        zone, duration = ZoneInfo(schedule.time_zone), schedule.duration_minutes * 60
        # the first window that has not closed
        opens = next_firing(schedule.cron, now - duration, zone)
        counts = opens - lead <= now
        floor = max(floor, schedule.min_replicas if counts else 0)
        changes.append(opens + duration if counts else opens - lead)
        openings.append(next_firing(schedule.cron, now, zone))
    status = ScheduleStatus(
        min_replicas=floor, lead_seconds=lead, next_window_time=to_timestamp(min(openings))
    )
    return PlanPart(status={"schedule": status}, requeue=min(changes) - now)
