"""What `shardlift status` says of a sole operator, and how soon its successor acts."""

import os
import signal
import subprocess
import sys
from datetime import datetime

from sandbox import chart
from sandbox.waiting import wait_for
from shardlift_operator.controller.runtime.election import TERM_SECONDS
from tests.support.manifests import model_deployment


def shown(kubeconfig, kube):
    command = [sys.executable, "-m", "shardlift_operator", "status", "chat", "-n", kube.namespace]
    environment = os.environ | {"KUBECONFIG": str(kubeconfig)}
    return subprocess.check_output(command, env=environment, text=True)


def test_status_says_when_no_operator_holds_the_lease(cluster, kube):
    system = cluster.kubectl(chart.OPERATOR_NAMESPACE)
    kube.apply(model_deployment(suspend=True))
    wait_for(lambda: "Operator" not in shown(cluster.kubeconfig, kube), "a leader")

    kube.run("create", "serviceaccount", "tenant")
    subject = f"--serviceaccount={kube.namespace}:tenant"
    kube.run("create", "rolebinding", "tenant", "--clusterrole=edit", subject)
    tenant = cluster.kubeconfig_for(kube.namespace, "tenant")
    assert "unknown, since you may not read its Lease" in shown(tenant, kube)

    system.run("scale", f"deployment/{chart.RELEASE}", "--replicas=0")
    try:
        down = f"no operator holds the Lease {chart.OPERATOR_NAMESPACE}/{chart.RELEASE}"
        wait_for(lambda: down in shown(cluster.kubeconfig, kube), "the operator to be missed")
    finally:
        system.run("scale", f"deployment/{chart.RELEASE}", "--replicas=1")
    wait_for(lambda: "Operator" not in shown(cluster.kubeconfig, kube), "its successor")


def test_a_killed_operator_acts_again_without_waiting_out_its_own_term(cluster):
    system = cluster.kubectl(chart.OPERATOR_NAMESPACE)

    def lease_not_held_by(*holders):
        def is_taken(lease):
            return lease["spec"]["holderIdentity"] not in ("", *holders)

        return system.wait("lease", chart.RELEASE, is_taken)["spec"]

    holder = lease_not_held_by()["holderIdentity"]
    pod = holder.rpartition("_")[0]
    os.kill(cluster.pod_process(pod), signal.SIGKILL)
    acquired = lease_not_held_by(holder)["acquireTime"]
    watching = system.run("logs", pod, "--timestamps").partition(" watching ")[0].splitlines()[-1]
    waited = datetime.fromisoformat(acquired) - datetime.fromisoformat(watching.split()[0])
    print(f"took the Lease {waited.total_seconds():.1f} s after it began to watch")
    assert waited.total_seconds() < TERM_SECONDS
