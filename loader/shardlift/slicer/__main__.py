"""The slicer's process: imports vLLM once, then forks for each job that arrives on its socket.

    python -m shardlift.slicer [SOCKET]

The slicer holds no credentials and needs no network. Given a socket, it exits when its standard
input closes. In a pod, it exits on SIGTERM.
"""

import contextlib
import gc
import multiprocessing
import os
import re
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path

from pydantic import TypeAdapter

from shardlift.container.packages import installed_version
from shardlift.contract.reports import Problem
from shardlift.contract.slicer_protocol import (
    POD_SOCKET,
    SLICER_CRASHED,
    SLICER_OUT_OF_MEMORY,
    Ask,
    ConversionJob,
    Job,
    Question,
    SlicedRank,
    SlicerReply,
    unsliceable,
)
from shardlift.errors import ShardliftError

Work = Callable[[Job, Ask], SlicedRank | None]

_NEWEST_TRIED = (0, 36)
_ENVIRONMENT = {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_OFFLINE": "1",
    # Without this, importing Humming starts to compile GPU kernels.
    "HUMMING_DISABLE_PARALLEL_BUILD": "1",
}


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # PID 1 has no default action
    os.environ.update(_ENVIRONMENT)
    os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")
    # torch asks for the user's name, and the UID may have none.
    os.environ.setdefault("USER", "shardlift")
    path = Path(sys.argv[1]) if sys.argv[1:] else POD_SOCKET
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        # Listening before the import lets the client see a crash during the import as a closed
        # connection.
        listener.bind(str(path))
        listener.listen()
        serve(listener, _import_vllm(), until_end_of_input=bool(sys.argv[1:]))
    os._exit(0)  # A normal exit would spend seconds on tearing down vLLM's modules.


def _import_vllm() -> Work:
    """Imports vLLM, and returns the function that runs a job."""
    # Collections would free nothing here, and would unshare the pages of forked processes.
    gc.disable()
    try:
        from shardlift.slicer.failures import unexpected
        from shardlift.slicer.pickles import convert_pickle
        from shardlift.slicer.rank import slice_rank
    except Exception as error:
        traceback.print_exc()
        return partial(_without_vllm, error)
    finally:
        gc.freeze()
        gc.enable()

    def work(job: Job, ask: Ask) -> SlicedRank | None:
        try:
            if isinstance(job, ConversionJob):
                convert_pickle(job)
                return None
            return slice_rank(job, ask)
        except ShardliftError:
            raise
        except Exception as error:
            raise unexpected(error) from error

    return work


def _without_vllm(error: Exception, job: Job, ask: Ask) -> None:
    """Fails a job because vLLM could not be imported.

    Slicing uses vLLM's private names. A later release that lacks them can still serve a copy of the
    checkpoint, so the model is then reported as unsliceable.
    """
    message = f"the slicer cannot import vLLM in {sys.prefix} ({error!r})"
    if isinstance(job, ConversionJob) or not _is_later_release():
        fix = "Use an engine image or environment with vLLM 0.33 or later."
        raise ShardliftError(f"This engine cannot be used: {message}. {fix}", "EngineMissing")
    raise unsliceable(message)


def _is_later_release() -> bool:
    numbers = re.findall(r"\d+", installed_version("vllm") or "")
    return tuple(map(int, numbers[:2])) > _NEWEST_TRIED


def serve(listener: socket.socket, work: Work, *, until_end_of_input: bool) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    watched = [listener, sys.stdin] if until_end_of_input else [listener]
    while sys.stdin not in select.select(watched, [], [])[0]:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                try:
                    listener.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    _supervise(connection, work)
                finally:
                    os._exit(0)


def _supervise(connection: socket.socket, work: Work) -> None:
    """Runs one job in a child process, relays its questions, and reports a crash of the child."""
    lines = connection.makefile("rb")
    job = TypeAdapter[Job](Job).validate_json(lines.readline())
    forking = multiprocessing.get_context("fork")
    ours, theirs = forking.Pipe()
    worker = forking.Process(target=_work, args=(work, job, theirs))
    worker.start()
    theirs.close()
    try:
        while connection not in wait([connection, ours]):
            try:
                is_question, reply = ours.recv()
            except (EOFError, OSError):
                worker.join()
                is_question, reply = False, _line(_crash_reply(job, worker.exitcode or 0))
            connection.sendall(reply)
            if not is_question or not (answer := lines.readline()):
                break
            with contextlib.suppress(OSError):  # If the child has died, the next `recv` shows it.
                ours.send(int(answer))
    finally:
        worker.kill()
        worker.join()


def _work(work: Work, job: Job, supervisor: Connection) -> None:
    def ask(question: Question) -> int:
        supervisor.send((True, _line(SlicerReply(question=question))))
        return int(supervisor.recv())

    # If memory runs out, the kernel should kill this process and spare the supervisor, which
    # reports it.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    try:
        reply = SlicerReply(sliced=work(job, ask))
    except ShardliftError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)
        problem = Problem(reason=error.reason, message=str(error))
        reply = SlicerReply(problem=problem, transient=error.transient)
    supervisor.send((False, _line(reply)))


def _line(reply: SlicerReply) -> bytes:
    return reply.model_dump_json().encode() + b"\n"


def _crash_reply(job: Job, status: int) -> SlicerReply:
    subject = f"The process slicing {job.name}"
    if status == -signal.SIGKILL:
        reason = SLICER_OUT_OF_MEMORY
        message = (
            f"{subject} was killed, most likely for lack of memory. "
            "Give it more (preprocess.resources)."
        )
    else:
        reason = SLICER_CRASHED
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        message = (
            f"{subject} crashed ({ending}). The slicer's log has the details. If it does so again, "
            "set preprocess.enabled: false, or preprocess with --copy."
        )
    return SlicerReply(problem=Problem(reason=reason, message=message), transient=True)


if __name__ == "__main__":
    main()
