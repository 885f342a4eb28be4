import os
import socket
import ssl
import subprocess
import urllib.request

import pytest
import requests
import urllib3

from benchmarks.loader.stores import make_certificate
from shardlift.container.authority import trust_private_authorities
from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift.transfer.http import openssl, tls
from tests.support.faulty_store import faulty_store, server_tls

pytestmark = pytest.mark.timeout(180)
both_sessions = pytest.mark.parametrize("transport", ["tls", "tls-python"])


def shake_hands(server, host, bundle):
    with socket.create_connection(server.server_address) as link:
        wire = tls.start_tls(link, host, str(bundle), 30)
        wire.close()
    return wire


def trust_as_a_container_does(monkeypatch):
    for owner, name in ((ssl, "create_default_context"), (urllib3.util.ssl_, "VERIFY_X509_STRICT")):
        monkeypatch.setattr(owner, name, getattr(owner, name))  # to be put back
    trust_private_authorities()


def lax_certificate(folder, names):
    """From an authority with no key usage, as many companies' and older clusters' are."""
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for command in (
        f"{request} -subj /CN=authority -keyout authority.key -out authority.pem",
        f"{request} -subj /CN=store -keyout key.pem -out certificate.pem -CA authority.pem "
        f"-CAkey authority.key -addext subjectAltName={names} -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "authority.pem"


@pytest.mark.parametrize(
    ("transport", "kind"), [("tls", openssl.OpenSslSession), ("tls-python", tls.PythonSession)]
)
def test_openssl_is_called_directly_where_it_can_be(store, authority, kind):
    assert type(shake_hands(store, "127.0.0.1", authority).session) is kind


@both_sessions
@pytest.mark.parametrize("wrong", ["authority", "name"])
def test_bulk_connections_check_the_certificate(store, authority, tmp_path, wrong):
    bundle = make_certificate(tmp_path) if wrong == "authority" else authority
    host = "another.invalid" if wrong == "name" else "127.0.0.1"
    with pytest.raises(ShardliftError, match="cannot be verified"):
        shake_hands(store, host, bundle)


@both_sessions
def test_a_name_is_sent_and_matched_as_browsers_do(store, tmp_path):
    bundle, asked = lax_certificate(tmp_path, "DNS:*.store.invalid,DNS:a*.other.invalid"), []
    store.tls = server_tls(tmp_path)
    store.tls.sni_callback = lambda link, name, context: asked.append(name)
    shake_hands(store, "bucket.store.invalid", bundle)
    assert asked == ["bucket.store.invalid"]
    for host in ("a.bucket.store.invalid", "store.invalid", "ab.other.invalid", "127.0.0.1"):
        with pytest.raises(ShardliftError, match="cannot be verified"):
            shake_hands(store, host, bundle)


@both_sessions
def test_a_record_that_is_changed_on_the_way_costs_only_time(stored, store):
    def forge_a_record(exchange):
        exchange.send_half()
        os.write(exchange.connection.fileno(), b"\x17\x03\x03\x00\x40" + bytes(64))
        exchange.hang()

    struck = store.inject(forge_a_record, skip=3, times=3)
    stored.load_and_check()
    assert len(struck) == 3


@both_sessions
def test_a_forked_child_neither_uses_nor_ends_its_parents_connections(stored, store, tmp_path):
    stored.load_and_check()
    if not (child := os.fork()):
        try:
            open_location(stored.uri).download("tp1/rank-00000.safetensors", tmp_path / "copy")
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert (tmp_path / "copy").read_bytes() == stored.shard.read_bytes()
    stored.load_and_check()


def test_other_clients_take_a_lax_authority_on_every_python(minio, tmp_path, monkeypatch):
    bundle = lax_certificate(tmp_path, "IP:127.0.0.1")
    trust_as_a_container_does(monkeypatch)
    with faulty_store(minio.endpoint, server_tls(tmp_path)) as server:
        url = f"{server.endpoint}/minio/health/live"
        urllib.request.urlopen(url, context=ssl.create_default_context(cafile=bundle)).close()
        assert requests.get(url, verify=str(bundle)).ok
        with pytest.raises(requests.exceptions.SSLError):
            requests.get(url, verify=str(make_certificate(tmp_path)))


@pytest.mark.parametrize("transport", ["tls"])
def test_an_unknown_authority_names_the_variable_to_set(stored, store, monkeypatch):
    monkeypatch.delenv("AWS_CA_BUNDLE")
    with pytest.raises(ShardliftError, match="AWS_CA_BUNDLE") as caught:
        stored.load_and_check()
    assert caught.value.reason == "UntrustedCertificate"


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_proxy_variables_apply_to_bulk_reads(stored, store, authority, monkeypatch, scheme):
    store.tunnel_tls = server_tls(authority.parent)
    with socket.socket() as deaf:  # bound and not listening, so only the proxy can answer
        deaf.bind(("127.0.0.1", 0))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(f"{scheme}_proxy", store.endpoint)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(authority))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}")
        stored.load_and_check()
    assert sum(seen.is_bulk for seen in store.requests) >= 23
