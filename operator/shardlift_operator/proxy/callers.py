"""Identifies who sent a request, and which models they may use."""

from abc import ABC, abstractmethod

from aiohttp import web

from shardlift.contract.admission import OFFER_HEADER
from shardlift_operator.contract.proxy import ClientKey
from shardlift_operator.proxy import refusal
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.keys import credentials, token_digest

KEY_HEADERS = ("authorization", "x-api-key")


class Caller(ABC):
    """The sender of a request. Its API key goes to the replica, unless it is a gateway's key."""

    def __init__(self, catalog: Catalog, request: web.BaseRequest) -> None:
        self.credentials = credentials(request)
        self._digests = [token_digest(given) for given in self.credentials]
        self.hides_key = False
        """Whether the caller sent one of the gateway's keys, which no replica may see."""
        self._catalog = catalog
        self._request = request

    @property
    def name(self) -> str:
        """The name by which the fair queue tells this caller from others."""
        return self._digests[0]

    @abstractmethod
    def models(self) -> list[str]:
        """Returns the names of the models that the caller may use and that have ever started."""

    @abstractmethod
    def check(self, model: str) -> None:
        """Raises a Refusal unless the current keys allow the caller to use this model."""

    @abstractmethod
    def backends_of(self, model: str) -> list[ProxyBackend]:
        """Returns the backends that the caller's request for this model may go to."""

    @abstractmethod
    def choose(self, model: str) -> ProxyBackend | None:
        """Returns the backend for the caller's request, or None if the model is unknown."""

    def model_key(self, backend: ProxyBackend) -> bytes | None:
        """Returns the Authorization header that replaces the caller's at the replica, if any."""
        key_file = backend.route.key_file if self.hides_key else None
        return self._catalog.keys.authorization(key_file) if key_file else None

    def headers_for(self, backend: ProxyBackend) -> dict[str, str]:
        """Returns the headers for a GET that the proxy sends to a replica for this caller."""
        headers, given = {OFFER_HEADER: backend.full_name}, self._request.headers
        if not self.hides_key:
            headers |= {name: given[name] for name in KEY_HEADERS if name in given}
        elif key := self.model_key(backend):
            headers["authorization"] = key.decode(errors="replace")
        return headers


class PortCaller(Caller):
    """The caller of an activator or a router, who reaches only the backend of its port."""

    def __init__(self, catalog: Catalog, request: web.BaseRequest, backend: ProxyBackend) -> None:
        super().__init__(catalog, request)
        self._backend = backend

    def models(self) -> list[str]:
        return list(self._backend.route.names)

    def check(self, model: str) -> None:
        """Allows any name, since the replica knows best which models it serves."""

    def backends_of(self, model: str) -> list[ProxyBackend]:
        return [self._backend]

    def choose(self, model: str) -> ProxyBackend:
        return self._backend


class GatewayCaller(Caller):
    """The caller of a gateway. Its API key is checked against the gateway's own keys."""

    key: ClientKey | None = None
    """The key that the caller sent. None at a gateway that admits everybody."""

    @property
    def name(self) -> str:
        return self.key.name if self.key else super().name

    def identify(self) -> None:
        """Finds the caller's key among the gateway's current keys, or raises a Refusal."""
        catalog = self._catalog
        if not catalog.is_known:
            message = "The gateway has no routes yet. Try again soon."
            raise refusal.Refusal(503, "routes_unknown", message)
        self.key = catalog.keys.owner(self._digests)
        if self.key:
            self.hides_key = True
        elif catalog.routes.keys or catalog.routes.requires_key:
            raise refusal.wrong_key("your")

    def may_use(self, model: str) -> bool:
        return self.key is None or self.key.models is None or model in self.key.models

    def models(self) -> list[str]:
        offered = self._catalog.routes.models.items()
        return sorted(n for n, model in offered if self.may_use(n) and not model.unavailable)

    def check(self, model: str) -> None:
        self.identify()
        if not self.may_use(model):
            raise refusal.model_not_found(self.models())

    def backends_of(self, model: str) -> list[ProxyBackend]:
        return self._catalog.backends_of(model)

    def choose(self, model: str) -> ProxyBackend | None:
        return self._catalog.choose(model)
