"""Two operators behind a Lease. Times are those of the API server's audit log."""

import itertools
import os
import signal
import time
import urllib.request

import pytest

from sandbox import chart
from sandbox.kubectl import condition
from sandbox.waiting import wait_for
from tests.support.manifests import model_deployment
from tests.support.quotas import forbid_jobs


class Operators:
    def __init__(self, cluster, kube):
        self.cluster, self.kube = cluster, kube
        self.system = cluster.kubectl(chart.OPERATOR_NAMESPACE)

    def leads(self, pod):
        address = self.system.get("pod", pod)["status"]["podIP"]
        with urllib.request.urlopen(f"http://{address}:8080/metrics", timeout=30) as page:
            return b"\nshardlift_leader 1" in page.read()

    def roles(self):
        """Returns the names of the leader's and the standby's pods, once both are ready."""

        def settled():
            pods = self.system.list("pods")
            ready = [p for p in pods if condition(p, "Ready").get("status") == "True"]
            names = sorted((p["metadata"]["name"] for p in ready), key=self.leads, reverse=True)
            return len(pods) == len(names) == 2 and self.leads(names[0]) and names

        return wait_for(settled, "a leader and a standby", timeout=300, interval=1, ignore=OSError)

    def first_write(self, pod, since):
        def writes():
            return [w for w in chart.operator_writes(self.cluster, since) if w.pod == pod]

        return wait_for(writes, f"{pod} to write", interval=1)[0].time

    def answer_an_edit(self):
        seconds = self.kube.get("sld", "chat")["spec"]["scaling"]["idleSeconds"] + 1
        self.kube.patch("sld", "chat", {"spec": {"scaling": {"idleSeconds": seconds}}})
        self.kube.wait(
            "sld",
            "chat",
            lambda d: d["status"]["observedGeneration"] == d["metadata"]["generation"],
        )

    def writers(self, since):
        """Returns the pods that wrote, in order.

        A pod appears again if another wrote in between.
        """
        writes = sorted(chart.operator_writes(self.cluster, since), key=lambda write: write.time)
        return [pod for pod, _ in itertools.groupby(write.pod for write in writes)]


@pytest.fixture
def operators(cluster, kube, own_release):
    """The Operators helper, with a deployment whose Job is always refused.

    The refusal gives whichever operator leads something to write at once.
    """
    forbid_jobs(kube)
    kube.apply(model_deployment(scaling={"idleSeconds": 300}))
    return Operators(cluster, kube)


def test_one_operator_writes_at_a_time_and_the_standby_takes_over_in_time(cluster, operators):
    began = time.time()
    [sole] = [pod["metadata"]["name"] for pod in operators.system.list("pods")]
    operators.answer_an_edit()
    chart.install_chart(cluster, {"operator": {"replicas": 2}})
    first, second = operators.roles()
    operators.answer_an_edit()

    # Cut off, the leader stands down before the other one starts, and stays down.
    with cluster.cut_off_from_api(first):
        cut_at = time.time()
        operators.first_write(second, cut_at)
        assert not operators.leads(first)
    operators.answer_an_edit()
    assert operators.roles() == [second, first]

    def stop(leader, standby, how):
        process = cluster.pod_process(leader)
        stopped_at = time.time()
        os.kill(process, how)
        return operators.first_write(standby, stopped_at) - stopped_at

    after_orderly_stop = stop(second, first, signal.SIGTERM)
    assert operators.roles() == [first, second]
    # The kubelet restarts the leader, but that has seen the Lease for less long than the standby.
    after_kill = stop(first, second, signal.SIGKILL)
    operators.answer_an_edit()

    print(f"took over after {after_orderly_stop:.1f} s (SIGTERM), {after_kill:.1f} s (SIGKILL)")
    assert after_orderly_stop < 3
    assert after_kill < 20
    assert operators.writers(began) == [sole, first, second, first, second]
