"""A replica's real loader with a node cache, and a reader in place of its engine.

As a program, it takes the arguments of `start` as JSON and prints the result.
"""

import contextlib
import hashlib
import json
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from shardlift.container.workspace import COPY_NAME, Workspace
from shardlift.contract.reports import NodeCacheUse
from shardlift.contract.tasks import ServeTask
from shardlift.feed.stream_reader import StreamReader
from shardlift.loader.pod_loader import PodLoader

SHARD = "rank-00000.safetensors"


@dataclass(frozen=True)
class Started:
    digest: str
    use: NodeCacheUse

    @property
    def reason(self):
        return self.use.problem and self.use.problem.reason


def digest_of(*files):
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Pod:
    def __init__(self, loader, run, stream):
        self.loader, self._run, self._stream = loader, run, stream

    def read(self):
        def take(block):
            data = bytearray(block.size)
            block.read_into(memoryview(data))
            return block.offset, data

        blocks = sorted(StreamReader(self._run, self._stream).read(take))
        digest = hashlib.sha256(b"".join(data for _, data in blocks)).hexdigest()
        return Started(digest, self.loader.report().node_cache)


@contextlib.contextmanager
def pod(artifact, volume, size=1 << 30, buffer_bytes=256 << 10, sliced=True, node_disk="/proc"):
    """By default the volume is not on the node's own disk."""
    task = ServeTask(
        served_name="model",
        artifact=str(artifact),
        sliced=sliced,
        buffer_bytes=buffer_bytes,
        node_cache_bytes=size,
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run, ended = Path(folder), threading.Event()
        workspace = Workspace(run=run, buffer=run / "buffer", scratch=node_disk, node_cache=volume)
        loader = PodLoader(task, workspace, 0)

        def reconcile():
            while not ended.wait(loader.reconcile()):
                pass

        tender = threading.Thread(target=reconcile)
        tender.start()
        try:
            yield Pod(loader, run, SHARD if sliced else COPY_NAME)
        finally:
            ended.set()
            tender.join()
            loader.close()


def start(artifact, volume, **options):
    with pod(artifact, volume, **options) as started:
        return started.read()


if __name__ == "__main__":
    result = start(**json.loads(sys.argv[1]))
    print(result.digest, result.use.model_dump_json())
