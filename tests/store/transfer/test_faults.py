import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

import shardlift
from sandbox.store import ACCESS_KEY, SECRET_KEY
from shardlift.errors import ShardliftError
from shardlift.transfer import retry
from shardlift.transfer.factory import open_location
from tests.support.artifacts import assert_holds, compressed_artifact, random_artifact
from tests.support.faulty_store import Exchange

pytestmark = pytest.mark.timeout(180)
every_transport = pytest.mark.parametrize("transport", ["plain", "tls", "tls-python"])
ALWAYS = 10**9
SHARD = "tp1/rank-00000.safetensors"


def stall_halfway(exchange):
    exchange.send_half()
    exchange.hang()


def reset_halfway(exchange):
    exchange.send_half()
    exchange.reset()


def flip_a_byte(exchange):
    body = bytearray(exchange.begin())
    body[-1] ^= 1
    exchange.wfile.write(body)


def repeat_of(store, struck):
    """The next request for the same bytes, or for the rest of them."""
    end = struck.range.partition("-")[2]
    later = store.requests[store.requests.index(struck) + 1 :]
    return next(s for s in later if s.path == struck.path and s.range.partition("-")[2] == end)


@pytest.mark.parametrize(
    ("transport", "fault", "when"),
    [
        ("plain", stall_halfway, lambda seen: seen.is_bulk),
        ("tls", stall_halfway, lambda seen: seen.is_bulk),
        ("tls-python", stall_halfway, lambda seen: seen.is_bulk),
        ("plain", Exchange.hang, lambda seen: seen.is_bulk),
        ("plain", stall_halfway, lambda seen: "manifest" in seen.path),
    ],
)
def test_a_stalled_connection_recovers_within_five_seconds(stored, store, fault, when):
    struck = store.inject(fault, when)
    stored.load_and_check()
    assert repeat_of(store, struck[0]).time - struck[0].time < 5


def test_a_stall_is_noticed_with_no_other_connection_to_compare_with(bucket, store, tmp_path):
    bucket.write("rank-small", b"0123456789")
    struck = store.inject(stall_halfway)
    open_location(bucket.uri).download("rank-small", tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == b"0123456789"
    assert repeat_of(store, struck[0]).range == "bytes=6-9"


def test_a_straggler_is_resumed_on_a_new_connection(stored, store):
    def trickle(exchange):  # never silent for long, and done in a day
        for byte in exchange.begin():
            exchange.wfile.write(bytes([byte]))
            time.sleep(0.3)

    struck = store.inject(trickle, skip=10)
    stored.load_and_check()
    assert repeat_of(store, struck[0])


@every_transport
def test_a_reset_in_the_middle_of_a_range_is_survived(stored, store):
    struck = store.inject(reset_halfway, skip=2, times=10)
    stored.load_and_check()
    assert len(struck) == 10


def test_an_outage_of_fifteen_seconds_is_survived(stored, store):
    def during_outage(seen):
        bulk = [earlier for earlier in store.requests if earlier.is_bulk]
        return len(bulk) > 5 and seen.time < bulk[5].time + 15

    struck = store.inject(Exchange.reset, during_outage, times=ALWAYS)
    stored.load_and_check()
    assert store.requests[-1].time - struck[0].time >= 15
    assert len(struck) < 15 * 40, "the store is not hammered"


def test_an_outage_without_end_is_reported_as_passing(stored, store, monkeypatch):
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0.3)
    store.inject(Exchange.reset, times=ALWAYS)
    with pytest.raises(ShardliftError, match="cannot reach the store") as caught:
        stored.load_and_check()
    assert (caught.value.reason, caught.value.transient) == ("StoreUnreachable", True)


@pytest.mark.parametrize(("status", "code"), [(503, "SlowDown"), (500, "InternalError")])
def test_a_store_that_refuses_every_other_request_is_survived(stored, store, status, code):
    struck = store.inject(
        lambda exchange: exchange.refuse(status, code),
        lambda seen: len(store.requests) % 2,
        times=ALWAYS,
    )
    stored.load_and_check()
    assert len(struck) > 20


@pytest.mark.parametrize(("status", "code"), [(400, "ExpiredToken"), (403, "InvalidAccessKeyId")])
def test_credentials_that_expire_in_the_middle_are_renewed(
    stored, store, bucket, tmp_path, monkeypatch, status, code
):
    import boto3

    sts = boto3.client(
        "sts",
        region_name="us-east-1",
        endpoint_url=bucket.store.endpoint,
        aws_access_key_id=ACCESS_KEY,
        aws_secret_access_key=SECRET_KEY,
    )
    first, second = (
        sts.assume_role(RoleArn="arn:aws:iam::123456789012:role/any", RoleSessionName=name)[
            "Credentials"
        ]
        | {"Version": 1, "Expiration": (datetime.now(UTC) + timedelta(hours=1)).isoformat()}
        for name in ("first", "second")
    )
    (provided := tmp_path / "credentials.json").write_text(json.dumps(first))
    (tmp_path / "config").write_text(f"[default]\ncredential_process = cat {provided}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "absent"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")

    def expired(seen):
        if len(store.requests) == 8:
            provided.write_text(json.dumps(second))
        return len(store.requests) >= 8 and first["AccessKeyId"] in seen.authorization

    struck = store.inject(lambda exchange: exchange.refuse(status, code), expired, times=ALWAYS)
    stored.load_and_check()
    assert struck and second["AccessKeyId"] in store.requests[-1].authorization


def test_access_that_is_withdrawn_in_the_middle_says_so(stored, store):
    store.inject(lambda e: e.refuse(403, "AccessDenied"), lambda _: True, skip=6, times=ALWAYS)
    with pytest.raises(ShardliftError, match="refuses access") as caught:
        stored.load_and_check()
    assert not caught.value.transient


@every_transport
def test_a_byte_flipped_on_the_way_is_fetched_again(stored, store):
    struck = store.inject(flip_a_byte, skip=3, times=2)
    stored.load_and_check()
    assert repeat_of(store, struck[0]).range == struck[0].range


def test_a_byte_flipped_in_the_store_is_refused(stored, bucket):
    damaged = bytearray(stored.shard.read_bytes())
    damaged[3_000_000] ^= 0x80
    bucket.write(f"model/{SHARD}", bytes(damaged))
    with pytest.raises(ShardliftError, match="bytes 2883584 to 3145727 do not match"):
        shardlift.load(stored.uri)


def test_a_server_that_ignores_range_yields_no_bytes(stored, store, bucket, tmp_path):
    def ignore_range(exchange):
        exchange.answer(200, bucket.read(exchange.path.removeprefix(f"/{bucket.name}/")))

    store.inject(ignore_range, lambda _: True, times=ALWAYS)
    location = open_location(stored.uri)
    for read in (
        stored.load_and_check,
        lambda: location.download(SHARD, tmp_path / "file"),
        lambda: location.read(SHARD, 100, 100),
    ):
        with pytest.raises(ShardliftError) as caught:
            read()
        assert caught.value.reason == "RangesUnsupported"
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize("longer_by", [0, 1, -4_000_000])
@pytest.mark.parametrize("checksums", [True, False])
def test_an_object_replaced_in_the_middle_never_yields_mixed_bytes(
    stored, store, bucket, tmp_path, longer_by, checksums
):
    def replace(exchange):
        bucket.write(f"model/{SHARD}", bytes(stored.shard.stat().st_size + longer_by))
        exchange.relay()

    store.inject(replace, skip=1)
    with pytest.raises(ShardliftError, match="was replaced"):
        if checksums:
            shardlift.load(stored.uri)
        else:
            open_location(stored.uri).download(SHARD, tmp_path / "out/file")
    assert not list(tmp_path.glob("out/*"))


FEED = """
import sys, time
from pathlib import Path
from benchmarks.loader.sidecar import stream
from shardlift.errors import ShardliftError
try:
    stream(sys.argv[1], Path(sys.argv[2]), 1 << 30)
except ShardliftError as error:
    sys.exit(f"error: {error}")
"""


@pytest.mark.parametrize(
    "program", [["-m", "shardlift_operator", "pull"], ["-c", FEED]], ids=["pull", "feed"]
)
def test_a_full_volume_says_so(tmp_path, program):
    random_artifact(tmp_path, tensors=[("large", "U8", (9 << 20,))], chunk_size=4 << 20)
    (volume := tmp_path / "volume").mkdir()
    script = 'mount -t tmpfs -o size=3m tmpfs "$0" && ! "$@" && find "$0" -name "*rank*"'
    command = [sys.executable, *program, tmp_path, volume]
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, volume, *command], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.startswith("error: ") and "its volume is full" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("fault", [reset_halfway, flip_a_byte])
def test_a_compressed_chunk_survives_a_fault_on_its_way(bucket, store, tmp_path, fault):
    (plain,) = compressed_artifact(tmp_path / "artifact").values()
    (tmp_path / "plain").write_bytes(plain)
    uri = bucket.upload(tmp_path / "artifact", "model")
    struck = store.inject(fault, times=2)
    assert_holds(shardlift.load(uri), tmp_path / "plain")
    assert len(struck) == 2
