"""Reading compressed files takes a limited amount of memory, however many connections it uses."""

import time

from shardlift.contract.model import Degree
from shardlift.transfer import fetcher, folder
from shardlift.transfer.artifacts import read_manifest, verify_files
from shardlift.transfer.factory import open_location
from shardlift.transfer.throughput import MAX_CONNECTIONS, Concurrency
from tests.support.artifacts import compressed_artifact

MOST_CHUNKS = 64


class AllConnections(Concurrency):
    def __init__(self, now):
        super().__init__(now)
        self.limit = MAX_CONNECTIONS


def test_few_chunks_are_held_at_once_to_be_restored(tmp_path, monkeypatch):
    compressed_artifact(tmp_path, chunks=2 * MAX_CONNECTIONS)
    location, read_into = open_location(str(tmp_path)), folder._LocalStream.read_into
    manifest, reading, counts = read_manifest(location, Degree()), set(), []

    def read_slowly(stream, view):
        reading.add(stream)
        time.sleep(0.3)
        counts.append(len(reading))
        reading.remove(stream)
        return read_into(stream, view)

    monkeypatch.setattr(fetcher, "Concurrency", AllConnections)
    monkeypatch.setattr(folder._LocalStream, "read_into", read_slowly)
    verify_files(location, manifest, manifest.weight_files)
    assert max(counts) <= MOST_CHUNKS
