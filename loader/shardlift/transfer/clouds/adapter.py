"""Certificate checks for the `requests` sessions that the GCS and Azure SDKs are given."""

from typing import Any, TypeVar

import requests
from urllib3.util import create_urllib3_context

from shardlift.transfer.clouds.service import POOL_SIZE
from shardlift.transfer.http.tls import proxy_ca_bundles

Session = TypeVar("Session", bound=requests.Session)


def with_verification(session: Session, ca_bundle: str | None) -> Session:
    """Makes the session verify servers with `ca_bundle`, and verify any TLS proxy.

    With no `ca_bundle`, servers are verified with the authorities that `requests` usually trusts.
    By default, `requests` does not verify a TLS proxy on the way to an http:// URL, such as a
    cloud's metadata server, and so sends the proxy's password to whoever answers.
    """
    for scheme in ("http://", "https://"):
        session.mount(scheme, _StoreAdapter(ca_bundle))
    return session


class _StoreAdapter(requests.adapters.HTTPAdapter):
    """Verifies servers with the given CA bundle, and a TLS proxy with the general bundle too.

    Setting a session's `verify` would not do, because REQUESTS_CA_BUNDLE overrides it.
    """

    def __init__(self, ca_bundle: str | None) -> None:
        super().__init__(pool_maxsize=POOL_SIZE)
        self._ca_bundle = ca_bundle

    def send(self, request: Any, *arguments: Any, **options: Any) -> requests.Response:
        if self._ca_bundle:
            options["verify"] = self._ca_bundle
        return super().send(request, *arguments, **options)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https://") and proxy not in self.proxy_manager:
            options["proxy_ssl_context"] = context = create_urllib3_context()
            for file in proxy_ca_bundles(self._ca_bundle):
                context.load_verify_locations(file)
        return super().proxy_manager_for(proxy, **options)
