"""Stores behind a proxy that is itself reached over TLS, and endpoints with a trailing dot."""

import os
import socket
import subprocess
import sys

import pytest

from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift.transfer.http.connection import connections
from shardlift.transfer.http.proxies import Proxy
from shardlift.transfer.http.ranges import SignedRequest
from tests.store.transfer.test_tls import both_sessions, lax_certificate, trust_as_a_container_does
from tests.support.company import Authority
from tests.support.faulty_store import faulty_store, server_tls
from tests.support.tls_proxy import PASSWORD, tls_proxy

pytestmark = pytest.mark.timeout(180)
ENDPOINTS = {
    "s3": "AWS_ENDPOINT_URL",
    "gs": "GOOGLE_STORAGE_ENDPOINT",
    "az": "AZURE_STORAGE_ENDPOINT",
}
BUNDLES = {"s3": "S3", "gs": "GCS", "az": "AZURE"}
every_store = pytest.mark.parametrize("scheme", ENDPOINTS)
_LIST = "import sys, shardlift.transfer.factory as f; f.open_location(sys.argv[1]).list()"


@pytest.fixture
def proxy(tmp_path_factory, monkeypatch):
    """Its authority is the one of the chart's pods.ca, and not the store's."""
    company = Authority(tmp_path_factory.mktemp("company"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(company.file))
    with tls_proxy(company.tls) as proxy:
        yield proxy


@pytest.fixture
def secured(scheme, empty_bucket, tmp_path, monkeypatch):
    """The URI of an empty bucket at https://sandbox.invalid., a name with a trailing dot."""
    uri, endpoint = empty_bucket(scheme), os.environ[ENDPOINTS[scheme]]
    bundle = lax_certificate(tmp_path, "DNS:sandbox.invalid,IP:127.0.0.1")
    trust_as_a_container_does(monkeypatch)
    monkeypatch.setenv(f"SHARDLIFT_{BUNDLES[scheme]}_CA_BUNDLE", str(bundle))
    with faulty_store(endpoint, server_tls(tmp_path)) as front:
        url = f"https://sandbox.invalid.:{front.server_port}"  # Azurite reads the account from it
        monkeypatch.setenv(ENDPOINTS[scheme], url)
        yield uri


def assert_round_trip(uri, folder):
    content = os.urandom(5 << 20)
    location = open_location(uri)
    location.write("file", content)
    location.download("file", folder / "copy")
    assert (folder / "copy").read_bytes() == content


@every_store
def test_an_endpoint_may_end_in_a_dot(secured, tmp_path, monkeypatch):
    look_up, asked = socket.getaddrinfo, set()

    def resolve(host, *arguments, **options):
        asked.add(host)
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    assert_round_trip(secured, tmp_path)
    assert asked == {"sandbox.invalid.", "127.0.0.1"}


@every_store
def test_every_store_is_written_and_read_through_the_proxy(secured, proxy, tmp_path, monkeypatch):
    proxy.set_variables(monkeypatch)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")  # where Google's tokens come from
    assert_round_trip(secured, tmp_path)
    assert {method for method, _ in proxy.asked} == {"CONNECT"}


@every_store
def test_the_stores_own_authority_may_certify_the_proxy(secured, tmp_path, monkeypatch):
    with tls_proxy(server_tls(tmp_path)) as proxy:
        proxy.set_variables(monkeypatch)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert_round_trip(secured, tmp_path)
    assert proxy.asked


@pytest.mark.parametrize("transport", ["plain", "tls", "tls-python"])
def test_bulk_reads_through_the_proxy_survive_cut_connections(stored, store, proxy, monkeypatch):
    def cut(exchange):
        exchange.send_half()
        exchange.reset()

    struck = store.inject(cut, skip=3, times=3)
    proxy.set_variables(monkeypatch)
    stored.load_and_check()
    assert len(struck) == 3
    assert len(proxy.asked) > 3


@both_sessions
@pytest.mark.parametrize(("unknown", "named"), [("REQUESTS", "the proxy"), ("AWS", "the store")])
def test_bulk_reads_check_both_certificates(store, proxy, tmp_path, monkeypatch, unknown, named):
    proxy.set_variables(monkeypatch)
    monkeypatch.setenv(f"{unknown}_CA_BUNDLE", str(Authority(tmp_path).file))
    request = SignedRequest.of(f"{store.endpoint}/key", {}, os.environ["AWS_CA_BUNDLE"])
    with pytest.raises(ShardliftError, match=f"the certificate of {named}"):
        connections.request(request.origin, request.head + b"\r\n", 30)
    assert bool(proxy.asked) == (named == "the store")
    assert not store.requests


@every_store
@pytest.mark.parametrize("wrong", ["password", "authority"])
def test_a_failure_at_the_proxy_names_the_proxy(secured, proxy, monkeypatch, wrong):
    proxy.set_variables(monkeypatch)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    if wrong == "password":
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("user:", "user:secret"))
    else:
        monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    cause = "the proxy answers 407" if wrong == "password" else "the certificate of the proxy"
    with pytest.raises(ShardliftError, match=cause) as caught:
        open_location(secured).list()
    assert "secret" not in str(caught.value)
    assert bool(proxy.asked) == (wrong == "password")


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("https://a:p%40ss%3Aword@proxy", Proxy("proxy", 443, True, f"a:{PASSWORD}")),
        ("HTTPS://proxy:3129/", Proxy("proxy", 3129, True, None)),
        ("http://proxy", Proxy("proxy", 80, False, None)),
        ("a:b@proxy:3128", Proxy("proxy", 3128, False, "a:b")),
    ],
)
def test_the_proxys_url_gives_its_scheme_port_and_login(monkeypatch, address, expected):
    monkeypatch.setenv("https_proxy", address)
    monkeypatch.setenv("no_proxy", ".svc")
    assert Proxy.for_url("https://store.invalid/key") == expected
    assert Proxy.for_url("https://minio.svc:9000/key") is None


@pytest.mark.parametrize("address", ["socks5://a:secret@proxy:1080", "https://a:secret/1@proxy"])
def test_a_proxy_that_cannot_be_used_is_refused_without_its_password(monkeypatch, address):
    monkeypatch.setenv("https_proxy", address)
    with pytest.raises(ShardliftError, match="HTTPS_PROXY is not the URL") as caught:
        Proxy.for_url("https://store.invalid/key")
    assert "secret" not in str(caught.value)


@every_store
def test_an_unknown_proxy_gets_no_password_for_a_plain_store(
    scheme, empty_bucket, proxy, monkeypatch
):
    uri = empty_bucket(scheme)
    proxy.set_variables(monkeypatch)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(ShardliftError):
        open_location(uri).list()
    assert not proxy.asked


@every_store
@pytest.mark.parametrize("trusted", [True, False])
def test_only_a_verified_proxy_is_asked_for_a_machines_identity(
    scheme, trusted, proxy, tmp_path, monkeypatch
):
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_"))]:
        monkeypatch.delenv(name)
    proxy.set_variables(monkeypatch)
    if not trusted:
        monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    # Nothing listens on port 1, so no token comes even through a proxy that is trusted.
    variables = {
        "AWS_ENDPOINT_URL": "https://127.0.0.1:1",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://127.0.0.1:1",
        "AWS_EC2_METADATA_DISABLED": "false",
        "GOOGLE_STORAGE_ENDPOINT": "https://127.0.0.1:1",
        "GCE_METADATA_IP": "127.0.0.1:1",
        "GCE_METADATA_HOST": "127.0.0.1:1",
        "AZURE_STORAGE_ENDPOINT": "https://127.0.0.1:1/account",
        "IDENTITY_ENDPOINT": "http://127.0.0.1:1/token",
        "IDENTITY_HEADER": "secret",
        "HOME": str(tmp_path),
    }
    # The SDKs read some of these on import, so they need a process of their own.
    command = [sys.executable, "-c", _LIST, f"{scheme}://bucket"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert "ShardliftError" in done.stderr
    assert bool(proxy.asked) == trusted
