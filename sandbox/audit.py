"""Reads the API server's audit log, which records the requests of service accounts."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class Request:
    """One request to the API server, as the audit log records it."""

    time: float
    user: str
    pod: str
    """The pod whose token made the request, or an empty string."""
    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    code: int

    @property
    def is_write(self) -> bool:
        return self.verb not in ("get", "list", "watch")


def read_requests(log: Path, since: float = 0) -> list[Request]:
    with log.open() as lines:
        requests = [_parse(line) for line in lines if line.endswith("\n")]
    return [request for request in requests if request.time >= since]


def _parse(line: str) -> Request:
    event = json.loads(line)
    target = event.get("objectRef", {})
    return Request(
        time=datetime.fromisoformat(event["requestReceivedTimestamp"]).timestamp(),
        user=event["user"]["username"],
        pod=event["user"].get("extra", {}).get("authentication.kubernetes.io/pod-name", [""])[0],
        verb=event["verb"],
        code=event.get("responseStatus", {}).get("code", 0),
        **{key: target.get(key, "") for key in ("resource", "subresource", "namespace", "name")},
    )
