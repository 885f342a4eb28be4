"""Reads weights ahead into spare host memory, so that a whole model can arrive while vLLM imports.

The reading runs in a process of its own. So it does not compete with the imports for the
interpreter lock, and workers can reach it however they were started. If the process dies, only time
is lost.
"""

import contextlib
import mmap
import os
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator
from pathlib import Path

from shardlift.errors import ShardliftError
from shardlift.feed.client import Block, ReceivedBlocks, ask_blocks, ask_streams, with_loader
from shardlift.feed.wire import READ_AHEAD_SOCKET, Peer, listen
from shardlift.transfer.memory import allocate

_SEND_BUFFER_BYTES = 1 << 20


def start_read_ahead(run_dir: Path, limit_bytes: int) -> "subprocess.Popen[bytes]":
    """Starts the read-ahead process.

    The process ends once it has handed over every stream, or when its standard input is closed.
    """
    # The socket listens before the process starts, so that no worker can connect too early.
    with listen(run_dir / READ_AHEAD_SOCKET) as listener:
        arguments = (run_dir.absolute(), limit_bytes, listener.fileno())
        return subprocess.Popen(
            [sys.executable, "-S", "-m", __name__, *map(str, arguments)],
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            process_group=0,
        )


def take_over(run_dir: Path, received: ReceivedBlocks) -> Generator[Block, None, None]:
    """Stops reading a stream ahead, and yields the blocks read so far. Then raises OSError."""
    with contextlib.closing(Peer.connect(run_dir / READ_AHEAD_SOCKET)) as peer:
        peer.send(stream=received.stream, digest=received.digest)
        while True:
            offer = peer.receive()
            yield Block(offer["offset"], offer["size"], peer.read_into)
            received.sizes[offer["offset"]] = offer["size"]


class _StreamBuffer:
    """Collects one stream's blocks until its memory budget is spent or a worker asks for them."""

    def __init__(self, run_dir: Path, received: ReceivedBlocks, budget: int, readers: int) -> None:
        self._received, self._budget = received, budget
        # Each worker has a queue. A block is unmapped when the last queue drops it.
        self._queues = [deque[tuple[int, mmap.mmap]]() for _ in range(readers)]
        self._lock = threading.Lock()
        self._loader: Peer | None = None
        self._claimed = False
        self.handovers = threading.Semaphore(0)
        threading.Thread(target=self._collect, args=(run_dir,), daemon=True).start()

    def hand_over(self, worker: Peer, digest: str) -> None:
        with self._lock:
            if not self._queues:
                return
            self._claimed, blocks = True, self._queues.pop()
            if self._loader:
                self._loader.hang_up()
        try:
            while blocks and digest == self._received.digest:
                offset, memory = blocks.popleft()
                worker.send(memoryview(memory), offset=offset, size=len(memory))
        finally:
            self.handovers.release()

    def _collect(self, run_dir: Path) -> None:
        # The worker will meet the same failure, and is the one to report it.
        with contextlib.suppress(ShardliftError, OSError):
            with_loader(run_dir, self._collect_from)

    def _collect_from(self, loader: Peer) -> None:
        with self._lock:
            if self._claimed:
                return
            self._loader = loader
        with contextlib.closing(ask_blocks(loader, self._received, alone=True)) as blocks:
            for block in blocks:
                with self._lock:
                    if self._claimed or block.size > self._budget:
                        return
                    memory = allocate(block.size)
                    block.read_into(memoryview(memory))
                    for queue in self._queues:
                        queue.append((block.offset, memory))
                    self._budget -= block.size


def _serve(run_dir: Path, limit_bytes: int, listener: socket.socket) -> None:
    streams = with_loader(run_dir, ask_streams)
    total = sum(stream.size for stream in streams.values())
    buffers = {
        name: _StreamBuffer(
            run_dir, ReceivedBlocks(name, digest), limit_bytes * size // total, readers
        )
        for name, (digest, size, readers) in streams.items()
    }

    def answer(link: socket.socket) -> None:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        with contextlib.suppress(ConnectionError), contextlib.closing(Peer(link)) as worker:
            request = worker.receive()
            if buffer := buffers.get(request["stream"]):
                buffer.hand_over(worker, request["digest"])

    def accept() -> None:
        while True:
            threading.Thread(target=answer, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    for name, stream in streams.items():
        for _ in range(stream.readers):
            buffers[name].handovers.acquire()


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _serve(Path(sys.argv[1]), int(sys.argv[2]), socket.socket(fileno=int(sys.argv[3])))
