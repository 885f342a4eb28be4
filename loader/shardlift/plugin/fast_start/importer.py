"""The importer: a process that imports vLLM, and forks the engines of a pool's pod.

Usage: python -m shardlift.plugin.fast_start.importer FOLDER

The importer never initializes CUDA. The launcher connects to a socket in FOLDER, and sends a new
engine's environment and the descriptors for its standard input and output. The engine replies with
its process id. The engine is forked twice, so that it becomes the launcher's child and can outlive
the importer.
"""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

from shardlift.contract.engine_channel import IMPORTER_SOCKET, PLATFORM_FILE, Platform
from shardlift.plugin.fast_start.fork_server import cuda_has_started
from shardlift.plugin.fast_start.startup_steps import become_engine, import_vllm, serve_when_told

_REQUEST_BYTES = 1 << 18


def describe_platform() -> Platform:
    """Returns whether engines can be forked here, and whether vLLM has a sleep mode here."""
    try:
        from vllm.platforms import current_platform
    except ImportError:
        return Platform(forks=True, sleeps=False)
    # CUDA is the only accelerator that can be asked whether it has been initialized.
    forks = current_platform.is_cpu() or (current_platform.is_cuda() and not cuda_has_started())
    return Platform(forks=forks, sleeps=current_platform.is_sleep_mode_available())


def fork_engines(listener: socket.socket) -> None:
    """Forks an engine for each request on the socket. Returns only in the forked engine."""
    while True:
        with listener.accept()[0] as link:
            request, descriptors, _, _ = socket.recv_fds(link, _REQUEST_BYTES, 2)
            if not request:
                continue
            if parent := os.fork():
                for descriptor in descriptors:
                    os.close(descriptor)
                os.waitpid(parent, 0)
                continue
            if os.fork():
                os._exit(0)
            os.setsid()
            _adopt(json.loads(request), *descriptors)
            link.sendall(str(os.getpid()).encode())
            return


def _adopt(environment: dict[str, str], reading: int, writing: int) -> None:
    for source, target in ((reading, 0), (writing, 1), (writing, 2)):
        os.dup2(source, target)
    os.close(reading)
    os.close(writing)
    os.environ.update(environment)
    tempfile.tempdir = None  # otherwise tempfile keeps the TMPDIR that it first saw


def main(folder: Path) -> None:
    command = import_vllm(for_many_engines=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(folder / IMPORTER_SOCKET))
        listener.listen()
        staging = folder / f"{PLATFORM_FILE}.partial"
        staging.write_text(describe_platform().model_dump_json())
        staging.rename(folder / PLATFORM_FILE)
        fork_engines(listener)
    become_engine()
    serve_when_told(command)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
