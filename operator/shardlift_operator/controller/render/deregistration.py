"""Tells a replica how long to go on accepting requests after it is told to stop.

The time depends on the Service's type, and a change of that type restarts no replica. So the time
is an annotation of the pod, which the launcher reads as a file.
"""

from shardlift.contract.layout import DEREGISTRATION_VARIABLE, UNROUTE_SECONDS
from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.controller.render import pod

DEREGISTRATION_ANNOTATION = "shardlift.dev/deregistration-seconds"
_FOLDER, _FILE = "/shardlift/deregistration", "seconds"


def replica_deregistration_seconds(spec: DeploymentSpec) -> int:
    """Returns how long a stopping replica goes on accepting requests.

    A replica that is always behind a router or an activator need not wait for a load balancer,
    which never reaches it.
    """
    is_behind_proxy = spec.routing.policy != "Service" or spec.pool_ref is not None
    return UNROUTE_SECONDS if is_behind_proxy else spec.service.unroute_seconds


def deregistration_wiring(spec: DeploymentSpec) -> pod.Wiring:
    seconds = str(replica_deregistration_seconds(spec))
    return (
        pod.annotation_file("deregistration", _FOLDER, _FILE, DEREGISTRATION_ANNOTATION)
        + pod.variables({DEREGISTRATION_VARIABLE: f"{_FOLDER}/{_FILE}"})
        + pod.Wiring(annotations=((DEREGISTRATION_ANNOTATION, seconds),))
    )
