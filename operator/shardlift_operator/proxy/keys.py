"""Reads the API keys that a request carries, and those that a gateway accepts and sends."""

import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from aiohttp import web

from shardlift.container.api_keys import ApiKeys
from shardlift_operator.contract.proxy import ClientKey, Routes

_FRESH_SECONDS = 0.5


def credentials(request: web.BaseRequest) -> list[bytes]:
    """Returns the keys that a request carries, each as the value of an Authorization header."""
    given = [request.headers.get("Authorization", "")]
    if api_key := request.headers.get("x-api-key"):
        given.append(f"Bearer {api_key}")
    return [value.encode(errors="surrogateescape") for value in given if value] or [b""]


def token_digest(authorization: bytes) -> str:
    """Returns the SHA-256 of a bearer token, or "" for another scheme.

    Keys are looked up by digest, so that the lookup's timing says nothing about the key.
    """
    scheme, _, token = authorization.partition(b" ")
    return hashlib.sha256(token.strip()).hexdigest() if scheme.lower() == b"bearer" else ""


class KeyRing:
    """The keys in the files that a gateway's routes name. Removing a file revokes its keys."""

    def __init__(self, folder: str) -> None:
        self.missing: tuple[str, ...] = ()
        self._folder = Path(folder)
        self._routes = Routes()
        self._read_at = float("-inf")
        self._bearers: dict[str, list[bytes]] = {}
        self._owners: dict[str, ClientKey] = {}

    def follow(self, routes: Routes) -> None:
        self._routes = routes
        self.refresh(0)

    def owner(self, digests: Iterable[str]) -> ClientKey | None:
        """Returns the client key of the first known `token_digest` among these, or None."""
        self.refresh()
        for digest in digests:
            if key := self._owners.get(digest):
                return key
        return None

    def authorization(self, file: str) -> bytes | None:
        """Returns the first key in `file` as the value of an Authorization header, or None."""
        self.refresh()
        return next(iter(self._bearers.get(file, ())), None)

    def refresh(self, if_older_than: float = _FRESH_SECONDS) -> None:
        if time.monotonic() - self._read_at < if_older_than:
            return
        self._read_at = time.monotonic()
        files = {key.file for key in self._routes.keys}
        files.update(route.key_file for route in self._routes.routes if route.key_file)
        self._bearers = {file: self._read(file) for file in files}
        self.missing = tuple(sorted(file for file in files if not self._bearers[file]))
        self._owners = {
            token_digest(bearer): key
            for key in reversed(self._routes.keys)
            for bearer in self._bearers[key.file]
        }

    def _read(self, file: str) -> list[bytes]:
        keys = ApiKeys(file=str(self._folder / file)).current()
        return [b"Bearer " + os.fsencode(key) for key in keys]
