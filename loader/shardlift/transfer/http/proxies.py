"""The forward proxy that HTTP_PROXY, HTTPS_PROXY and NO_PROXY choose for a URL."""

import base64
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from shardlift.errors import ShardliftError

_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Proxy:
    """An HTTP forward proxy."""

    host: str
    port: int
    secure: bool
    """Whether the proxy itself is reached over TLS."""
    login: str | None = field(repr=False)

    @classmethod
    def for_url(cls, url: str) -> Self | None:
        """Returns the environment's proxy for `url`, or None for a direct connection."""
        target = urlsplit(url)
        address = getproxies().get(target.scheme)
        if not address or proxy_bypass(target.netloc.rpartition("@")[2]):
            return None
        try:
            parts = urlsplit(address if "://" in address else f"http://{address}")
            if not parts.hostname or parts.scheme not in _PORTS:
                raise ValueError
            port = parts.port or _PORTS[parts.scheme]
        except ValueError:  # the error's text may quote the password
            raise ShardliftError(
                f"{target.scheme.upper()}_PROXY is not the URL of an HTTP proxy. Write "
                "http://HOST:PORT or https://HOST:PORT, and percent-encode any user and password.",
                "InvalidProxy",
            ) from None
        login = parts.username and f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        return cls(parts.hostname, port, parts.scheme == "https", login or None)

    @property
    def headers(self) -> dict[str, str]:
        if not self.login:
            return {}
        return {"Proxy-Authorization": f"Basic {base64.b64encode(self.login.encode()).decode()}"}


def untrusted_proxy() -> ShardliftError:
    return ShardliftError(
        "the certificate of the proxy in HTTPS_PROXY or HTTP_PROXY cannot be verified. Check the "
        "proxy's host name, and name its authority in REQUESTS_CA_BUNDLE or the chart's pods.ca.",
        "UntrustedCertificate",
    )


def proxy_failure(uri: str, error: BaseException) -> ShardliftError:
    """Translates urllib3's ProxyError. Its text is not quoted, since it can hold a signed URL."""
    if "certificate verify failed" in str(error) or "CertificateError" in str(error):
        return untrusted_proxy()
    refusal = re.search(r"Tunnel connection failed: (\d{3})", str(error))
    cause = f"answers {refusal[1]}" if refusal else "cannot be reached"
    return ShardliftError(
        f"cannot reach the store for {uri}: the proxy {cause}. Check the address and the password "
        "in HTTPS_PROXY or HTTP_PROXY (the chart's pods.proxy), or list the store in NO_PROXY.",
        "StoreUnreachable",
        transient=True,
    )
