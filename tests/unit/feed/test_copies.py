"""A checkpoint's copy: many files as one stream, which all of a pod's workers read together."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load_file

from sandbox.waiting import wait_for
from shardlift.container.workspace import COPY_NAME
from shardlift.feed import channel
from shardlift.feed.producer import Feed, copy_stream
from shardlift.feed.read_ahead import start_read_ahead
from shardlift.loader.model_folders import fill_model_folder
from shardlift.plugin.weights import copies
from shardlift.transfer.factory import open_location
from shardlift.transfer.fetcher import Fetcher
from tests.support.artifacts import SMALL_CHUNK, flip_byte, write_copy
from tests.support.checkpoints import tiny_llama

pytestmark = pytest.mark.timeout(120)


class Pod:
    def __init__(self, folder, **fields):
        self.run, self.artifact = folder / "run", folder / "artifact"
        self.manifest = write_copy(tiny_llama(folder / "source", files=3), self.artifact, **fields)
        self.files = [self.artifact / COPY_NAME / name for name in self.manifest.weights]
        self.size = sum(file.stat().st_size for file in self.files)
        self.expected = {n: t.clone() for file in self.files for n, t in load_file(file).items()}
        self.run.mkdir()
        self._location = open_location(str(self.artifact))
        fill_model_folder(self._location, self.manifest, self.run / COPY_NAME)

    def loader(self, readers=1, chunks=3):
        return Feed(
            [copy_stream(COPY_NAME, self._location, self.manifest, readers)],
            run_dir=self.run,
            buffer_dir=self.run / "buffer",
            buffer_bytes=chunks * SMALL_CHUNK,
        )

    def read(self, skipped_layers=0):
        return copies.read(self.run, COPY_NAME, alone=False, skipped_layers=skipped_layers)

    def check(self, tensors):
        tensors = list(tensors)
        assert sorted(name for name, _ in tensors) == sorted(self.expected)
        assert all(torch.equal(tensor, self.expected[name]) for name, tensor in tensors)
        return [name for name, _ in tensors]


@pytest.fixture
def pod(tmp_path):
    return Pod(tmp_path)


@pytest.fixture
def fetched(monkeypatch):
    """The sizes of the requests that the feed makes."""
    sizes, submit = [], Fetcher.submit

    def counted(self, file, span, sink):
        if isinstance(sink, channel.SlotSink):
            sizes.append(span.size)
        return submit(self, file, span, sink)

    monkeypatch.setattr(Fetcher, "submit", counted)
    return sizes


@pytest.mark.parametrize("chunks", [1, 3, 1000])
def test_four_workers_get_every_tensor_in_one_order_from_one_read(pod, fetched, chunks):
    with pod.loader(4, chunks), ThreadPoolExecutor() as workers:
        orders = list(workers.map(lambda _: pod.check(pod.read()), range(4)))
    assert orders == [orders[0]] * 4
    assert sum(fetched) == pod.size


@pytest.mark.parametrize("limit", [20 * SMALL_CHUNK, 1 << 30])
def test_what_was_read_ahead_reaches_every_worker_and_is_not_fetched_again(pod, fetched, limit):
    with pod.loader(3) as feed, start_read_ahead(pod.run, limit) as process:
        wait_for(lambda: feed.progress().bytes_done >= min(limit, pod.size), "the read-ahead")
        with ThreadPoolExecutor() as workers:
            list(workers.map(lambda _: pod.check(pod.read()), range(3)))
        assert process.wait() == 0
    assert sum(fetched) == pod.size


def test_a_worker_that_comes_late_costs_a_second_read_and_nothing_else(pod, monkeypatch):
    monkeypatch.setattr(channel, "GATHER_SECONDS", 0)
    with pod.loader(2), ThreadPoolExecutor() as workers:
        early = pod.read()
        first = list(itertools.islice(early, 10))
        late = workers.submit(lambda: pod.check(pod.read()))
        pod.check(itertools.chain(first, early))
        late.result()


@pytest.mark.parametrize("taken", [1, 8, 20])
def test_a_worker_goes_on_after_the_loader_restarts(pod, taken):
    tensors = pod.read()
    with pod.loader():
        first = list(itertools.islice(tensors, taken))
    with pod.loader():
        pod.check(itertools.chain(first, tensors))


def test_no_damaged_tensor_comes_and_the_rest_follows_once_the_file_is_mended(pod, monkeypatch):
    monkeypatch.setattr("shardlift.feed.client._RETRY_SECONDS", 0.01)
    flip_byte(pod.files[1], 200_000)
    with pod.loader() as feed, ThreadPoolExecutor() as workers:
        worker = workers.submit(lambda: pod.check(pod.read()))
        assert wait_for(lambda: feed.progress().problem, "damage").reason == "DamagedArtifact"
        assert not worker.done()
        flip_byte(pod.files[1], 200_000)
        worker.result()
        assert feed.progress().problem is None


def test_a_drafter_is_spared_the_targets_layers(pod, fetched):
    with pod.loader():
        list(pod.read())
        fetched.clear()
        tensors = dict(pod.read(skipped_layers=1))
    spared = {name for name, tensor in tensors.items() if tensor.is_meta}
    assert spared == {name for name in pod.expected if ".layers.0." in name}
    assert all(torch.equal(tensors[name], pod.expected[name]) for name in tensors.keys() - spared)
    assert sum(fetched) < pod.size - sum(pod.expected[name].nbytes for name in spared) * 0.8


def test_a_tensor_that_the_index_takes_from_another_file_is_left_out(tmp_path):
    pod = Pod(tmp_path, ignored={"model-00003-of-00003.safetensors": ["lm_head.weight"]})
    del pod.expected["lm_head.weight"]
    with pod.loader():
        pod.check(pod.read())
