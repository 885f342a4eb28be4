"""Reads what the resources' conditions and the operator's Lease say, once a second."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import kubernetes
import urllib3

from sandbox.chart import OPERATOR_NAMESPACE
from sandbox.cluster import Cluster
from sandbox.kubectl import Object, condition
from shardlift_operator.api.base import API_VERSION
from tests.soak.accounting import OPERATOR
from tests.soak.history import Status
from tests.soak.specs import GATEWAY

_PLURALS = ("modeldeployments", "modelgateways", "enginepools")
_UNCLEAN = {
    **dict.fromkeys(("Ready", "Available", "KeepingUp"), "False"),
    **dict.fromkeys(("Degraded", "Stalled"), "True"),
}
_HANG_SECONDS = 60
"""For how long a reported hang explains failures. `Degraded` recalls it for much longer."""


def status_of(resources: Sequence[Object], leases: Sequence[Object], unix_time: float) -> Status:
    problems, ready_generation = {}, 0
    for found in resources:
        name, ready = found["metadata"]["name"], condition(found, "Ready")
        if name == GATEWAY and ready.get("status") == "True":
            ready_generation = found["metadata"]["generation"]
        if name != GATEWAY and not ready:
            problems[name] = "the operator has not seen this spec"
        elif reasons := [
            f"{kind}={value} {said['reason']}"
            for kind, value in _UNCLEAN.items()
            if (said := condition(found, kind)).get("status") == value
            if _explains_failures(found, said, unix_time)
        ]:
            problems[name] = ", ".join(reasons)
    if not any(_is_held(lease["spec"], unix_time) for lease in leases):
        problems[OPERATOR] = "none holds the Lease"
    return Status(0, problems, ready_generation)


def _explains_failures(resource: Object, said: Object, unix_time: float) -> bool:
    """Returns whether a condition may excuse failed requests.

    Some are so common in a soak that they would excuse everything.
    """
    if resource["metadata"]["name"] == GATEWAY:
        # Every edit makes a gateway unready, and an unavailable model has a status of its own.
        return said["type"] != "Ready" and said["reason"] != "ModelUnavailable"
    hang = resource["status"].get("lastHang")
    if hang and (said["type"], said["reason"]) == ("Degraded", hang["reason"]):
        return unix_time < datetime.fromisoformat(hang["time"]).timestamp() + _HANG_SECONDS
    return True


def _is_held(lease: Object, unix_time: float) -> bool:
    if not lease.get("holderIdentity"):
        return False
    renewed = datetime.fromisoformat(lease["renewTime"]).timestamp()
    return unix_time < renewed + lease["leaseDurationSeconds"]


@contextlib.contextmanager
def watching_status(
    cluster: Cluster, namespace: str, clock: Callable[[], float], record: Callable[[Status], None]
) -> Iterator[None]:
    """Records each change of status during the block.

    It uses the Python client, since a kubectl for each reading would take a third of a core.
    """
    client = kubernetes.config.new_client_from_config(str(cluster.kubeconfig))
    api, stop = kubernetes.client.CustomObjectsApi(client), threading.Event()

    def items(api_version: str, namespace: str, plural: str) -> list[Object]:
        options = {"_request_timeout": 10, "_preload_content": False}
        path = (*api_version.split("/"), namespace, plural)
        return json.loads(api.list_namespaced_custom_object(*path, **options).data)["items"]

    def read() -> Status:
        try:
            resources = [each for kind in _PLURALS for each in items(API_VERSION, namespace, kind)]
            leases = items("coordination.k8s.io/v1", OPERATOR_NAMESPACE, "leases")
        except (kubernetes.client.ApiException, urllib3.exceptions.HTTPError):
            return Status(0, {OPERATOR: "the API server does not answer"})
        return status_of(resources, leases, time.time())

    def watch() -> None:
        last = None
        while not stop.wait(1):
            if (status := read()) != last:
                record(replace(last := status, at=clock()))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
