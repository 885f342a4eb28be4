"""EnginePools behind a ModelGateway."""

import contextlib
import json
import time

import pytest

from sandbox import images
from sandbox.chart import restart_operator
from sandbox.paths import CHAT_MODEL, EMBEDDING_MODEL, RERANK_MODEL, model_folder
from sandbox.waiting import wait_for
from tests.engine.serve.replicas import greedy
from tests.support.deployments import answer, client
from tests.support.gateways import client_of, engine_pool, live, lives, resource
from tests.support.manifests import model_deployment, standin_env
from tests.support.traffic import Traffic

POOL = "shardlift.dev/role=pool"
IN_POOL = {"poolRef": {"name": "shared", "overflow": False}, "scaling": {"minReplicas": 0}}
COLOUR = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "green"]}},
    "required": ["colour"],
    "additionalProperties": False,
}


def pool_pods(kube):
    return kube.get("slp", "shared")["status"]["pods"]


@pytest.mark.slow
def test_six_models_share_two_pods_through_2000_streams_and_every_change(
    cluster, kube, standin_source
):
    """The stand-in refuses a request for any model but its own."""
    names = [f"model-{letter}" for letter in "abcdef"]
    kube.apply(
        engine_pool(replicas=2, parked=2),
        resource("ModelGateway", "llm"),
        *(model_deployment(name, standin_source, **IN_POOL) for name in names),
    )
    for name in names:
        kube.wait_ready("sld", name)
    gateway = client_of(kube, models=names)
    assert answer(client(kube, names[0]), names[0]) == "word"

    with contextlib.ExitStack() as stack:
        url = kube.url("llm")
        loads = [stack.enter_context(Traffic(url, name, tokens=10, most_users=2)) for name in names]

        def each_is_answered():
            for load in loads:
                load.wait_for_more(1)

        for load in loads:
            load.users = 2
        each_is_answered()
        assert any(pod["parked"] for pod in pool_pods(kube))
        restart_operator(cluster)

        before = lives(kube, POOL)
        kube.run("annotate", "slp", "shared", "shardlift.dev/restart=1")
        wait_for(lambda: not lives(kube, POOL) & before, "the pool to be replaced", timeout=600)
        each_is_answered()

        node = live(kube, "pool")[0]["spec"]["nodeName"]
        stack.callback(kube.run, "uncordon", node)
        kube.run("drain", node, f"--pod-selector={POOL}", "--delete-emptydir-data", "--timeout=9m")
        kube.patch("slp", "shared", {"spec": {"replicas": 1}})
        wait_for(lambda: sum(load.answers.total() for load in loads) >= 2000, timeout=600)
        assert not kube.list("pods", "shardlift.dev/role=engine")

        for load in loads[1:]:
            load.users = 0
        for load in loads[1:]:
            load.pause()
        kube.patch("sld", names[0], {"spec": {"poolRef": {"overflow": True}}})
        kube.delete("slp", "shared")
        wait_for(lambda: not kube.list("pods", POOL), "the pool's pod to end", timeout=300)
        assert answer(gateway, names[0]) == "word"
        kube.wait_condition("sld", names[1], "Stalled", reason="PoolMissing")
    print(f"{sum(load.answers.total() for load in loads)} whole streams")


def test_a_pool_outlives_its_killed_pod_and_a_model_that_crashes(kube, standin_source):
    kube.apply(
        engine_pool(engine={"env": standin_env(fail="crash", fail_model="broken")}),
        model_deployment("chat", standin_source, **IN_POOL),
        model_deployment("broken", standin_source, **IN_POOL),
    )
    kube.wait_condition("sld", "broken", "Stalled", reason="EngineCrashed")
    kube.wait_ready("sld", "chat")
    chat, before = client(kube), lives(kube, POOL)
    assert answer(chat) == "word"
    assert lives(kube, POOL) == before

    kube.run("delete", "pods", f"--selector={POOL}", "--grace-period=0", "--force")
    assert answer(chat.copy(timeout=600)) == "word"


@pytest.mark.slow
def test_three_real_models_say_the_same_in_pods_of_their_own_and_by_turns_in_a_pool(cluster, kube):
    tasks = {"chat": "Generate", "embed": "Embed", "rerank": "Rerank"}
    for name, model in zip(tasks, (CHAT_MODEL, EMBEDDING_MODEL, RERANK_MODEL), strict=True):
        cluster.bucket.upload(model_folder(model), f"{kube.namespace}/{name}")
        fields = {"task": tasks[name], "dtype": "float32"}
        routing = {"policy": "LeastLoaded" if name == "embed" else "Service"}
        tools = ["--enable-auto-tool-choice", "--tool-call-parser=hermes"] * (name == "chat")
        kube.apply(
            model_deployment(
                name, f"store://{name}", model=fields, routing=routing, engine={"args": tools}
            )
        )
    kube.apply(resource("ModelGateway", "llm"))
    for name in tasks:
        kube.wait_ready("sld", name, timeout=900)
    gateway = client_of(kube, models=tasks)

    def ask_each():
        documents = ["Cats sleep a lot.", "Berlin has 3.7 million people."]
        question = {"model": "rerank", "query": "How big is Berlin?", "documents": documents}
        said = {}
        for name, ask in {
            "chat": lambda: greedy(gateway, "chat", tokens=24),
            "embed": lambda: gateway.embeddings.create(model="embed", input="Hello").data[0],
            "rerank": lambda: gateway.post("/rerank", body=question, cast_to=object)["results"],
        }.items():
            began, said[name] = time.monotonic(), ask()
            print(f"{name} answered in {time.monotonic() - began:.2f} s")
        return said | {
            "rerank": {each["index"]: each["relevance_score"] for each in said["rerank"]}
        }

    expected = ask_each()
    assert "Paris" in expected["chat"]
    assert list(expected["rerank"]) == [1, 0]
    # The last digits depend on whether the two documents share a batch.
    expected["rerank"] = pytest.approx(expected["rerank"], abs=1e-4)
    assert_a_strict_tool_is_enforced(gateway)
    assert_an_index_is_made_through_the_router(cluster, kube)

    kube.apply(engine_pool(engine={"image": images.ENGINE}))
    for name in tasks:
        kube.patch("sld", name, {"spec": IN_POOL})
    for name in tasks:
        kube.wait_ready("sld", name)
    wait_for(lambda: not kube.list("pods", "shardlift.dev/role=engine"), timeout=300)
    assert [ask_each(), ask_each()] == [expected, expected]
    [pod] = pool_pods(kube)
    assert (pod["awake"]["deployment"], pod["parked"]) == ("rerank", ["chat", "embed"])
    kube.wait("sld", "rerank", lambda found: found["status"]["lastStart"]["kind"] == "Parked")


def assert_a_strict_tool_is_enforced(gateway):
    tool = {"name": "paint", "strict": True, "parameters": COLOUR}
    called = gateway.chat.completions.create(
        model="chat",
        messages=[{"role": "user", "content": "Paint the sky."}],
        tools=[{"type": "function", "function": tool}],
        tool_choice={"type": "function", "function": {"name": "paint"}},
        max_tokens=60,
        temperature=0,
    )
    arguments = json.loads(called.choices[0].message.tool_calls[0].function.arguments)
    assert arguments["colour"] in ("red", "green")


def assert_an_index_is_made_through_the_router(cluster, kube):
    """Asserts that a batch can index a document through the router.

    A chunk is longer than the embedder's limit, so the request's truncation setting must reach the
    engine.
    """
    cluster.bucket.write(f"{kube.namespace}/docs/long.txt", b"a b c d " * 2000)
    spec = {"mode": "Index", "modelRef": {"name": "embed"}, "input": "store://docs"}
    kube.apply(resource("ModelBatch", "index", resources={"requests": {"cpu": "50m"}}, **spec))
    rows = kube.wait_ready("slb", "index", timeout=900)["status"]["rows"]
    assert rows["done"] == rows["total"] > 0
