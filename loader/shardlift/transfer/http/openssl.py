"""TLS through direct calls to the OpenSSL that Python has loaded, to read many records in one call.

Python's `ssl` returns after each 16 KiB record, which costs two system calls and a release of the
GIL. Here a session is a chain of OpenSSL's own filters (BIOs):

    reader <- batch <- TLS <- read-ahead <- socket

Both ends are buffering filters. `read-ahead` takes many records from the kernel at once. `batch`
passes a large read straight through, and repeats it until the reader's memory is full or the socket
has no more data. So the loop runs in C, on any number of cores, and nothing has to be compiled.
"""

import _ssl
import ctypes
import functools
import os
import socket
import ssl
import sys
import weakref
from ctypes import c_char_p, c_int, c_long, c_size_t, c_uint64, c_ulong, c_void_p
from types import SimpleNamespace

_READ_AHEAD_BYTES = 128 << 10

# The values of macros in OpenSSL's headers, which are part of its ABI.
_SET_SERVER_NAME, _GET_SESSION, _SET_BUFFER_SIZE, _SET_MIN_VERSION = 55, 110, 117, 123
_VERIFY_PEER, _NO_PARTIAL_WILDCARDS, _SHOULD_RETRY = 1, 4, 8

_CALLS_THAT_RELEASE_THE_GIL = {
    "BIO_read": (c_int, c_void_p, c_void_p, c_int),
    "SSL_CTX_load_verify_locations": (c_int, c_void_p, c_char_p, c_char_p),
    "SSL_do_handshake": (c_int, c_void_p),
    "SSL_write": (c_int, c_void_p, c_char_p, c_int),
}
_CALLS_THAT_KEEP_THE_GIL = {
    "BIO_ctrl": (c_long, c_void_p, c_int, c_long, c_void_p),
    "BIO_f_buffer": (c_void_p,),
    "BIO_free_all": (None, c_void_p),
    "BIO_new": (c_void_p, c_void_p),
    "BIO_new_socket": (c_void_p, c_int, c_int),
    "BIO_new_ssl": (c_void_p, c_void_p, c_int),
    "BIO_push": (c_void_p, c_void_p, c_void_p),
    "BIO_test_flags": (c_int, c_void_p, c_int),
    "ERR_clear_error": (None,),
    "ERR_peek_last_error": (c_ulong,),
    "ERR_reason_error_string": (c_char_p, c_ulong),
    "SSL_CTX_ctrl": (c_long, c_void_p, c_int, c_long, c_void_p),
    "SSL_CTX_free": (None, c_void_p),
    "SSL_CTX_get0_param": (c_void_p, c_void_p),
    "SSL_CTX_new": (c_void_p, c_void_p),
    "SSL_CTX_set_cipher_list": (c_int, c_void_p, c_char_p),
    "SSL_CTX_set_options": (c_uint64, c_void_p, c_uint64),
    "SSL_CTX_set_quiet_shutdown": (None, c_void_p, c_int),
    "SSL_CTX_set_security_level": (None, c_void_p, c_int),
    "SSL_CTX_set_verify": (None, c_void_p, c_int, c_void_p),
    "SSL_ctrl": (c_long, c_void_p, c_int, c_long, c_char_p),
    "SSL_get0_param": (c_void_p, c_void_p),
    "SSL_get_error": (c_int, c_void_p, c_int),
    "SSL_get_verify_result": (c_long, c_void_p),
    "SSL_set_bio": (None, c_void_p, c_void_p, c_void_p),
    "TLS_client_method": (c_void_p,),
    "X509_VERIFY_PARAM_set1_host": (c_int, c_void_p, c_char_p, c_size_t),
    "X509_VERIFY_PARAM_set1_ip_asc": (c_int, c_void_p, c_char_p),
    "X509_VERIFY_PARAM_set_flags": (c_int, c_void_p, c_ulong),
    "X509_VERIFY_PARAM_set_hostflags": (None, c_void_p, c_int),
}


@functools.cache
def library() -> SimpleNamespace | None:
    """Returns OpenSSL's functions, bound with ctypes, or None if they cannot be called.

    They cannot be called outside Linux, in a Python that has OpenSSL built in and hides its
    symbols, or with a fork of OpenSSL or a version before 3.
    """
    file = getattr(_ssl, "__file__", None)
    is_known = ssl.OPENSSL_VERSION.startswith("OpenSSL") and ssl.OPENSSL_VERSION_INFO >= (3,)
    if not (file and is_known and sys.platform == "linux"):
        return None
    calls = SimpleNamespace()
    # Looking symbols up through `_ssl` finds exactly the libraries that it is linked to.
    for handle, signatures in (
        (ctypes.CDLL(file), _CALLS_THAT_RELEASE_THE_GIL),
        (ctypes.PyDLL(file), _CALLS_THAT_KEEP_THE_GIL),  # calls through PyDLL keep the GIL
    ):
        for name, (result, *arguments) in signatures.items():
            if not (function := getattr(handle, name, None)):
                return None
            function.restype, function.argtypes = result, arguments
            setattr(calls, name, function)
    return calls


class OpenSslContext:
    """An OpenSSL client context that trusts the certificate authorities in `ca_bundles`.

    Its options, ciphers, security level, verification flags and minimum version (TLS 1.2 or later)
    are copied from `policy`.
    """

    def __init__(self, calls: SimpleNamespace, policy: ssl.SSLContext, *ca_bundles: str) -> None:
        self.calls = calls
        self.pointer = context = _required(calls, calls.SSL_CTX_new(calls.TLS_client_method()))
        weakref.finalize(self, calls.SSL_CTX_free, context).atexit = False
        calls.SSL_CTX_set_verify(context, _VERIFY_PEER, None)
        calls.SSL_CTX_set_options(context, policy.options)
        calls.SSL_CTX_set_security_level(context, policy.security_level)
        # A forked child frees its parent's sessions, and must not send close_notify on them.
        calls.SSL_CTX_set_quiet_shutdown(context, 1)
        checks = calls.SSL_CTX_get0_param(context)
        calls.X509_VERIFY_PARAM_set_hostflags(checks, _NO_PARTIAL_WILDCARDS)
        ciphers = ":".join(cipher["name"] for cipher in policy.get_ciphers()).encode()
        oldest = max(policy.minimum_version, ssl.TLSVersion.TLSv1_2)
        _required(calls, calls.X509_VERIFY_PARAM_set_flags(checks, policy.verify_flags))
        _required(calls, calls.SSL_CTX_set_cipher_list(context, ciphers))
        _required(calls, calls.SSL_CTX_ctrl(context, _SET_MIN_VERSION, oldest, None))
        for file in map(os.fsencode, ca_bundles):
            _required(calls, calls.SSL_CTX_load_verify_locations(context, file, None))


class OpenSslSession:
    """A `TlsSession` that calls OpenSSL directly, on a non-blocking socket.

    Its handshake raises SSLWantReadError and SSLCertVerificationError, as Python's `ssl` does.
    """

    def __init__(self, context: OpenSslContext, link: socket.socket, host: str) -> None:
        self._calls = calls = context.calls
        self.link = link
        secured = _required(calls, calls.BIO_new_ssl(context.pointer, 1))
        self._batch = calls.BIO_push(self._new_buffer(), secured)
        self._free = weakref.finalize(self, calls.BIO_free_all, self._batch)
        self._free.atexit = False  # a daemon thread may be reading
        self._tls = c_void_p()
        _required(calls, calls.BIO_ctrl(secured, _GET_SESSION, 0, ctypes.byref(self._tls)))
        incoming, outgoing = (
            _required(calls, calls.BIO_new_socket(link.fileno(), 0)) for _ in range(2)
        )
        read_ahead = calls.BIO_push(self._new_buffer(), incoming)
        calls.SSL_set_bio(self._tls, read_ahead, outgoing)
        _required(calls, calls.BIO_ctrl(read_ahead, _SET_BUFFER_SIZE, _READ_AHEAD_BYTES, None))
        self._set_expected_host(host)

    def do_handshake(self) -> None:
        calls = self._calls
        calls.ERR_clear_error()
        if (result := calls.SSL_do_handshake(self._tls)) == 1:
            return
        if calls.SSL_get_error(self._tls, result) == ssl.SSL_ERROR_WANT_READ:
            raise ssl.SSLWantReadError
        failure = _failure(calls)
        raise ssl.SSLCertVerificationError if calls.SSL_get_verify_result(self._tls) else failure

    def send(self, data: bytes) -> None:
        self._calls.ERR_clear_error()
        if self._calls.SSL_write(self._tls, data, len(data)) != len(data):
            raise _failure(self._calls)

    def decrypt_into(self, view: memoryview) -> int:
        calls, start = self._calls, ctypes.c_char.from_buffer(view)
        calls.ERR_clear_error()
        count: int = calls.BIO_read(self._batch, ctypes.byref(start), min(len(view), 1 << 30))
        if count <= 0 and not calls.BIO_test_flags(self._batch, _SHOULD_RETRY):
            raise _failure(calls)
        calls.ERR_clear_error()  # an error that follows some bytes recurs on the next read
        return max(count, 0)

    def close(self) -> None:
        self._free()
        self.link.close()

    def _new_buffer(self) -> int:
        return _required(self._calls, self._calls.BIO_new(self._calls.BIO_f_buffer()))

    def _set_expected_host(self, host: str) -> None:
        """Sets the address or name that the certificate must match. A name is also sent as SNI."""
        calls, name = self._calls, host.encode("idna")
        checks = calls.SSL_get0_param(self._tls)
        if not calls.X509_VERIFY_PARAM_set1_ip_asc(checks, name):
            # An empty name would switch the check off, and a leading dot match any subdomain.
            _required(calls, name[:1] not in (b"", b"."))
            _required(calls, calls.X509_VERIFY_PARAM_set1_host(checks, name, len(name)))
            _required(calls, calls.SSL_ctrl(self._tls, _SET_SERVER_NAME, 0, name))


def _required(calls: SimpleNamespace, result: int | None) -> int:
    if not result:
        raise _failure(calls)
    return result


def _failure(calls: SimpleNamespace) -> OSError:
    """Returns OpenSSL's last error, and clears the thread's error queue, which `ssl` shares."""
    code = calls.ERR_peek_last_error()
    reason = calls.ERR_reason_error_string(code) if code else None
    calls.ERR_clear_error()
    return ConnectionError(
        f"TLS failed: {reason.decode()}" if reason else "the connection closed early"
    )
