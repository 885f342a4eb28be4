"""Large files come from the hub's CDN in ranges, and a fault costs one of them."""

import itertools
import random
import threading
import time

import pytest

from shardlift.artifact.manifest import CHUNK_SIZE
from shardlift.errors import ShardliftError
from shardlift.sources.hub import HubCommit
from shardlift.transfer import retry
from shardlift.transfer.download import fetch_all
from shardlift.transfer.sinks import MemorySink
from shardlift.transfer.span_reader import PIECE_BYTES
from shardlift.transfer.spans import cut
from tests.support import hub as standin
from tests.support.hub import serve_hub

NAME, TOKEN = "model.safetensors", "hf_right"
CONTENT = random.Random(0).randbytes(6 * CHUNK_SIZE + 5)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / NAME).write_bytes(CONTENT)
    (folder / "empty").touch()
    return folder


@pytest.fixture
def hub(model, monkeypatch):
    models = {"acme/big": model}
    with serve_hub(models, gated={"acme/big": TOKEN}) as hub, serve_hub(models) as hub.cdn:
        monkeypatch.setenv("SOURCE_HF_ENDPOINT", hub.endpoint)
        monkeypatch.setenv("SOURCE_HF_TOKEN", TOKEN)
        yield hub


@pytest.fixture
def download(hub, tmp_path):
    def run(name=NAME):
        HubCommit("hf://acme/big", None).download(name, tmp_path / name)
        return (tmp_path / name).read_bytes()

    return run


def links_given(hub):
    return sum(NAME in target for target, _ in hub.requests)


def beginnings(hub):
    return sum(sent["Range"].startswith("bytes=0-") for _, sent in hub.cdn.requests)


def test_ranges_come_side_by_side_over_one_link_that_never_sees_the_token(hub, download):
    together, count = threading.Barrier(3, timeout=60), itertools.count()

    def hold(_, data):
        if 1 <= next(count) <= 3:
            together.wait()
        return data

    hub.cdn.on_send = hold
    assert download() == CONTENT
    assert not together.broken
    assert links_given(hub) == 2  # one for the first range, and one for all the others
    assert all("Range" in sent and "Authorization" not in sent for _, sent in hub.cdn.requests)
    assert download("empty") == b""


@pytest.mark.parametrize("status", [400, 403, 404, 429, 500, 502, 503])
@pytest.mark.parametrize("refused", [0, 3])
def test_a_refusal_by_the_cdn_costs_one_range(hub, download, status, refused):
    count = itertools.count()
    hub.cdn.fault = lambda *_: (status, {}) if next(count) == refused else None
    assert download() == CONTENT
    assert beginnings(hub) == (1 if refused else 2)


def test_a_link_that_has_expired_is_replaced(hub, download):
    def expire(target, _):
        shared = [link for link, _ in hub.cdn.requests[1:2]]
        return (403, {}) if target in shared and len(hub.cdn.requests) > 3 else None

    hub.cdn.fault = expire
    assert download() == CONTENT
    assert 2 < links_given(hub) <= 4


def test_a_connection_that_is_cut_goes_on_from_its_last_piece(hub, download):
    count = itertools.count()
    hub.cdn.on_send = lambda _, data: data[: PIECE_BYTES + 9] if next(count) == 0 else data
    assert download() == CONTENT
    assert hub.cdn.requests[1][1]["Range"].startswith(f"bytes={PIECE_BYTES}-")


@pytest.mark.parametrize("header", [{"Retry-After": "1"}, {"RateLimit": '"resolvers";r=0;t=1'}])
def test_a_rate_limit_is_waited_out(hub, download, header):
    times = []

    def limit(target, _):
        if NAME in target:
            times.append(time.monotonic())
        return (429, header) if NAME in target and len(times) == 1 else None

    hub.fault = limit
    assert download() == CONTENT
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize("header", [{}, {"RateLimit": '"api";r=0;t=0'}])
@pytest.mark.parametrize("limited", ["/tree/", "/api/", NAME])
def test_pauses_for_a_rate_limit_are_no_outage(hub, download, monkeypatch, limited, header):
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0)
    count = itertools.count()
    hub.fault = lambda target, _: (429, header) if limited in target and next(count) < 2 else None
    assert download() == CONTENT
    assert next(count) > 2


@pytest.mark.parametrize("limited", ["/api/", NAME])
def test_a_rate_limit_that_never_ends_is_named(hub, download, monkeypatch, limited):
    monkeypatch.setattr(retry, "RATE_LIMIT_SECONDS", 1)
    hub.fault = lambda target, _: (429, {}) if limited in target else None
    with pytest.raises(ShardliftError, match=r"limits how often.*HF_TOKEN") as raised:
        download()
    assert raised.value.transient


@pytest.mark.parametrize("mirrored", [False, True])
def test_ranges_that_start_together_ask_the_hub_twice(hub, monkeypatch, mirrored):
    with serve_hub({}) as mirror:
        if mirrored:
            mirror.fault = lambda target, _: (307, {"Location": hub.endpoint + target})
            hub.gated.clear()
            monkeypatch.setenv("SOURCE_HF_ENDPOINT", mirror.endpoint)
        file, data = HubCommit("hf://acme/big", None).open(NAME), bytearray(len(CONTENT))
        fetch_all((file, span, MemorySink(memoryview(data))) for span in cut(file.size))
    assert data == CONTENT
    assert links_given(hub) == 2


@pytest.mark.parametrize("status", [403, 404, 500])
def test_a_cdn_that_goes_on_refusing_is_not_taken_for_a_missing_model(hub, monkeypatch, status):
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0.2)
    hub.cdn.fault = lambda *_: (status, {})
    with pytest.raises(ShardliftError, match=f"HTTP {status}") as raised:
        HubCommit("hf://acme/big", None).read(NAME, 0, 8)
    assert (raised.value.reason, raised.value.transient) == ("HubUnreachable", True)
    assert "link=" not in str(raised.value)


def test_a_mirror_that_ignores_ranges_is_read_in_one_stream(hub, download):
    hub.cdn.takes_ranges = False
    assert download() == CONTENT
    assert len(hub.cdn.requests) == 2
    start = CHUNK_SIZE + 7
    assert HubCommit("hf://acme/big", None).read(NAME, start, 9) == CONTENT[start : start + 9]


def test_a_file_over_50_gb_is_read_to_its_end(hub, tmp_path, monkeypatch):
    size = 60 * 10**9
    with (tmp_path / NAME).open("wb") as sparse:
        sparse.seek(size - 3)
        sparse.write(b"end")
    monkeypatch.setattr(standin, "_describe", lambda *_: {"size": size, "oid": "0" * 40})
    hub.models["acme/big"] = hub.cdn.models["acme/big"] = tmp_path
    assert HubCommit("hf://acme/big", None).read(NAME, size - 4, 100) == b"\0end"
