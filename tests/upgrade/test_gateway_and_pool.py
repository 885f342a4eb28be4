"""`helm upgrade` under load, with a gateway, a pool, activators and a router."""

import contextlib
from functools import partial

import pytest

from sandbox import chart, images
from sandbox.waiting import wait_for
from tests.support.deployments import client, jobs_created
from tests.support.gateways import client_of, engine_pool, key_of, live, resource
from tests.support.manifests import model_deployment, standin
from tests.support.traffic import Traffic
from tests.upgrade.test_upgrade import install_release, upgrade, write_released_artifact

KEY = "the-key-of-the-team"
POOLED = ("first", "second")
MODELS = ("single", "routed", *POOLED)
MODEL_PODS = "shardlift.dev/role in (engine,pool)"
IN_POOL = {"poolRef": {"name": "shared", "overflow": False}, "scaling": {"minReplicas": 0}}
RELEASED_ENGINE = {"image": images.RELEASED_STANDIN_ENGINE}


@pytest.fixture
def kube(cluster, release, tmp_path):
    """A namespace in which the release serves ordinary and pooled models by a gateway."""
    install_release(cluster, release)
    kube = chart.make_tenant(cluster, "team")
    cluster.bucket.upload(write_released_artifact(release, tmp_path / "artifact"), "team/tiny")
    kube.run("create", "secret", "generic", "team", f"--from-literal=key={KEY}")
    kube.apply(
        engine_pool(engine=RELEASED_ENGINE),
        resource("ModelGateway", "llm", keys=[key_of("team")]),
        standin("single", engine=RELEASED_ENGINE),
        standin("routed", engine=RELEASED_ENGINE, routing={"policy": "LeastLoaded"}),
        *(model_deployment(name, "store://tiny", **IN_POOL) for name in POOLED),
    )
    for name in MODELS:
        kube.wait_ready("sld", name)
    client_of(kube, KEY, MODELS)
    yield kube
    print(kube.run("get", "sld,slp,slg,pods,jobs", "--output=wide"), kube.run("events"), sep="\n")
    print(cluster.kubectl(chart.OPERATOR_NAMESPACE).logs("deployment/shardlift"))


def shardlift_images(kube, selector):
    """The images of Shardlift's own containers in these pods, including terminating pods."""
    containers = [
        container
        for pod in kube.list("pods", selector)
        for container in pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    ]
    return {each["image"] for each in containers} & {images.SHARDLIFT, images.RELEASED_SHARDLIFT}


def wait_for_new_image(kube, selector):
    wait_for(
        lambda: shardlift_images(kube, selector) == {images.SHARDLIFT},
        f"the new image in every pod with {selector}",
        timeout=600,
        interval=1,
    )


def is_past(revision, deployment):
    return deployment["status"]["readyRevision"] != revision


@pytest.mark.slow
def test_an_upgrade_with_a_gateway_and_a_pool_fails_no_request_and_slices_nothing(cluster, kube):
    """The pool has one pod, so its two models keep taking turns throughout."""
    with contextlib.ExitStack() as stack:
        url = kube.url("llm")
        loads = [stack.enter_context(Traffic(url, name, KEY, most_users=1)) for name in MODELS]
        for name in ("routed", *POOLED):  # each Service moves from its own proxy to a shared one
            client(kube, name)
            loads.append(stack.enter_context(Traffic(kube.url(name), name, most_users=1)))

        def each_is_answered():
            for load in loads:
                load.wait_for_more(2)

        for load in loads:
            load.users = 1
        each_is_answered()
        revisions = {name: kube.get("sld", name)["status"]["revision"] for name in MODELS}
        jobs = jobs_created(cluster, kube, "")

        upgrade(cluster)
        wait_for_new_image(kube, "shardlift.dev/role in (gateway,activator,router)")
        each_is_answered()
        assert len(live(kube, "activator")) == len(live(kube, "router")) == 2
        for name in POOLED:
            assert len(kube.list("services", f"shardlift.dev/deployment={name}")) == 2
        wait_for_new_image(kube, MODEL_PODS)
        for name in MODELS:
            kube.wait("sld", name, partial(is_past, revisions[name]))
        each_is_answered()
        assert len(live(kube, "pool")) == 1
        assert jobs_created(cluster, kube, "") == jobs, "nothing is inspected or sliced again"
