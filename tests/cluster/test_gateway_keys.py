"""Edits of a gateway's keys, at the real API server and under real pods."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from sandbox.kubectl import KubectlError
from sandbox.waiting import wait_for
from tests.support.deployments import secret
from tests.support.gateway_specs import NOT_ORIGINS, ORIGINS
from tests.support.gateways import client_of, key_of, live, pod_urls, resource
from tests.support.manifests import standin


@pytest.mark.parametrize("mode", ["--server-side=false", "--server-side"])
def test_an_edit_opens_a_gateway_only_if_it_says_so(kube, mode):
    def apply(**spec):
        manifest = resource("ModelGateway", "llm", **spec)
        given = {name: part for name, part in manifest.items() if part}
        kube.run("apply", mode, "--filename=-", input=json.dumps(given))

    apply()
    apply(replicas=1)
    for closed in ({"keys": [key_of("team")]}, {"keys": []}, {"anonymous": False}):
        apply(**closed)
        for dropped in ({}, {"replicas": 1}):
            with pytest.raises(KubectlError, match="set anonymous: true"):
                apply(**dropped)
    apply(keys=[key_of("team")])
    for patch in ({"spec": None}, {"spec": {"keys": None}}):
        with pytest.raises(KubectlError, match="set anonymous: true"):
            kube.patch("slg", "llm", patch)
    with pytest.raises(KubectlError, match="remove one"):
        apply(keys=[key_of("team")], anonymous=True)
    apply(anonymous=True)
    apply()
    assert "keys" not in kube.get("slg", "llm")["spec"]


def test_the_api_server_judges_origins_as_the_models_do(kube):
    def apply(*origins):
        manifest = json.dumps(resource("ModelGateway", "llm", cors={"origins": origins}))
        kube.run("apply", "--dry-run=server", "--filename=-", input=manifest)

    apply(*ORIGINS)
    for origin in NOT_ORIGINS:
        with pytest.raises(KubectlError, match="no browser sends this origin"):
            apply("*", origin)


def status_of(url, key, model):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, timeout=120)
    try:
        with client:
            client.completions.create(model=model, prompt="a", max_tokens=1)
    except openai.APIStatusError as error:
        return error.status_code
    return 200


@contextlib.contextmanager
def calling(url, key, model):
    """Yields the set of HTTP statuses that a client gets as it sends one request after another."""
    statuses, stop = set(), threading.Event()

    def call():
        while not stop.wait(0.05):
            statuses.add(status_of(url, key, model))

    with ThreadPoolExecutor(1) as executor:
        caller = executor.submit(call)
        try:
            wait_for(lambda: statuses or caller.done(), "the first answer")
            yield statuses
        finally:
            stop.set()
        caller.result()


@pytest.mark.slow
def test_edits_of_keys_refuse_nothing_that_both_specs_grant_and_open_nothing_else(
    kube, standin_source
):
    def edit(**spec):
        kube.patch("slg", "llm", {"spec": spec})
        kube.wait_ready("slg", "llm")

    def team(secret_name, model, name="team"):
        return key_of(secret_name, models=[model]) | {"name": name}

    aliases = [{"name": name, "backends": [{"name": "chat"}]} for name in ("public", "private")]
    kube.apply(
        *(secret(name, key="old") for name in ("own", "first", "moved")),
        secret("other", key="new"),
        standin(engine={"apiKeySecretRef": {"name": "own", "key": "key"}}),
        resource("ModelGateway", "llm", aliases=aliases),
    )
    kube.wait_ready("sld", "chat")
    client_of(kube, "old", ["chat", "public"])
    url = kube.url("llm")

    with calling(url, "old", "public") as statuses:
        edit(keys=[team("first", "public")])
        edit(keys=[team("moved", "public", name="renamed")])
    assert statuses == {200}

    with calling(url, "old", "private") as statuses:
        # No new pod can be placed, so the old ones must follow the edits by themselves.
        pods, stuck = live(kube, "gateway"), {"nodeSelector": {"example.com/absent": "true"}}
        keys = [team("other", "private", name="renamed")]
        kube.patch("slg", "llm", {"spec": {"keys": keys, "pod": stuck}})
        kube.wait_condition("slg", "llm", "KeysApplied", status="False")
        for pod in pods:
            own = f"http://{pod['status']['podIP']}:8000"
            wait_for(lambda own=own: status_of(own, "old", "public") != 200, "the old key to go")
        edit(pod=None)
    assert 200 not in statuses
    assert status_of(url, "new", "private") == 200

    with calling(url, "new", "chat") as statuses:
        edit(keys=[])
    assert 200 not in statuses
    assert {status_of(each, "new", "private") for each in pod_urls(kube, "gateway")} == {401}
    kube.wait_condition("slg", "llm", "Degraded", reason="NoKeys")
    wait_for(
        lambda: len(kube.list("configmaps", "shardlift.dev/role=routes")) == 1, "one ConfigMap"
    )
