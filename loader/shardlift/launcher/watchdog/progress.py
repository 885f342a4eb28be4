"""Makes a replica unready while its engine makes no progress, and ends an engine that is hung."""

import logging
from collections.abc import Callable

from shardlift.contract.heartbeats import BEAT_SECONDS
from shardlift.contract.reports import ENGINE_HUNG
from shardlift.errors import ShardliftError
from shardlift.launcher.group import GroupMembership, GroupMessage
from shardlift.launcher.server import VllmProcesses
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.watchdog.signs import Signs
from shardlift.launcher.watchdog.verdict import Stall, judge

_SAMPLE_AFTER_SECONDS = 3

log = logging.getLogger(__name__)


class ProgressCheck:
    """The watchdog's check, which the supervisor runs once the engine is ready.

    The leader pod decides whether the engine has stalled or hung. During a stall, it asks the other
    pods whether their workers are making progress.
    """

    def __init__(
        self,
        signs: Signs,
        server: VllmProcesses,
        group: GroupMembership,
        status: LauncherStatus,
        is_excused: Callable[[], bool],
    ) -> None:
        """While `is_excused()` is true, as during a wake, vLLM's core does not have to answer."""
        self._signs, self._server, self._group, self._status = signs, server, group, status
        self._is_excused = is_excused
        self._answers, self._sampled_at = -1, signs.now
        signs.note_work()  # the last heartbeat may still report the first request's long step

    def __call__(self) -> None:
        if self._group.node:
            self._report_to_leader()
        else:
            self._collect()
            self._act(judge(self._signs.ages()))

    def _report_to_leader(self) -> None:
        signs = self._signs
        if self._group.take("Stalled"):
            signs.sample()
            if signs.work_at > self._sampled_at:
                self._group.announce(GroupMessage(kind="Working"))
            self._sampled_at = signs.now
        elif signs.now - self._sampled_at > _SAMPLE_AFTER_SECONDS:
            signs.stop_sampling()

    def _collect(self) -> None:
        signs = self._signs
        if (answers := self._server.health_answers()) != self._answers:
            self._answers = answers
            signs.note_answer()
        if self._group.take("Working") or self._is_excused():
            signs.note_work()
        ages = signs.ages()
        if max(ages.server_answer, ages.core_answer, ages.batch) < _SAMPLE_AFTER_SECONDS:
            signs.stop_sampling()
        elif signs.now - self._sampled_at >= BEAT_SECONDS:
            self._sampled_at = signs.now
            signs.sample()
            self._group.announce(GroupMessage(kind="Stalled"))

    def _act(self, stall: Stall | None) -> None:
        if stall and not self._status.stalled:
            log.warning("unready, since vLLM's %s", stall.what)
        elif self._status.stalled and not stall:
            log.info("vLLM is making progress again")
        self._status.set_stalled(stall is not None)
        if stall and stall.is_hung:
            # Kill vLLM before anything else: an API server that saw its workers die would answer
            # its requests with errors.
            self._server.kill()
            seen = "; ".join([stall.what, *self._signs.describe()])
            raise ShardliftError(
                f"vLLM hung and was ended: its {seen}. If this happens again, look in the "
                "engine's log, and for GPU or network errors on the node.",
                ENGINE_HUNG,
                transient=True,
            )
