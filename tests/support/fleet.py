"""Reads and waits for the state of the deployment named `chat`, in cluster tests."""

from sandbox.kubectl import condition
from sandbox.waiting import wait_for


def engines(kube):
    """Returns the deployment's engine pods, including those that are terminating."""
    return kube.list("pods", "shardlift.dev/deployment=chat,shardlift.dev/role=engine")


def serving(kube):
    """Returns the names of the engine pods that are ready and not terminating."""
    return {
        pod["metadata"]["name"]
        for pod in engines(kube)
        if condition(pod, "Ready").get("status") == "True"
        and "deletionTimestamp" not in pod["metadata"]
    }


def wait_status(kube, **fields):
    def matches(found):
        return fields.items() <= found.get("status", {}).items()

    return kube.wait("sld", "chat", matches)["status"]


def wait_asleep(kube):
    wait_status(kube, phase="Idle", desiredReplicas=0)
    wait_for(lambda: not engines(kube), "the GPUs to be given back", interval=0.5)


def service_target(kube):
    """Returns the role of the pods that the deployment's Service selects."""
    return kube.get("service", "chat")["spec"]["selector"]["shardlift.dev/role"]


def scaling_events(kube):
    events = [event for event in kube.events("chat") if event["reason"].startswith("Scaled")]
    return [event["message"] for event in events]
