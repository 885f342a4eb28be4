"""The init container's work as a program: stream a rank through the buffer to the engine's side."""

import sys
import time
from pathlib import Path

from shardlift.contract.model import Degree
from shardlift.feed.producer import Feed, shard_stream
from shardlift.feed.read_ahead import start_read_ahead
from shardlift.transfer.artifacts import read_manifest
from shardlift.transfer.factory import open_location


def stream(artifact: str, folder: Path, buffer_bytes: int) -> None:
    with start_read_ahead(folder, sys.maxsize):
        location = open_location(artifact)
        manifest = read_manifest(location, Degree())
        shard, buffer = (
            shard_stream(location, manifest, manifest.shard(0, 0).path),
            folder / "buffer",
        )
        with Feed([shard], run_dir=folder, buffer_dir=buffer, buffer_bytes=buffer_bytes) as feed:
            while (progress := feed.progress()).bytes_done < progress.bytes_total:
                if progress.problem:
                    raise progress.problem
                time.sleep(0.02)
            while any(buffer.iterdir()):  # until the engine's side has taken the last block
                time.sleep(0.005)


if __name__ == "__main__":
    stream(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
