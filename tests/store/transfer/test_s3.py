"""What is particular to S3, and to stores that imitate it."""

import uuid

import pytest

from sandbox.store import ACCESS_KEY, SECRET_KEY
from sandbox.waiting import wait_for
from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift.transfer.s3.upload import content_md5
from shardlift.transfer.uploads import UploadBody
from tests.store.transfer.conftest import reason_of

pytestmark = pytest.mark.timeout(180)


def test_parts_go_up_side_by_side_and_survive_resets(bucket, store, large):
    def is_part(seen):
        return "partNumber" in seen.path

    def reset_once_all_have_come(exchange):
        wait_for(lambda: len({s.path for s in store.requests if is_part(s)}) == 3, "all parts")
        exchange.reset()

    store.inject(reset_once_all_have_come, is_part, times=4)
    open_location(bucket.uri).upload(large, "large")
    assert bucket.read("large") == large.read_bytes()


def test_a_failed_upload_leaves_neither_an_object_nor_parts(bucket, store, large):
    store.inject(lambda e: e.refuse(403, "AccessDenied"), lambda s: "partNumber=2" in s.path)
    location = open_location(bucket.uri)
    assert reason_of(lambda: location.upload(large, "large")) == "AccessDenied"
    assert (location.list(), location.unfinished_uploads()) == ([], [])


def test_abandoned_uploads_under_the_prefix_are_listed_and_aborted(bucket):
    for key in ("ours/tp1/rank", "theirs/tp1/rank"):
        bucket.store.client.create_multipart_upload(Bucket=bucket.name, Key=key)
    ours, theirs = (open_location(f"{bucket.uri}/{name}") for name in ("ours", "theirs"))
    (upload,) = ours.unfinished_uploads()
    assert upload.path == "tp1/rank"
    ours.abort_upload(upload)
    ours.abort_upload(upload)
    assert (len(ours.unfinished_uploads()), len(theirs.unfinished_uploads())) == (0, 1)
    theirs.abort_upload(*theirs.unfinished_uploads())  # MinIO would list it in every bucket


def test_a_store_that_answers_404_to_deleting_an_absent_key_is_borne(bucket, store):
    location = open_location(bucket.uri)
    struck = store.inject(lambda e: e.refuse(404, "NoSuchKey"), lambda s: s.method == "DELETE")
    location.delete("absent")
    assert struck
    assert reason_of(lambda: open_location("s3://no-such-bucket").delete("a")) == "NoSuchBucket"


@pytest.mark.parametrize(("status", "code"), [(400, "InvalidArgument"), (501, "NotImplemented")])
def test_a_store_without_conditional_writes_still_keeps_the_first(bucket, store, status, code):
    def refuse_conditions(exchange):
        exchange.refuse(status, code) if "If-None-Match" in exchange.headers else exchange.relay()

    store.inject(refuse_conditions, lambda seen: seen.method == "PUT", times=99)
    location = open_location(bucket.uri)
    location.write("file", b"first", only_if_absent=True)
    assert reason_of(lambda: location.write("file", b"2", only_if_absent=True)) == "AlreadyExists"
    assert location.read("file") == b"first"


def test_the_sources_credentials_are_used_for_the_source_alone(bucket, monkeypatch):
    bucket.write("file", b"x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setenv("SOURCE_AWS_ACCESS_KEY_ID", ACCESS_KEY)
    monkeypatch.setenv("SOURCE_AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    assert open_location(bucket.uri, source=True).read("file") == b"x"
    assert reason_of(lambda: open_location(bucket.uri).read("file")) == "AccessDenied"


def test_the_stores_credentials_are_not_shown_to_the_sources_endpoint(bucket, store, monkeypatch):
    monkeypatch.setenv("SOURCE_AWS_ENDPOINT_URL", store.endpoint)
    assert reason_of(lambda: open_location(bucket.uri, source=True).read("a")) == "AccessDenied"
    assert {seen.authorization for seen in store.requests} == {None}


@pytest.mark.parametrize("status", [301, 302, 307])
def test_an_endpoint_that_only_redirects_is_named_as_the_cause(bucket, store, status):
    def redirect(exchange):
        exchange.answer(status, b"", {"Location": f"{store.endpoint}/login"})

    store.inject(redirect, lambda seen: True, times=999)
    location = open_location(bucket.uri)
    for call in (location.list, lambda: location.read("a"), lambda: location.write("a", b"1")):
        with pytest.raises(ShardliftError, match="answers with a redirect"):
            call()
    assert len(store.requests) < 10


@pytest.mark.parametrize("transport", ["plain", "tls"])
def test_a_bucket_with_object_lock_takes_every_kind_of_write(minio, store, large):
    def answer_strictly(exchange):
        """MinIO asks for no checksum. AWS does, and some other stores refuse the newer ones."""
        newer = any("checksum" in name.lower() for name in exchange.headers)
        if newer or "Content-MD5" not in exchange.headers:
            exchange.refuse(400, "InvalidRequest")
        else:
            exchange.relay()

    name = f"locked-{uuid.uuid4().hex[:12]}"
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    minio.client.create_bucket(Bucket=name, ObjectLockEnabledForBucket=True)
    minio.client.put_object_lock_configuration(
        Bucket=name, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    store.inject(answer_strictly, lambda seen: seen.method == "PUT", times=99)
    location = open_location(f"s3://{name}")
    location.upload(large, "large")
    location.write("empty", b"")
    location.write("claim", b"first", only_if_absent=True)
    assert reason_of(lambda: location.write("claim", b"2", only_if_absent=True)) == "AlreadyExists"
    location.delete("claim")
    location.write("claim", b"second", only_if_absent=True)
    location.write("claim", b"third")
    assert (location.read("large"), location.read("claim")) == (large.read_bytes(), b"third")
    for key in ("large", "empty", "claim"):
        assert minio.client.head_object(Bucket=name, Key=key)["ObjectLockMode"] == "COMPLIANCE"


@pytest.mark.parametrize("transport", ["tls"])
def test_a_part_that_is_damaged_on_the_way_is_sent_again(bucket, store, large):
    def damage(exchange):
        exchange.body = bytes(len(exchange.body))
        exchange.relay()

    struck = store.inject(damage, lambda seen: "partNumber=3" in seen.path)
    open_location(bucket.uri).upload(large, "large")
    assert struck
    assert bucket.read("large") == large.read_bytes()


def test_parts_cost_no_md5_where_the_store_wants_none(bucket, store, large):
    checksums = []

    def note(exchange):
        checksums.append(exchange.headers["Content-MD5"])
        exchange.relay()

    store.inject(note, lambda seen: "partNumber" in seen.path, times=99)
    open_location(bucket.uri).upload(large, "large")
    assert checksums == 3 * [None]


def test_a_directory_bucket_is_sent_no_md5():
    assert content_md5("models--use1-az4--x-s3", UploadBody.in_memory(b"a")) == {}
