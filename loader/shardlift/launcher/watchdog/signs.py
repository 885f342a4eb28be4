"""Collects signs of life (heartbeats, health checks, CPU use) from this pod's vLLM processes."""

import contextlib
import time
from pathlib import Path

from shardlift.container.event_socket import Inbox
from shardlift.contract import heartbeats
from shardlift.contract.heartbeats import BEAT_SECONDS, Heartbeat
from shardlift.launcher.watchdog import processes
from shardlift.launcher.watchdog.verdict import Ages

_FRESH_SECONDS = 3 * BEAT_SECONDS
_MOST_LOCATIONS = 4


class Signs:
    """Records when each sign of life was last seen.

    Times are on this class's own clock, `now`. That clock skips time in which the launcher itself
    did not run, as on a paused node, so that such time is not mistaken for a hang.
    """

    def __init__(self, folder: Path, shares_gpu: bool) -> None:
        """With `shares_gpu`, GPU activity is ignored, since it may be another pod's."""
        self._inbox = Inbox(folder / heartbeats.SOCKET_NAME, Heartbeat)
        self._marker = heartbeats.sampling_marker(folder / heartbeats.SOCKET_NAME)
        self._shares_gpu = shares_gpu
        self.now, self._read_at = 0.0, time.monotonic()
        self._beats: dict[int, tuple[float, Heartbeat]] = {}
        """By process id: when the latest heartbeat arrived, and that heartbeat."""
        self._processes: processes.Processes = {}
        self._answer_at = self._server_cpu_at = self.work_at = 0.0

    def close(self) -> None:
        self._inbox.close()

    def receive(self) -> None:
        """Advances the clock, and reads the heartbeats that have arrived."""
        before, self._read_at = self._read_at, time.monotonic()
        self.now += min(self._read_at - before, BEAT_SECONDS)
        for beat in self._inbox.messages():
            self._beats[beat.pid] = self.now, beat
            if beat.work and not (beat.work == "UsingGpu" and self._shares_gpu):
                self.note_work()

    def note_answer(self) -> None:
        """Records that the API server has answered a health check."""
        self._answer_at = self.now

    def note_work(self) -> None:
        """Records that some process of the replica is making progress."""
        self.work_at = self.now

    def sample(self) -> None:
        """Reads the processes' CPU use, and has core and workers report until `stop_sampling`."""
        with contextlib.suppress(OSError):
            self._marker.touch()
        before, self._processes = self._processes, processes.read_processes()
        running = processes.running(before, self._processes)
        servers, engines = self._of("Server"), self._of("Engine")
        if servers and min(servers, key=lambda pid: servers[pid][0]) in running:
            self._server_cpu_at = self.now
        # A busy child of a worker is a compiler, such as nvcc, ptxas or g++, unless it is a worker
        # itself.
        if (running & processes.descendants(self._processes, engines)) - engines.keys():
            self.note_work()

    def stop_sampling(self) -> None:
        if self._processes:
            self._processes = {}
            self._marker.unlink(missing_ok=True)

    def ages(self) -> Ages:
        servers = self._of("Server").values()
        return Ages(
            server_answer=self.now - min([self._answer_at, *(at for at, _ in servers)]),
            server_cpu=self.now - self._server_cpu_at,
            core_answer=max((beat.stalled_seconds for _, beat in servers), default=0),
            batch=max((beat.stalled_seconds for beat in self._fresh_samples()), default=0),
            work=self.now - self.work_at,
        )

    def describe(self) -> list[str]:
        """Describes the processes in the last sample, stopped ones first, for an error message."""
        states = {pid: self._processes[pid].state for pid in self._beats if pid in self._processes}
        stopped = [f"process {pid} is stopped" for pid, state in states.items() if state in "Tt"]
        samples = [beat for beat in self._fresh_samples() if beat.location]
        located = [f"process {beat.pid} is in {beat.location}" for beat in samples]
        return [*stopped, *located][:_MOST_LOCATIONS]

    def _of(self, role: str) -> dict[int, tuple[float, Heartbeat]]:
        return {pid: latest for pid, latest in self._beats.items() if latest[1].role == role}

    def _fresh_samples(self) -> list[Heartbeat]:
        return [beat for at, beat in self._of("Engine").values() if self.now - at < _FRESH_SECONDS]
