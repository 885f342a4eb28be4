"""Makes a container's HTTP clients trust a private certificate authority and the public ones."""

import os
import ssl
import sys
import tempfile
from pathlib import Path
from typing import Any

import certifi

from shardlift.contract.layout import CA_VARIABLE

# OpenSSL, httpx and aiohttp read the first; requests and botocore the second.
_BUNDLE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE")


def trust_private_authorities() -> None:
    """Points the HTTP libraries at a bundle of the public and the private authorities.

    Their environment variables replace the trusted roots, so one file must hold both kinds.
    """
    if sys.version_info >= (3, 13):
        _accept_lax_certificates()
    if private := os.environ.get(CA_VARIABLE):
        bundle = Path(tempfile.gettempdir(), "shardlift-ca-bundle.crt")
        bundle.write_text(f"{certifi.contents()}\n{Path(private).read_text()}")
        for name in _BUNDLE_VARIABLES:
            os.environ.setdefault(name, str(bundle))


def _accept_lax_certificates() -> None:
    """Turns off the strict X.509 checks that Python enables from 3.13 on.

    Those checks refuse authorities that lack a key usage or a key identifier. The authorities of
    many companies and of older clusters lack them, and kubectl accepts those. Chains, names and
    dates are still checked. The libraries offer no setting for this, so they are patched.
    """
    import urllib3.util.ssl_

    strict = ssl.create_default_context

    def lax(*arguments: Any, **options: Any) -> ssl.SSLContext:
        context = strict(*arguments, **options)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    ssl.create_default_context = lax
    vars(urllib3.util.ssl_)["VERIFY_X509_STRICT"] = 0
