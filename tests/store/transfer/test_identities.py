"""Which stores' versions count as hashes of the content."""

import dataclasses
import hashlib

import pytest

from shardlift.contract.identity import is_qualified, stamp_of
from shardlift.contract.model import Source
from shardlift.sources.identity import identity_of
from shardlift.sources.inspection import open_model
from shardlift.transfer.factory import open_location
from tests.support.checkpoints import tiny_llama


def upload(folder, uri):
    for file in folder.iterdir():
        open_location(uri).upload(file, file.name)
    return open_model(Source(uri=uri))


def test_copies_in_s3_are_one_source_whose_identity_is_its_stamp(bucket, tmp_path):
    model = tiny_llama(tmp_path, vocab_size=20_000)  # its weights are uploaded in parts
    first, second = (upload(model, f"{bucket.uri}/{name}") for name in "ab")
    assert "-" in first.snapshot.entries["model.safetensors"].version
    assert first.identity == second.identity == stamp_of(first.identity)


@pytest.mark.parametrize("scheme", ["gs", "az"])
def test_generations_and_azures_etags_are_no_hashes(empty_bucket, tmp_path, scheme):
    model = upload(tiny_llama(tmp_path), f"{empty_bucket(scheme)}/a")
    assert is_qualified(model.identity)
    assert open_model(Source(uri=model.snapshot.uri, identity=model.identity))


@pytest.mark.parametrize(
    "etag",
    [
        lambda size: f'"6553f100-{size:x}"',
        lambda size: f'"{"0" * 32}-1"',
        lambda size: f'"{hashlib.md5(b"%d 1700000000" % size).hexdigest()}"',
    ],
    ids=["time and size", "constant", "a hash of time and size"],
)
def test_etags_that_do_not_come_from_the_content_equate_nothing(
    bucket, tmp_path, monkeypatch, etag
):
    def identity(seed):
        model = upload(tiny_llama(tmp_path / str(seed), seed=seed), f"{bucket.uri}/{seed}")
        store, read = model.snapshot.files, model.snapshot.files.read
        monkeypatch.setattr(store, "read", lambda *what, version: read(*what))
        entries = {
            path: dataclasses.replace(entry, version=etag(entry.size))
            for path, entry in model.snapshot.entries.items()
        }
        return identity_of(dataclasses.replace(model.snapshot, entries=entries), model.files, {})

    first, second = identity(1), identity(2)
    assert stamp_of(first) == stamp_of(second)
    assert first != second
