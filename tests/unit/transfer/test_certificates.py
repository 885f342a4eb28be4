"""Bulk reads call OpenSSL directly, and accept exactly the servers that Python's `ssl` accepts."""

import contextlib
import socket
import ssl
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from shardlift.errors import ShardliftError
from shardlift.transfer.http import openssl, tls

pytestmark = pytest.mark.timeout(60)

HOST = "s3.store.invalid"
SECONDS = 10
ACCEPTED, BAD_CERTIFICATE, NO_HANDSHAKE = "accepted", "bad certificate", "no handshake"


@dataclass(frozen=True)
class Issued:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM)


def issue(name, issuer, *extensions, is_ca=False, days=(-1, 1)):
    """Makes a key and its certificate, which is self-signed if `issuer` is None."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    builder = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer.certificate.subject if issuer else subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now + timedelta(days=days[0]))
        .not_valid_after(now + timedelta(days=days[1]))
        .add_extension(x509.BasicConstraints(ca=is_ca, path_length=None), critical=True)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return Issued(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


ROOT = issue("root", None, is_ca=True)
OTHER_ROOT = issue("other root", None, is_ca=True)
INTERMEDIATE = issue("intermediate", ROOT, is_ca=True)
NOT_A_CA = issue("not a CA", ROOT)


def leaf(name=HOST, *, issuer=ROOT, common_name="store", usage=None, days=(-1, 1)):
    """Makes a server's certificate. `name` is its SAN: a DNS name, an IP address, or None."""
    extensions = [x509.ExtendedKeyUsage([usage or ExtendedKeyUsageOID.SERVER_AUTH])]
    if name:
        kind = x509.DNSName if isinstance(name, str) else x509.IPAddress
        extensions.append(x509.SubjectAlternativeName([kind(name)]))
    return issue(common_name, issuer, *extensions, days=days)


@dataclass(frozen=True)
class Case:
    chain: list[Issued]
    """The certificates that the server sends, its own first."""
    refusal: str | None = None
    """Part of the reason that `ssl` gives for refusing them, or None if they are to be accepted."""
    host: str = HOST
    trusted: Issued = ROOT


WRONG_NAME, WRONG_ADDRESS = "Hostname mismatch", "IP address mismatch"
NO_ISSUER = "unable to get local issuer certificate"
SELF_SIGNED = leaf(issuer=None)
CASES = {
    "valid": Case([leaf()]),
    "expired": Case([leaf(days=(-2, -1))], "has expired"),
    "not yet valid": Case([leaf(days=(1, 2))], "not yet valid"),
    "wrong host": Case([leaf("other.store.invalid")], WRONG_NAME),
    "IPv4 SAN": Case([leaf(ip_address("127.0.0.1"))], host="127.0.0.1"),
    "IPv6 SAN": Case([leaf(ip_address("::1"))], host="::1"),
    "wrong IP SAN": Case([leaf(ip_address("127.0.0.2"))], WRONG_ADDRESS, host="127.0.0.1"),
    "IP address as a DNS SAN": Case([leaf("127.0.0.1")], WRONG_ADDRESS, host="127.0.0.1"),
    "wildcard that matches": Case([leaf("*.store.invalid")]),
    "wildcard, host too deep": Case([leaf("*.store.invalid")], WRONG_NAME, host=f"bucket.{HOST}"),
    "wildcard, host too short": Case([leaf("*.store.invalid")], WRONG_NAME, host="store.invalid"),
    "partial wildcard": Case([leaf("s*.store.invalid")], WRONG_NAME),
    "common name only": Case([leaf(None, common_name=HOST)]),
    "wrong common name only": Case([leaf(None)], WRONG_NAME),
    "common name beside a wrong SAN": Case([leaf("other.invalid", common_name=HOST)], WRONG_NAME),
    "self-signed": Case([SELF_SIGNED], "self-signed certificate"),
    "self-signed and trusted": Case([SELF_SIGNED], trusted=SELF_SIGNED),
    "unknown CA": Case([leaf(issuer=OTHER_ROOT)], NO_ISSUER),
    "unknown CA that is sent": Case([leaf(issuer=OTHER_ROOT), OTHER_ROOT], "in certificate chain"),
    "intermediate": Case([leaf(issuer=INTERMEDIATE), INTERMEDIATE]),
    "trusted intermediate": Case([leaf(issuer=INTERMEDIATE)], trusted=INTERMEDIATE),
    "missing intermediate": Case([leaf(issuer=INTERMEDIATE)], NO_ISSUER),
    "intermediate that is no CA": Case([leaf(issuer=NOT_A_CA), NOT_A_CA], "invalid CA certificate"),
    "wrong extended key usage": Case([leaf(usage=ExtendedKeyUsageOID.CLIENT_AUTH)], "purpose"),
}


def allow_only(context, version):
    context.set_ciphers("DEFAULT:@SECLEVEL=0")  # a higher level rules out versions before 1.2
    context.minimum_version = context.maximum_version = version
    return context


@contextlib.contextmanager
def connected(server):
    """Yields a loopback socket whose peer makes one handshake with the context `server`."""

    def answer(peer):
        peer.settimeout(SECONDS)
        with peer, contextlib.suppress(OSError), server.wrap_socket(peer, server_side=True) as link:
            link.recv(1)  # until the client closes

    with socket.create_server(("127.0.0.1", 0)) as listener:
        link = socket.create_connection(listener.getsockname(), SECONDS)
        thread = threading.Thread(target=answer, args=(listener.accept()[0],))
    thread.start()
    try:
        yield link
    finally:
        link.close()
        thread.join()


def set_up(case, version, folder):
    """Returns the server's context, and the path of the client's CA bundle."""
    key = case.chain[0].key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (folder / "server.pem").write_bytes(key + b"".join(issued.pem for issued in case.chain))
    (folder / "bundle.pem").write_bytes(case.trusted.pem)
    server = allow_only(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), version)
    server.load_cert_chain(folder / "server.pem")
    return server, str(folder / "bundle.pem")


def python_client(bundle):
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the default context's from Python 3.13
    client.load_verify_locations(bundle)
    return client


def pythons_verdict(server, host, client):
    """Returns the verdict of Python's `ssl`, and the reason that it gives."""
    with connected(server) as link:
        try:
            client.wrap_socket(link, server_hostname=host).close()
        except ssl.SSLCertVerificationError as error:
            return BAD_CERTIFICATE, error.verify_message
        except ssl.SSLError as error:
            return NO_HANDSHAKE, error.reason
    return ACCEPTED, ""


def our_verdict(server, host, bundle):
    """Returns the verdict of the direct calls to OpenSSL, and the reason that they give."""
    assert openssl.library(), "OpenSSL cannot be called, so `ssl` would be compared with itself"
    with connected(server) as link:
        try:
            secured = tls.start_tls(link, host, bundle, SECONDS)
        except ShardliftError as error:
            assert error.reason == "UntrustedCertificate"
            return BAD_CERTIFICATE, str(error)
        except ConnectionError as error:
            return NO_HANDSHAKE, str(error)
        secured.close()
    assert type(secured.session) is openssl.OpenSslSession
    return ACCEPTED, ""


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_certificate_gets_the_same_verdict_as_from_pythons_ssl(case, version, tmp_path):
    server, bundle = set_up(case, ssl.TLSVersion[version], tmp_path)
    pythons, reason = pythons_verdict(server, case.host, python_client(bundle))
    ours, _ = our_verdict(server, case.host, bundle)
    assert ours == pythons == (BAD_CERTIFICATE if case.refusal else ACCEPTED)
    assert (case.refusal or "") in reason


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")
@pytest.mark.parametrize("version", ["TLSv1", "TLSv1_1"])
def test_an_old_protocol_version_is_refused_as_by_pythons_ssl(version, tmp_path):
    server, bundle = set_up(CASES["valid"], ssl.TLSVersion[version], tmp_path)
    old_client = allow_only(python_client(bundle), ssl.TLSVersion[version])
    assert pythons_verdict(server, HOST, old_client) == (ACCEPTED, ""), "the server must work"

    pythons, pythons_reason = pythons_verdict(server, HOST, python_client(bundle))
    ours, our_reason = our_verdict(server, HOST, bundle)
    assert ours == pythons == NO_HANDSHAKE
    assert "PROTOCOL_VERSION" in pythons_reason
    assert "protocol version" in our_reason
