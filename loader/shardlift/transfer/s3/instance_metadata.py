"""Makes botocore verify a TLS proxy when it asks EC2's metadata service for the node's role.

botocore does not apply a client's CA bundle for proxies to that request. The service's URL is
http://, so botocore would not verify the proxy, and would send its password to whoever answers.
This module uses private names of botocore, and was tried on versions 1.36 and 1.45.
"""

from typing import Any

import botocore.session
from botocore.credentials import create_credential_resolver
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies


def verify_metadata_proxy(
    session: botocore.session.Session, region: str | None, proxy_ca_bundle: str
) -> None:
    """Gives `session` botocore's usual chain of credentials, with the proxy verified."""
    resolver = create_credential_resolver(session, region_name=region)
    provider: Any = resolver.get_provider("iam-role")
    fetcher = provider._role_fetcher
    fetcher._session = URLLib3Session(
        timeout=fetcher._timeout,
        proxies=get_environ_proxies(fetcher.get_base_url()),
        proxies_config={"proxy_ca_bundle": proxy_ca_bundle},
    )
    session.register_component("credential_provider", resolver)
