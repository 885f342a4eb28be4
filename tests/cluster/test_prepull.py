"""The chart's DaemonSet that keeps images on nodes."""

from sandbox import images
from sandbox.kubectl import condition
from sandbox.waiting import wait_for
from tests.support.helm import helm_template


def test_the_pods_run_in_a_restricted_namespace_and_exit_on_sigterm(bare_kube):
    kube = bare_kube
    values = f"--set=prePull.enabled=true,engine.image={images.ENGINE}"
    only = "--show-only=templates/prepull.yaml"
    kube.apply(helm_template(values, only, f"--namespace={kube.namespace}").stdout)

    def ready_pods():
        return [p for p in kube.list("pods") if condition(p, "Ready").get("status") == "True"]

    name = wait_for(ready_pods, "a ready pod", timeout=300)[0]["metadata"]["name"]
    # The finalizer keeps the pod's status readable after its container has ended.
    kube.patch("pod", name, {"metadata": {"finalizers": ["shardlift.dev/test"]}})
    kube.delete("pod", name, wait=False)
    ended = kube.wait("pod", name, lambda pod: pod["status"]["phase"] != "Running")
    kube.patch("pod", name, {"metadata": {"finalizers": None}})
    [container] = ended["status"]["containerStatuses"]
    assert (container["restartCount"], container["state"]["terminated"]["exitCode"]) == (0, 0)
