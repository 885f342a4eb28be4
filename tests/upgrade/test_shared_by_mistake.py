"""An upgrade from the last release, which treated sources of equal sizes and times as the same."""

import contextlib

import pytest

from sandbox import chart
from sandbox.cpu_engine import CPU_ARGUMENTS, CPU_ENVIRONMENT
from sandbox.waiting import wait_for
from tests.support.alike import TEAMS, write_alike
from tests.support.deployments import client, pods
from tests.support.manifests import model_deployment
from tests.support.traffic import Traffic
from tests.upgrade.test_upgrade import install_release, upgrade

_ENVIRONMENT = CPU_ENVIRONMENT | {"TORCH_COMPILE_DISABLE": "1"}
ON_CPU = {
    "gpu": {"enabled": False},
    "engine": {
        "args": list(CPU_ARGUMENTS),
        "env": [{"name": name, "value": value} for name, value in _ENVIRONMENT.items()],
    },
}


def shards(kube, name):
    return kube.get("sld", name)["status"]["artifacts"][0]["uri"]


def adapter_folders(kube):
    return {each.root for each in client(kube, "legal-and-sales").models.list() if each.id in TEAMS}


@pytest.mark.slow
def test_deployments_that_shared_weights_get_their_own_and_no_request_fails(
    cluster, release, tmp_path
):
    install_release(cluster, release)
    kube = chart.make_tenant(cluster, "alike")
    claim = chart.make_claim(kube, "models", write_alike(tmp_path / "claim"))
    kube.apply(model_deployment("legal", f"{claim}/legal/final", **ON_CPU))
    kube.wait_ready("sld", "legal")
    adapters = {"adapters": [{"name": team, "source": f"{claim}/{team}/lora"} for team in TEAMS]}
    kube.apply(
        model_deployment("sales", f"{claim}/sales/final", **ON_CPU),
        model_deployment("legal-and-sales", f"{claim}/legal/final", model=adapters, **ON_CPU),
    )
    mistaken = ("sales", "legal-and-sales")
    old = {name: kube.wait_ready("sld", name)["status"]["revision"] for name in mistaken}
    shared = shards(kube, "legal")
    assert (shards(kube, "sales"), len(adapter_folders(kube))) == (shared, 1)

    def has_moved_on(name):
        revisions = {
            pod["metadata"]["labels"]["shardlift.dev/revision"] for pod in pods(kube, name)
        }
        return old[name] not in revisions

    with contextlib.ExitStack() as stack:
        traffic = []
        for name, model in (("sales", "sales"), ("legal-and-sales", "sales")):
            client(kube, name)
            traffic.append(stack.enter_context(Traffic(kube.url(name), model)))
            traffic[-1].users = 1
        upgrade(cluster)
        wait_for(lambda: all(map(has_moved_on, mistaken)), "new pods", timeout=600, interval=1)
        for streams in traffic:
            streams.wait_for_more(5)

    assert shards(kube, "sales") != shared
    manifest = shards(kube, "sales").removeprefix(f"{cluster.bucket.uri}/") + "/manifest.json"
    assert b"/sales/final" in cluster.bucket.read(manifest)
    wait_for(lambda: len(adapter_folders(kube)) == 2, "each adapter's own folder")
    assert shards(kube, "legal") == shared
