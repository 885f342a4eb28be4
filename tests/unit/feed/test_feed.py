import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from sandbox.waiting import wait_for
from shardlift.errors import ShardliftError
from shardlift.feed import client
from shardlift.feed.consumer import fill_tensors, shard_header
from shardlift.feed.producer import Feed, divide_buffer, shard_stream
from shardlift.feed.read_ahead import start_read_ahead
from shardlift.feed.stream_reader import StreamReader
from shardlift.feed.tensors import TensorWriter
from shardlift.feed.wire import FEED_SOCKET, Peer
from shardlift.transfer.factory import open_location
from tests.support.artifacts import (
    SMALL_CHUNK,
    assert_holds,
    blank_tensors,
    flip_byte,
    random_artifact,
)

pytestmark = pytest.mark.timeout(120)
FIRST, SECOND = "rank-00000.safetensors", "rank-00001.safetensors"


class Pod:
    """Two ranks, and a buffer far smaller than their largest tensor."""

    def __init__(self, folder):
        self.artifact, self.run, self.buffer = (folder / name for name in ("a", "run", "buffer"))
        self.run.mkdir()
        self.manifest = random_artifact(self.artifact, tensor=2)

    def loader(self, chunks=4):
        location = open_location(str(self.artifact))
        return Feed(
            [shard_stream(location, self.manifest, path) for path in (FIRST, SECOND)],
            run_dir=self.run,
            buffer_dir=self.buffer,
            buffer_bytes=chunks * SMALL_CHUNK,
        )

    def file(self, path):
        return self.artifact / "tp2" / path

    def load_and_check(self, path=FIRST, device="cpu"):
        tensors = blank_tensors(shard_header(StreamReader(self.run, path)), device)
        fill_tensors(StreamReader(self.run, path), tensors)
        assert_holds(tensors, self.file(path))

    def buffered(self):
        total = 0
        for slot in list(self.buffer.iterdir()):
            with contextlib.suppress(FileNotFoundError):
                total += slot.stat().st_size
        return total

    @contextlib.contextmanager
    def read_ahead(self, limit):
        with start_read_ahead(self.run, limit) as process:
            yield process


@pytest.fixture
def pod(tmp_path):
    return Pod(tmp_path)


@pytest.fixture
def before_block(monkeypatch):
    """Run an action just before the consumer takes its nth block."""

    def arrange(number, action):
        write, count = TensorWriter.write, 0

        def interrupted(self, block):
            nonlocal count
            count += 1
            if count == number:
                action()
            write(self, block)

        monkeypatch.setattr(TensorWriter, "write", interrupted)

    return arrange


def until(condition):
    wait_for(condition, "the feed", interval=0.01)


def test_the_buffer_fills_before_any_consumer_comes_and_no_further(pod):
    with pod.loader() as feed:
        until(lambda: feed.progress().bytes_done == 4 * SMALL_CHUNK)
        assert pod.buffered() == 4 * SMALL_CHUNK
        assert feed.progress().bytes_total == 2 * pod.file(FIRST).stat().st_size


@pytest.mark.parametrize("chunks", [2, 4, 1000])
def test_every_rank_gets_its_tensors_and_the_buffer_ends_empty(pod, chunks):
    with pod.loader(chunks) as feed, ThreadPoolExecutor() as workers:
        list(workers.map(pod.load_and_check, [FIRST, SECOND]))
        progress = feed.progress()
        assert (progress.bytes_done, progress.problem) == (progress.bytes_total, None)
        assert feed.progress().seconds == progress.seconds > 0
        assert not list(pod.buffer.iterdir())


def test_a_rank_that_stands_still_holds_up_no_other(pod, before_block):
    with pod.loader(2):
        before_block(3, lambda: pod.load_and_check(SECOND))
        pod.load_and_check(FIRST)


def test_several_consumers_of_one_shard_each_get_all_of_it(pod):
    with pod.loader(), pod.read_ahead(1 << 30), ThreadPoolExecutor() as workers:
        list(workers.map(pod.load_and_check, [FIRST] * 3))


def test_a_consumer_waits_for_a_loader_that_starts_later(pod):
    with ThreadPoolExecutor() as workers:
        worker = workers.submit(pod.load_and_check)
        with pod.loader():
            worker.result()


@pytest.mark.parametrize("block", [1, 9, 27])
def test_a_consumer_goes_on_after_the_loader_restarts(pod, before_block, block):
    with contextlib.ExitStack() as loader:
        loader.enter_context(pod.loader())
        before_block(block, lambda: (loader.close(), loader.enter_context(pod.loader())))
        pod.load_and_check()


def test_blocks_of_an_artifact_that_was_made_again_are_never_mixed_in(pod, before_block):
    def replace():
        loader.close()
        pod.manifest = random_artifact(pod.artifact, tensor=2, seed=1)
        loader.enter_context(pod.loader())

    with contextlib.ExitStack() as loader:
        loader.enter_context(pod.loader())
        before_block(5, replace)
        with pytest.raises(ShardliftError, match="replaced while it was being loaded"):
            pod.load_and_check()
        pod.load_and_check()


@pytest.mark.parametrize("taken", [0, 5, 1000])
def test_the_shard_streams_again_for_an_engine_that_restarted(pod, taken):
    with pod.loader():
        digest = client.with_loader(pod.run, client.ask_streams)[FIRST].digest
        with contextlib.closing(Peer.connect(pod.run / FEED_SOCKET)) as engine:
            blocks = client.ask_blocks(engine, client.ReceivedBlocks(FIRST, digest))
            list(zip(range(taken + 1), blocks, strict=False))
        pod.load_and_check()


def test_a_flipped_byte_fails_the_consumer_until_it_is_mended(pod):
    flip_byte(pod.file(FIRST), 300_000)
    with pod.loader() as feed:
        with pytest.raises(ShardliftError, match="do not match") as caught:
            pod.load_and_check()
        assert caught.value.reason == feed.progress().problem.reason == "DamagedArtifact"
        flip_byte(pod.file(FIRST), 300_000)
        pod.load_and_check()
        assert feed.progress().problem is None


def test_a_damaged_header_never_reaches_the_engine(pod):
    flip_byte(pod.file(FIRST), 12)
    with pod.loader(), pytest.raises(ShardliftError, match="do not match"):
        shard_header(StreamReader(pod.run, FIRST))


def test_a_shard_that_the_loader_does_not_stream_is_refused(pod):
    with pod.loader(), pytest.raises(ShardliftError, match="same degrees"):
        shard_header(StreamReader(pod.run, "rank-00002.safetensors"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda t: t.pop("norm"), "no place for norm"),
        (lambda t: t.update(extra=torch.zeros(1)), "lacks extra"),
        (lambda t: t.update(norm=torch.zeros(77)), r"norm is I32 \[77\] in the shard and F32"),
        (lambda t: t.update(mask=t["mask"].T), r"U8 \[11, 3\] in the model"),
    ],
)
def test_tensors_that_differ_from_the_shard_are_left_untouched(pod, change, words):
    with pod.loader():
        tensors = blank_tensors(shard_header(StreamReader(pod.run, FIRST)))
        change(tensors)
        with pytest.raises(ShardliftError, match=words):
            fill_tensors(StreamReader(pod.run, FIRST), tensors)
    assert not tensors["embedding"].any()


def test_strided_tensors_and_views_are_filled_in_place(pod):
    with pod.loader():
        tensors = blank_tensors(shard_header(StreamReader(pod.run, FIRST)))
        fused = torch.zeros(100, dtype=torch.int32)
        tensors["norm"] = fused[10:87]
        tensors["projection"] = torch.zeros(257, 129, dtype=torch.int32).T
        fill_tensors(StreamReader(pod.run, FIRST), tensors)
    assert_holds(tensors, pod.file(FIRST))
    assert not fused[:10].any() and not fused[87:].any()


def test_reading_ahead_takes_a_model_larger_than_the_buffer_and_fetches_nothing_twice(pod):
    with pod.loader() as feed, pod.read_ahead(1 << 30) as process:
        until(lambda: feed.progress().bytes_done == feed.progress().bytes_total)
        seconds = feed.progress().seconds
        pod.load_and_check(FIRST)
        pod.load_and_check(SECOND)
        assert feed.progress().seconds == seconds
        assert process.wait() == 0


def test_reading_ahead_stops_at_its_limit(pod):
    with pod.loader() as feed, pod.read_ahead(10 * SMALL_CHUNK):
        until(lambda: feed.progress().bytes_done == (10 + 4) * SMALL_CHUNK)
        pod.load_and_check(FIRST)
        assert feed.progress().bytes_done == pod.file(FIRST).stat().st_size + 7 * SMALL_CHUNK


def test_losing_the_read_ahead_in_the_middle_costs_only_time(pod, before_block):
    with pod.loader() as feed, pod.read_ahead(1 << 30) as process:
        until(lambda: feed.progress().bytes_done == feed.progress().bytes_total)
        before_block(2, lambda: (process.kill(), process.wait()))
        pod.load_and_check(FIRST)
        pod.load_and_check(SECOND)


def test_a_run_folder_may_be_deeper_than_a_socket_address_is_long(tmp_path):
    (deep := tmp_path / ("d" * 150)).mkdir()
    with (pod := Pod(deep)).loader():
        pod.load_and_check()


def test_a_buffer_without_a_chunk_for_each_shard_names_the_size_it_needs():
    with pytest.raises(ShardliftError, match="at least 32Mi"):
        divide_buffer(31 << 20, 8, 4 << 20)


@pytest.mark.parametrize("shards", [1, 2, 3, 8])
@pytest.mark.parametrize("mebibytes", [32, 100, 1024, 8191])
def test_slots_never_add_up_to_more_than_the_buffer(mebibytes, shards):
    size, count = divide_buffer(mebibytes << 20, shards, 4 << 20)
    assert (mebibytes << 20) / 2 < size * count * shards <= mebibytes << 20


def test_the_read_ahead_needs_only_the_standard_library_and_ends_with_its_parent(pod):
    with pod.read_ahead(0) as process:  # it runs under -S
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_tensors_larger_than_both_pinned_buffers_are_filled(pod, monkeypatch):
    monkeypatch.setattr("shardlift.feed.tensors.PINNED_BYTES", 5000)
    with pod.loader():
        pod.load_and_check(device="cuda")
