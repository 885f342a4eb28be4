"""A thread in vLLM's core and in each worker, which reports what the process is doing.

The thread inspects stacks and the GPU only during a stall: when the launcher asks for samples, or
when the scheduler runs none of the requests that it could run.

Private vLLM names, tried on 0.33.0: `WorkerWrapperBase.init_device` and the worker's `device`;
`Scheduler.schedule`, `requests`, `connector` and `ec_connector`; the names of `RequestStatus`.
"""

import functools
import os
import sys
import threading
import time
import traceback
from types import FrameType
from typing import Any

from shardlift.container import event_socket
from shardlift.contract import heartbeats
from shardlift.contract.heartbeats import BEAT_SECONDS, Heartbeat, Work
from shardlift.plugin.watchdog.stacks import Stack, work_in

_LEAST_CPU_SECONDS = 0.005
"""The CPU time between two samples that counts as work. Idle threads use less than this."""
_RUNNABLE = frozenset({"WAITING", "RUNNING", "PREEMPTED"})


def install() -> None:
    """Makes each process start its sampler once it turns out to be a worker or the core.

    The thread cannot start here, since vLLM may fork after loading its plugins, and threads do not
    survive a fork.
    """
    from vllm.v1.core.sched.scheduler import Scheduler
    from vllm.v1.worker.worker_base import WorkerWrapperBase

    init_device, schedule = WorkerWrapperBase.init_device, Scheduler.schedule

    @functools.wraps(init_device)
    def init_device_and_sample(wrapper: Any, *arguments: Any, **options: Any) -> Any:
        result = init_device(wrapper, *arguments, **options)
        _sampler_of(os.getpid()).device = getattr(wrapper, "device", None)
        return result

    @functools.wraps(schedule)
    def schedule_and_count(scheduler: Any, *arguments: Any, **options: Any) -> Any:
        sampler = _sampler_of(os.getpid())
        sampler.scheduler = scheduler
        batch = schedule(scheduler, *arguments, **options)
        if batch.total_num_scheduled_tokens:
            sampler.batches += 1
        else:
            sampler.empty_batches += 1
        return batch

    WorkerWrapperBase.init_device, Scheduler.schedule = init_device_and_sample, schedule_and_count


@functools.cache
def _sampler_of(pid: int) -> "Sampler":
    sampler = Sampler()
    threading.Thread(target=sampler.run, name=f"shardlift-sampler-{pid}", daemon=True).start()
    return sampler


class Sampler:
    """Sends one process's heartbeats. The hooks from `install` keep its attributes up to date."""

    def __init__(self) -> None:
        self.device: Any = None
        """The worker's `torch.device`. None in a process that has no worker."""
        self.scheduler: Any = None
        self.batches = self.empty_batches = 0

    def run(self) -> None:
        marker = heartbeats.sampling_marker(heartbeats.socket_path())
        # The first heartbeat tells the launcher our process id, so that it can watch our children.
        event_socket.send_heartbeat(Heartbeat(role="Engine"))
        stalled = 0
        while True:
            batches, empty_batches, cpu = self.batches, self.empty_batches, time.process_time()
            time.sleep(BEAT_SECONDS)
            stepped = self.batches != batches
            idled = not stepped and self.empty_batches != empty_batches
            stalled = stalled + BEAT_SECONDS if idled and could_run(self.scheduler) else 0
            if stalled or marker.exists():
                uses_cpu = time.process_time() - cpu >= _LEAST_CPU_SECONDS
                stacks = {thread: _stack(top) for thread, top in sys._current_frames().items()}
                work = "Stepping" if stepped else self._work(list(stacks.values()), uses_cpu)
                main = stacks.get(threading.main_thread().ident or 0, ("",))
                beat = Heartbeat(
                    role="Engine", stalled_seconds=stalled, work=work, location=main[0]
                )
                event_socket.send_heartbeat(beat)

    def _work(self, stacks: list[Stack], uses_cpu: bool) -> Work | None:
        kind = getattr(self.device, "type", None)
        for stack in stacks:
            if work := work_in(stack, uses_cpu=uses_cpu, computes_on_cpu=kind == "cpu"):
                return work
        return "UsingGpu" if kind == "cuda" and _accesses_memory(self.device) else None


def could_run(scheduler: Any) -> bool:
    """Whether the scheduler has requests, and none awaits a grammar, a client or another engine."""
    try:
        if scheduler.connector or scheduler.ec_connector or not scheduler.has_unfinished_requests():
            return False
        return all(each.status.name in _RUNNABLE for each in list(scheduler.requests.values()))
    except AttributeError:  # another release of vLLM
        return False


def _accesses_memory(device: Any) -> bool:
    """Whether the GPU is reading or writing its memory.

    GPU utilization would not show progress: a kernel that waits for another rank keeps the cores
    busy, but leaves the memory idle.
    """
    try:
        return bool(sys.modules["torch"].cuda.memory_usage(device))
    except Exception:  # NVML is missing, or does not measure this, as on a MIG instance
        return False


def _stack(top: FrameType) -> Stack:
    return [
        f"{frame.f_globals.get('__name__') or frame.f_code.co_filename}:{frame.f_code.co_name}"
        for frame, _ in traceback.walk_stack(top)
    ]
