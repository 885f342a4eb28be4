"""The operator follows a namespace's own NetworkPolicies. The cluster does not enforce them."""

from sandbox.waiting import wait_for
from tests.support.manifests import standin
from tests.support.network_policies import Peer, admits

DENY_ALL = {
    "apiVersion": "networking.k8s.io/v1",
    "kind": "NetworkPolicy",
    "metadata": {"name": "deny-all"},
    "spec": {"podSelector": {}},
}


def test_a_groups_port_is_open_only_while_the_namespace_does_not_deny_it(kube, standin_source):
    nowhere = {"nodeSelector": {"example.com/absent": "true"}}
    kube.apply(DENY_ALL, standin(parallelism={"tensor": 2, "nodes": 2}, pod=nowhere))
    [pod] = wait_for(lambda: kube.list("pods", "apps.kubernetes.io/pod-index=0"), "the leader")
    leader, client = Peer(kube.namespace, pod["metadata"]["labels"]), Peer("elsewhere", {})

    def is_open(port=8000):
        return admits(kube.list("networkpolicies"), client, leader, port)

    assert not is_open()
    kube.delete("networkpolicy", "deny-all")
    wait_for(is_open, "the port to open")
    assert not is_open(6379)
    kube.apply(DENY_ALL)
    wait_for(lambda: not is_open(), "the port to close")
