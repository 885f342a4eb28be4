"""The feed with its producer in a process of its own, reading from the store."""

import contextlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sandbox.waiting import wait_for
from shardlift.contract.model import Degree
from shardlift.feed.consumer import fill_tensors, shard_header
from shardlift.feed.producer import Feed, shard_stream
from shardlift.feed.stream_reader import StreamReader
from shardlift.feed.tensors import TensorWriter
from shardlift.transfer import retry
from shardlift.transfer.artifacts import read_manifest
from shardlift.transfer.factory import open_location
from tests.support.artifacts import assert_holds, blank_tensors, random_artifact
from tests.support.faulty_store import Exchange

pytestmark = pytest.mark.timeout(300)
SHARD = "rank-00000.safetensors"
LOADER = f"""
import sys
from pathlib import Path
from shardlift.contract.model import Degree
from shardlift.feed.producer import Feed, shard_stream
from shardlift.transfer.artifacts import read_manifest
from shardlift.transfer.factory import open_location

location, folder = open_location(sys.argv[1]), Path(sys.argv[2])
with Feed([shard_stream(location, read_manifest(location, Degree()), "{SHARD}")], run_dir=folder,
          buffer_dir=folder / "buffer", buffer_bytes=int(sys.argv[3])):
    sys.stdin.read()
"""


def start_loader(uri, folder, buffer_bytes):
    command = [sys.executable, "-c", LOADER, uri, folder, str(buffer_bytes)]
    return subprocess.Popen(command, stdin=subprocess.PIPE)


def load_and_check(folder, shard):
    stream = StreamReader(folder, SHARD)
    tensors = blank_tensors(shard_header(stream))
    fill_tensors(stream, tensors)
    assert_holds(tensors, shard)


def before_each_block(monkeypatch, action):
    write = TensorWriter.write
    monkeypatch.setattr(TensorWriter, "write", lambda *call: (action(), write(*call)))


def test_a_loader_that_is_killed_again_and_again_still_delivers(stored, tmp_path, monkeypatch):
    blocks, loaders = [], []

    def restart():
        for loader in loaders[-1:]:
            loader.kill()
            loader.wait()
        loaders.append(stack.enter_context(start_loader(stored.uri, tmp_path, 1 << 20)))

    def now_and_then():
        blocks.append(None)
        if len(blocks) in (1, 12, 23):
            restart()

    before_each_block(monkeypatch, now_and_then)
    with contextlib.ExitStack() as stack:
        restart()
        load_and_check(tmp_path, stored.shard)
    assert (len(loaders), len(blocks)) == (4, 23)
    assert not list((tmp_path / "buffer").iterdir())


def test_the_loader_stays_within_its_buffer_and_150_mb(bucket, tmp_path, monkeypatch):
    buffer_bytes, buffered = 32 << 20, []
    tensors = [("larger than the buffer", "U8", (10, buffer_bytes))]
    random_artifact(tmp_path / "model", tensors=tensors, chunk_size=4 << 20)
    shard = tmp_path / "model/tp1" / SHARD
    uri = bucket.upload(tmp_path / "model", "model")

    def measure_buffer():
        with contextlib.suppress(FileNotFoundError):
            buffered.append(sum(slot.stat().st_size for slot in tmp_path.glob("buffer/*")))

    before_each_block(monkeypatch, measure_buffer)
    with start_loader(uri, tmp_path, buffer_bytes) as loader:
        load_and_check(tmp_path, shard)
        status = Path(f"/proc/{loader.pid}/status").read_text()
    shard.unlink()
    bucket.delete("model")
    assert 0 < max(buffered) <= buffer_bytes
    assert int(status.partition("VmHWM:")[2].split()[0]) << 10 < buffer_bytes + 150e6


def test_the_feed_names_an_outage_and_outlasts_any(stored, store, tmp_path, monkeypatch):
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0.2)
    location = open_location(stored.uri)
    manifest = read_manifest(location, Degree())
    folders = {"run_dir": tmp_path, "buffer_dir": tmp_path / "buffer"}
    with (
        ThreadPoolExecutor() as engine,
        Feed([shard_stream(location, manifest, SHARD)], buffer_bytes=1 << 20, **folders) as feed,
    ):
        StreamReader(tmp_path, SHARD)
        store.inject(Exchange.reset, times=10**9)
        worker = engine.submit(load_and_check, tmp_path, stored.shard)
        assert wait_for(lambda: feed.progress().problem, "a problem").reason == "StoreUnreachable"
        store.inject(None)
        worker.result()
        assert feed.progress().problem is None
