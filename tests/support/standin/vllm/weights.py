"""Reads the weights from the pod's loader, as vLLM's workers would through the plugin."""

import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shardlift.artifact.compatibility import LayoutDiffers
from shardlift.container import event_socket
from shardlift.contract import engine_channel
from shardlift.feed import client
from shardlift.feed.stream_reader import StreamReader


def take_weights(load_format):
    if load_format is None:
        return
    run, place = Path(os.environ[engine_channel.RUN_VARIABLE]), os.environ.get("STANDIN_PLACE")
    event_socket.send(engine_channel.EngineEvent(kind="Loading", place=place))
    with event_socket.failures_reported():
        if load_format == engine_channel.SHARDS_FORMAT and "STANDIN_MISMATCH" in os.environ:
            raise LayoutDiffers(os.environ["STANDIN_MISMATCH"])
        while place and f"rank-{int(place):05d}.safetensors" not in streams(run):
            time.sleep(0.02)
        readers = [name for name, stream in streams(run).items() for _ in range(stream.readers)]
        with ThreadPoolExecutor(len(readers)) as workers:
            for name, digest in zip(
                readers, workers.map(lambda name: read(run, name), readers), strict=True
            ):
                print(f"read {name}: {digest}", flush=True)
    event_socket.send(engine_channel.EngineEvent(kind="Loaded"))


def streams(run):
    return client.with_loader(run, client.ask_streams)


def read(run, name):
    def take(block):
        data = bytearray(block.size)
        block.read_into(memoryview(data))
        return block.offset, data

    blocks = dict(StreamReader(run, name, engine_channel.RETRIED_REASONS).read(take))
    return hashlib.sha256(b"".join(data for _, data in sorted(blocks.items()))).hexdigest()
