"""Keys and workload identity for Google's and Azure's stores."""

import base64
import json
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from azure.storage.blob import generate_container_sas

from sandbox.emulators import AZURE_ACCOUNT, AZURE_KEY, running_azurite
from shardlift.errors import ShardliftError
from shardlift.transfer import uploads
from shardlift.transfer.clouds import gcs as gcs_module
from shardlift.transfer.download import download_version
from shardlift.transfer.factory import open_location
from shardlift.transfer.uploads import MIN_PART_BYTES
from tests.store.transfer.conftest import reason_of
from tests.support.faulty_store import faulty_store, server_tls
from tests.support.google_cloud import new_private_key
from tests.support.mounted_secrets import sync_secret

pytestmark = pytest.mark.timeout(180)
KEYS = {"gs": "GOOGLE_SERVICE_ACCOUNT_KEY", "az": "AZURE_STORAGE_ACCOUNT_KEY"}
ENDPOINTS = {"gs": "GOOGLE_STORAGE_ENDPOINT", "az": "AZURE_STORAGE_ENDPOINT"}
both_clouds = pytest.mark.parametrize("scheme", KEYS)


def assert_works(uri, **options):
    location = open_location(uri, **options)
    location.write("file", b"0123456789")
    assert location.read("file", 2, 3) == b"234"  # over our own connections
    assert [entry.path for entry in location.list()] == ["file"]


@pytest.fixture
def keys(scheme, request):
    """A right one and a wrong one."""
    if scheme == "az":
        return AZURE_KEY, "d3Jvbmc="
    gcs = request.getfixturevalue("gcs")
    return gcs.key(), gcs.key(new_private_key())


def test_a_pod_on_gke_gets_its_token_from_the_metadata_server(empty_bucket, gcs, monkeypatch):
    from google.auth.compute_engine import _metadata

    uri, host = empty_bucket("gs"), urlsplit(gcs.endpoint).netloc
    monkeypatch.delenv(KEYS["gs"])
    monkeypatch.setenv("GCE_METADATA_IP", host)
    monkeypatch.setattr(_metadata, "_GCE_METADATA_HOST", host)  # read when it is imported
    before = len(gcs.front.requests)
    assert_works(uri)
    assert any("/service-accounts/default/token" in s.path for s in gcs.front.requests[before:])


def test_a_google_token_that_is_revoked_is_renewed(empty_bucket, gcs, tmp_path):
    location = open_location(empty_bucket("gs"))
    location.write("file", b"content")
    opened = location.open("file")
    gcs.tokens.clear()
    download_version(opened, tmp_path / "copy", None, None)
    assert (tmp_path / "copy").read_bytes() == b"content"


def test_more_parts_than_google_joins_at_once_make_one_file(empty_bucket, monkeypatch):
    monkeypatch.setattr(gcs_module, "_MOST_JOINED", 2)
    location = open_location(empty_bucket("gs"))
    parts = [bytes([number]) * MIN_PART_BYTES for number in range(5)]
    upload = location.begin_upload("tp1/rank")
    for number, part in enumerate(parts):
        upload.put(number + 1, number * MIN_PART_BYTES, part)
    assert [each.path for each in location.unfinished_uploads()] == ["tp1/rank"]
    assert (location.list(), location.child("tp1").folders()) == ([], [])
    upload.complete(len(parts))
    assert location.read("tp1/rank") == b"".join(parts)
    assert not location.unfinished_uploads()


@pytest.fixture
def five_parts(empty_bucket, monkeypatch):
    """A location, an upload to it that takes three rounds of joins, and the file's content."""
    monkeypatch.setattr(gcs_module, "_MOST_JOINED", 2)
    monkeypatch.setattr(uploads, "MIN_PART_BYTES", 1)
    location = open_location(empty_bucket("gs"))
    upload = location.begin_upload("file")
    for number in range(5):
        upload.put(number + 1, number, b"%d" % number)
    return location, upload, b"01234"


def answer_joins(gcs, monkeypatch, answer):
    def choose(seen):
        return answer if "/compose" in seen.path else gcs.answer

    monkeypatch.setattr(gcs.front, "choose_fault", choose)


def test_joining_deletes_the_parts_so_that_soft_delete_keeps_none(five_parts, gcs):
    (location, upload, content), before = five_parts, len(gcs.front.requests)
    upload.complete(5)
    assert (location.read("file"), location.unfinished_uploads()) == (content, [])
    assert "DELETE" not in {seen.method for seen in gcs.front.requests[before:]}


def test_aborting_deletes_generations_so_that_versioning_keeps_none(five_parts, gcs):
    (location, upload, _), before = five_parts, len(gcs.front.requests)
    upload.abort()
    deleted = [seen.path for seen in gcs.front.requests[before:] if seen.method == "DELETE"]
    assert ["generation=" in path for path in deleted] == 5 * [True]
    assert not location.unfinished_uploads()


@pytest.mark.parametrize("fault", ["lost answers", "outage", "no right to delete"])
def test_joins_that_fail_halfway_lose_no_part(five_parts, gcs, monkeypatch, fault):
    (location, upload, content), tries = five_parts, Counter()

    def answer(exchange):
        tries[exchange.path] += 1
        if fault == "lost answers" and tries[exchange.path] == 1:
            gcs.compose(exchange)
            exchange.reset()
        elif fault == "outage" and "/o/file/compose" in exchange.path and tries[exchange.path] < 5:
            exchange.answer(503, b"{}")
        elif fault == "no right to delete" and b"deleteSourceObjects" in exchange.body:
            exchange.answer(403, b"{}")
        else:
            gcs.answer(exchange)

    answer_joins(gcs, monkeypatch, answer)
    upload.complete(5)
    assert (location.read("file"), location.unfinished_uploads()) == (content, [])
    assert max(tries.values()) > 1


def test_another_uploads_file_is_not_taken_for_a_finished_join(five_parts):
    location, upload, _ = five_parts
    location.resume_upload("file", upload.id).abort()
    other = location.begin_upload("file")
    other.put(1, 0, b"other")
    other.complete(1)
    assert reason_of(lambda: upload.complete(1)) == "NoSuchUpload"


def entra_token():
    """Azurite checks a token's issuer, audience and times, and not its signature."""
    now = int(time.time())
    claims = {
        "iss": "https://sts.windows.net/tenant/",
        "aud": "https://storage.azure.com",
        "iat": now - 60,
        "nbf": now - 60,
        "exp": now + 3600,
    }
    parts = (json.dumps(each).encode() for each in ({"alg": "RS256", "typ": "JWT"}, claims, "x"))
    return b".".join(base64.urlsafe_b64encode(part).rstrip(b"=") for part in parts).decode()


def test_a_pod_on_aks_trades_its_own_token_for_one_of_azures(authority, tmp_path, monkeypatch):
    def entra(exchange):
        status, base = 200, f"{server.endpoint}/tenant"
        if exchange.command == "GET":
            document = {
                "issuer": f"{base}/v2.0",
                "authorization_endpoint": f"{base}/oauth2/v2.0/authorize",
                "token_endpoint": f"{base}/oauth2/v2.0/token",
            }
        elif parse_qs(exchange.body.decode())["client_assertion"] == ["the pod's"]:
            document = {"access_token": entra_token(), "expires_in": 3600, "token_type": "Bearer"}
        else:
            status, document = 401, {"error": "invalid_client", "error_description": "AADSTS70021"}
        exchange.answer(status, json.dumps(document).encode(), {"Content-Type": "application/json"})

    with (
        running_azurite(tmp_path, authority=authority) as azurite,
        faulty_store("", server_tls(authority.parent)) as server,
    ):
        server.choose_fault = lambda seen: entra
        variables = {
            "AZURE_STORAGE_ENDPOINT": azurite.endpoint,
            "REQUESTS_CA_BUNDLE": str(authority),
            # These are what Azure's webhook sets.
            "AZURE_AUTHORITY_HOST": server.endpoint,
            "AZURE_CLIENT_ID": "client",
            "AZURE_TENANT_ID": "tenant",
            "AZURE_FEDERATED_TOKEN_FILE": str(tmp_path / "token"),
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        (tmp_path / "token").write_text("the pod's")
        assert_works(uri := azurite.make_bucket())

        (tmp_path / "token").write_text("another pod's")
        with pytest.raises(ShardliftError, match=r"AADSTS70021.*workload identity") as caught:
            open_location(uri).list()
        assert (caught.value.reason, caught.value.transient) == ("AccessDenied", False)


@pytest.mark.parametrize("form", ["signature", "?signature", "connection string"])
def test_azures_other_kinds_of_key_work(empty_bucket, azurite, monkeypatch, form):
    uri = empty_bucket("az")
    monkeypatch.delenv(KEYS["az"])
    if form == "connection string":
        text = f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};BlobEndpoint={azurite.endpoint}"
        monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", text)
        monkeypatch.delenv(ENDPOINTS["az"])
    else:
        expiry = datetime.now(UTC) + timedelta(hours=1)
        token = generate_container_sas(
            AZURE_ACCOUNT, uri[5:], AZURE_KEY, permission="rwl", expiry=expiry
        )
        monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", form.replace("signature", token))
    assert_works(uri)


@both_clouds
def test_a_key_as_an_editor_saves_it_works(empty_bucket, scheme, keys, monkeypatch):
    uri = empty_bucket(scheme)
    monkeypatch.setenv(KEYS[scheme], f"\ufeff{keys[0]}\n".replace("\n", "\r\n"))
    assert_works(uri)


@pytest.mark.parametrize(
    ("scheme", "name", "value"),
    [
        ("gs", "GOOGLE_SERVICE_ACCOUNT_KEY", "/home/me/key.json"),
        ("gs", "GOOGLE_SERVICE_ACCOUNT_KEY", '{"type": "authorized_user"}'),
        ("gs", "GOOGLE_STORAGE_ENDPOINT", "storage.example"),
        ("az", "AZURE_STORAGE_ACCOUNT_KEY", "not a key"),
        ("az", "AZURE_STORAGE_CONNECTION_STRING", "AccountName"),
        ("az", "AZURE_STORAGE_ACCOUNT_NAME", "My Account"),
        ("az", "AZURE_STORAGE_ENDPOINT", "account.blob.example"),
    ],
)
def test_a_malformed_setting_is_named(empty_bucket, monkeypatch, scheme, name, value):
    uri = empty_bucket(scheme)
    monkeypatch.setenv(name, value)
    with pytest.raises(ShardliftError, match=name) as caught:
        open_location(uri).list()
    assert not caught.value.transient


@both_clouds
def test_a_key_that_is_rotated_in_the_secret_is_taken_up(
    empty_bucket, scheme, keys, tmp_path, monkeypatch
):
    uri, name, (right, wrong) = empty_bucket(scheme), KEYS[scheme], keys
    variables = {
        name: wrong,
        f"SHARDLIFT_STORE_{name}": wrong,
        "SHARDLIFT_STORE_SECRET": "shardlift-store",
        "SHARDLIFT_STORE_SECRET_DIR": str(tmp_path / "secret"),
        "SHARDLIFT_NAMESPACE": "team-a",
    }
    for each, value in variables.items():
        monkeypatch.setenv(each, value)
    sync_secret(tmp_path / "secret", **{name: wrong})
    location = open_location(uri)
    with pytest.raises(ShardliftError, match=f"{name} in the Secret shardlift-store .* team-a"):
        location.list()
    sync_secret(tmp_path / "secret", **{name: right})
    assert location.list() == []


@both_clouds
def test_a_sources_key_is_used_for_the_source_alone(empty_bucket, scheme, keys, monkeypatch):
    uri = empty_bucket(scheme)
    monkeypatch.setenv(f"SOURCE_{KEYS[scheme]}", keys[0])
    monkeypatch.setenv(KEYS[scheme], keys[1])
    assert_works(uri, source=True)
    assert reason_of(open_location(uri).list) == "AccessDenied"


@both_clouds
def test_the_stores_key_is_not_shown_to_a_sources_endpoint(empty_bucket, scheme, monkeypatch):
    uri = empty_bucket(scheme)
    with faulty_store("") as other:
        other.choose_fault = lambda seen: lambda exchange: exchange.answer(403, b"")
        monkeypatch.setenv(f"SOURCE_{ENDPOINTS[scheme]}", other.endpoint)
        assert reason_of(open_location(uri, source=True).list) == "AccessDenied"
    assert {(s.authorization, "sig=" in s.path) for s in other.requests} == {(None, False)}
