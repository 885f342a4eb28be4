"""The contract of a location, which every kind of store keeps."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import shardlift
from shardlift.errors import ShardliftError
from shardlift.transfer import retry
from shardlift.transfer.artifacts import read_copy_manifest, verify_files
from shardlift.transfer.download import download_version
from shardlift.transfer.factory import open_location
from shardlift.transfer.uploads import MIN_PART_BYTES
from tests.store.transfer.conftest import reason_of
from tests.support.artifacts import assert_holds, random_artifact
from tests.support.checkpoints import tiny_llama
from tests.support.google_cloud import new_private_key
from tests.support.slicing import copy

pytestmark = pytest.mark.timeout(180)
ENDPOINTS = {
    "s3": "AWS_ENDPOINT_URL",
    "gs": "GOOGLE_STORAGE_ENDPOINT",
    "az": "AZURE_STORAGE_ENDPOINT",
}
every_cloud = pytest.mark.parametrize("scheme", ENDPOINTS)


@pytest.fixture(params=["folder", *ENDPOINTS])
def location(request, empty_bucket, tmp_path):
    root = tmp_path if request.param == "folder" else empty_bucket(request.param)
    return open_location(f"{root}/root/")


def upload_folder(location, folder):
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        location.upload(file, str(file.relative_to(folder)))
    return location.uri


def test_files_are_listed_at_any_depth_and_by_prefix(location):
    assert (location.list(), location.folders()) == ([], [])
    for path in ("tp1/a", "tp1/deep/b", "tp10/a", "top"):
        location.write(path, path.encode())
    assert [entry.path for entry in location.list()] == ["top", "tp1/a", "tp1/deep/b", "tp10/a"]
    assert [entry.path for entry in location.list("tp1/d")] == ["tp1/deep/b"]
    assert [(e.path, e.size) for e in location.child("tp1/").list()] == [("a", 5), ("deep/b", 10)]
    assert location.folders() == ["tp1", "tp10"]
    assert location.stat("top").version == location.list("top")[0].version
    location.delete("tp10/a")
    location.delete("tp10/a")
    assert (location.stat("tp10/a"), location.stat("tp1")) == (None, None)
    assert location.folders() == ["tp1"]


@pytest.mark.parametrize("content", [b"", b"x", b"0123456789"])
def test_a_read_ends_where_the_file_does(location, content, tmp_path):
    location.write(path := "a b+c%20é?#", content)
    for start, length in [(0, None), (3, None), (0, 0), (3, 4), (8, 100), (10, 1), (99, None)]:
        assert location.read(path, start, length) == content[start:][:length]
    location.download(path, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == content


def test_a_version_that_is_gone_is_refused(location, tmp_path):
    location.write("file", b"old")
    version = location.stat("file").version
    assert location.read("file", version=version) == b"old"
    location.write("file", b"newer")
    assert reason_of(lambda: location.read("file", version=version)) == "ObjectChanged"
    download = lambda: location.download("file", tmp_path / "copy", version=version)  # noqa: E731
    assert reason_of(download) == "ObjectChanged"
    assert reason_of(lambda: location.read("absent")) == "NotFound"


def test_a_write_only_if_absent_leaves_the_first(location):
    location.write("file", b"first", only_if_absent=True)
    assert reason_of(lambda: location.write("file", b"2", only_if_absent=True)) == "AlreadyExists"
    assert location.read("file") == b"first"
    assert not location.unfinished_uploads()


def test_a_large_file_goes_up_and_comes_back(location, large, tmp_path):
    sent, received = [], []
    location.upload(large, "large", on_bytes=sent.append)
    location.download("large", tmp_path / "copy", on_bytes=received.append)
    assert (tmp_path / "copy").read_bytes() == large.read_bytes()
    assert sum(sent) == sum(received) == large.stat().st_size


def test_parts_come_in_any_order_and_another_process_carries_on(location):
    content = memoryview(random.Random(1).randbytes(3 * MIN_PART_BYTES + 7))

    def put(upload, number):
        start = (number - 1) * MIN_PART_BYTES
        upload.put(number, start, content[start : start + MIN_PART_BYTES])

    location.write("tp1/rank", b"old")
    first = location.begin_upload("tp1/rank")
    first.put(2, MIN_PART_BYTES, bytes(MIN_PART_BYTES))
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(put, first), (4, 2)))
    assert [(entry.path, entry.size) for entry in location.list()] == [("tp1/rank", 3)]
    second = open_location(location.uri).resume_upload("tp1/rank", first.id)
    assert second.parts() == {2: MIN_PART_BYTES, 4: 7}
    put(second, 3)
    assert reason_of(lambda: second.complete(4)) == "MissingPart"
    put(second, 1)
    second.complete(4)
    assert location.read("tp1/rank") == content
    assert ([entry.path for entry in location.list()], location.unfinished_uploads()) == (
        ["tp1/rank"],
        [],
    )
    assert not parts_left(location, "tp1/rank", first.id)


def test_an_aborted_upload_leaves_the_file_and_cannot_be_resumed(location):
    location.write("file", b"old")
    upload = location.begin_upload("file")
    upload.put(1, 0, b"new")
    upload.abort()
    upload.abort()
    assert (location.read("file"), location.unfinished_uploads()) == (b"old", [])
    if not location.uri.startswith("az://"):  # Azure keeps the parts for a week
        assert not parts_left(location, "file", upload.id)


def test_an_upload_with_no_part_yet_is_resumed_and_not_left_behind(location):
    upload = location.resume_upload("file", location.begin_upload("file").id)
    upload.put(1, 0, b"new")
    upload.complete(1)
    assert (location.read("file"), location.unfinished_uploads()) == (b"new", [])


def parts_left(location, path, id):
    upload = location.resume_upload(path, id)
    return upload and upload.parts()


def test_a_part_that_a_power_cut_tore_is_not_there(tmp_path):
    upload = open_location(str(tmp_path)).begin_upload("file")
    upload.put(1, 0, bytes(MIN_PART_BYTES))
    upload.put(2, MIN_PART_BYTES, b"end")
    with (tmp_path / upload.id).open("r+b") as written:
        written.write(b"torn")
    assert upload.parts() == {2: 3}


def test_an_artifact_is_loaded_and_a_flipped_bit_is_refused(location, tmp_path):
    random_artifact(tmp_path / "made")
    shard = tmp_path / "made/tp1/rank-00000.safetensors"
    assert_holds(shardlift.load(upload_folder(location, tmp_path / "made")), shard)
    damaged = bytearray(shard.read_bytes())
    damaged[200_000] ^= 1
    location.write("tp1/rank-00000.safetensors", bytes(damaged))
    assert reason_of(lambda: shardlift.load(location.uri)) == "DamagedArtifact"


def test_a_checkpoint_is_preprocessed_from_the_store_into_the_store(location, tmp_path):
    checkpoint = tiny_llama(tmp_path / "llama", files=2)
    source, artifact = upload_folder(location.child("source"), checkpoint), location.child("made")
    copy(None, source, artifact.uri)
    manifest = read_copy_manifest(artifact)
    verify_files(artifact, manifest, [entry.path for entry in manifest.files])
    for name in manifest.weights:
        assert artifact.read(f"checkpoint/{name}") == (checkpoint / name).read_bytes()
    assert len(artifact.list()) == len(manifest.files) + 1
    assert not artifact.unfinished_uploads()


@pytest.mark.parametrize("size", [10, 11])
def test_a_file_that_is_replaced_once_it_is_open_yields_no_bytes(location, tmp_path, size):
    location.write("file", b"0123456789")
    opened = location.open("file")
    location.write("file", bytes(size))
    read = partial(download_version, opened, tmp_path / "copy", opened.version, None)
    try:
        read()
    except ShardliftError as error:
        assert error.reason == "ObjectChanged" and not (tmp_path / "copy").exists()
    else:  # a folder's file is still open
        assert (tmp_path / "copy").read_bytes() == b"0123456789"


ACTIONS = {
    "list": lambda location: location.list(),
    "stat": lambda location: location.stat("file"),
    "read": lambda location: location.read("file"),
    "open": lambda location: location.open("file"),
    "write": lambda location: location.write("file", b""),
}


@every_cloud
@pytest.mark.parametrize("action", ACTIONS.values(), ids=ACTIONS)
def test_a_missing_bucket_and_wrong_credentials_are_told_apart(
    empty_bucket, scheme, action, monkeypatch, request
):
    uri = empty_bucket(scheme)
    assert reason_of(lambda: action(open_location(f"{scheme}://no-bucket/a"))) == "NoSuchBucket"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", "d3Jvbmc=")
    if scheme == "gs":
        wrong = request.getfixturevalue("gcs").key(new_private_key())
        monkeypatch.setenv("GOOGLE_SERVICE_ACCOUNT_KEY", wrong)
    assert reason_of(lambda: action(open_location(uri))) == "AccessDenied"


@every_cloud
def test_a_store_that_is_down_is_a_passing_problem(empty_bucket, scheme, monkeypatch):
    uri = empty_bucket(scheme)
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        path = "/sandbox" if scheme == "az" else ""
        monkeypatch.setenv(ENDPOINTS[scheme], f"http://127.0.0.1:{deaf.getsockname()[1]}{path}")
        with pytest.raises(ShardliftError, match=ENDPOINTS[scheme]) as caught:
            open_location(uri).read("file")
    assert (caught.value.reason, caught.value.transient) == ("StoreUnreachable", True)
