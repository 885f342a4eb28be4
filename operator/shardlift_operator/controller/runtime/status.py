"""Writes one resource's status, and keeps it in memory until the write has succeeded."""

import logging

from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Resource, Status
from shardlift_operator.controller.clients.kubernetes import ApiError
from shardlift_operator.controller.plan.base import Event, Plan, Verdict
from shardlift_operator.controller.plan.conditions import events_for, next_status, verdict_only_plan
from shardlift_operator.controller.render.objects import owner_key
from shardlift_operator.controller.runtime.writer import Writer

_KEPT_EVENTS = 10
log = logging.getLogger(__name__)


class StatusRecorder:
    """Holds a resource's newest status, and its Events, until the API server has accepted it.

    A status holds decisions, such as the count of replicas, that the children already follow. If
    its write fails, the next reconciliation must not start from the stored status, or it would undo
    them.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._unrecorded: Status | None = None
        self._events: list[Event] = []

    def latest(self, stored: Resource) -> Resource:
        """Returns the stored resource with its newest status, whether or not that was written."""
        if self._unrecorded is None:
            return stored
        return stored.model_copy(update={"status": self._unrecorded})

    def note(self, resource: Resource, plan: Plan, now: float) -> None:
        """Keeps the status and Events of a plan for `record`. The plan was made from `resource`."""
        status = next_status(resource, plan, now)
        if status != resource.status and status.to_json() != resource.status.to_json():
            self._events = [*self._events, *events_for(resource, plan)][-_KEPT_EVENTS:]
            self._unrecorded = status

    async def record(self, stored: Resource, now: float) -> bool:
        """Writes any new status, then its Events. Returns whether the stored status is current."""
        if self._unrecorded is None:
            return True
        try:
            await self._writer.write_status(stored, self._unrecorded)
        except ApiError as error:
            log.warning("cannot write the status of %s: %s", owner_key(stored), error)
            if not error.transient:
                await self._record_refusal(stored, error, now)
            return False
        events, self._events, self._unrecorded = self._events, [], None
        for event in events:
            await self._writer.post(stored, event, now)
        return True

    async def _record_refusal(self, stored: Resource, refusal: ApiError, now: float) -> None:
        """Reports that the new status was refused, by marking the stored status as Stalled.

        The stored status was accepted once, so it may be accepted again with only that change.
        """
        problem = Problem(
            reason="StatusRefused",
            message=f"the API server refuses the new status: {str(refusal).rstrip('.')}. "
            "Install the CRDs of the operator's version, or correct the policy.",
        )
        status = next_status(
            stored, verdict_only_plan(stored.status, Verdict.stalled(problem)), now
        )
        if status.to_json() != stored.status.to_json():
            try:
                await self._writer.write_status(stored, status)
            except ApiError as error:
                log.warning(
                    "cannot report that refusal in the status of %s: %s", owner_key(stored), error
                )
