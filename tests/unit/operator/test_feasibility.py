"""The operator stalls on what is certain, and warns of the rest."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shardlift.contract.model import CacheLayers, Degree, WeightParts
from shardlift.contract.reports import PinnedDraft, TerminationMessage
from shardlift_operator.controller.plan.deployment.feasibility import plan_feasibility
from shardlift_operator.controller.plan.deployment.observed import Node, Observed, Shards
from shardlift_operator.controller.plan.footprint import GIB
from tests.support.world import FACTS, World

MEASURED = FACTS.model_copy(
    update={"weight_parts": WeightParts(), "max_length": 131072, "length_limit": 131072}
)
STOCK = "vllm/vllm-openai:v0.33.0"
REPORTED = ((CacheLayers(count=32, token_bytes=4096),),)  # 16 GiB for 131072 tokens


def world_of(facts=MEASURED, nodes=None, **spec):
    world = World(**spec)
    world.facts, world.nodes = facts, nodes
    return world


def outcome(world, caches=()):
    """Returns the reason for which the deployment stalls, if any, and each finding's reason."""
    resolved = world.inspect().resolved()
    shards = {Degree(): Shards(present=True, caches=caches)} if caches else {}
    part = plan_feasibility(resolved, Observed(world.deployment, shards=shards, nodes=world.nodes))
    return part.verdict and part.verdict.reason, {f.type: f.reason for f in part.findings}


def test_a_cache_from_the_config_warns_and_the_model_is_served():
    world = world_of(gpu={"memory": "24Gi"}).settle()
    condition = world.status.condition("MemoryFits")
    assert (world.reason, condition.status, condition.reason) == ("Ready", "False", "MayNotFit")
    assert [event.warning for event in world.events if event.reason == "MayNotFit"] == [True]


@pytest.mark.parametrize(
    ("spec", "stall"),
    [
        ({}, "DoesNotFit"),
        ({"model": {"maxLength": 32768}}, None),
        ({"engine": {"args": ["--kv-cache-dtype=fp8"]}}, None),
        ({"engine": {"args": ["--kv-cache-dtype=fp8"], "image": STOCK}}, "DoesNotFit"),
        ({"engine": {"args": ["--kv-cache-dtype=nvfp4"], "image": STOCK}}, None),
        ({"engine": {"args": ["--cpu-offload-gb=10"]}}, None),
        ({"engine": {"args": ["--num-gpu-blocks-override=9"]}}, None),
        ({"engine": {"args": ["--kv-cache-memory-bytes=1G"]}}, "DoesNotFit"),
        ({"model": {"task": "Rerank"}}, "DoesNotFit"),
        ({"gpu": {"memory": "24Gi", "checkFit": False}}, None),
    ],
)
def test_the_cache_that_vllms_layers_reported_can_stall(spec, stall):
    assert outcome(world_of(**{"gpu": {"memory": "24Gi"}} | spec), REPORTED)[0] == stall


@pytest.mark.parametrize(("task", "reason"), [("Transcribe", "MayNotFit"), ("Classify", "Fits")])
def test_an_encoder_alone_keeps_no_cache(task, reason):
    facts = MEASURED.model_copy(update={"architecture": "SomeModel"})
    world = world_of(facts, gpu={"memory": "24Gi"}, model={"task": task})
    assert outcome(world) == (None, {"MemoryFits": reason})


def test_what_the_layers_reported_replaces_the_configs_figure():
    sliding = ((CacheLayers(count=32, token_bytes=4096, window=1024),),)
    assert outcome(world_of(gpu={"memory": "24Gi"}), sliding) == (None, {"MemoryFits": "Fits"})


def test_facts_of_the_last_release_stall_only_on_weights_that_are_well_over():
    old = FACTS.model_copy(update={"max_length": 131072})
    assert outcome(world_of(old, gpu={"memory": "24Gi"}), REPORTED)[0] is None
    assert outcome(world_of(old, model={"maxLength": 10**6}))[0] is None
    assert outcome(world_of(old, gpu={"memory": "14Gi"}))[0] is None
    assert outcome(world_of(old, gpu={"memory": "12Gi"}))[0] == "DoesNotFit"


@pytest.mark.parametrize(("gibibytes", "reason"), [(2, "Preprocessing"), (8, "DoesNotFit")])
def test_a_drafts_weights_count(gibibytes, reason):
    world = world_of(
        model={"draft": {"source": "store://draft"}},
        gpu={"memory": "20Gi"},
        engine={"args": ["-sc.method=draft_model", "-sc.num_speculative_tokens=3"]},
    )
    draft = PinnedDraft(identity="draft", weight_bytes=gibibytes * GIB)
    world.end_job(world.reconcile().one("Job"), TerminationMessage(model=MEASURED, draft=draft))
    assert world.reason == reason


def node(pool, mebibytes, gpus=4):
    labels = {"pool": pool, "nvidia.com/gpu.memory": str(mebibytes), "kubernetes.io/os": "linux"}
    return Node(labels | {"kubernetes.io/hostname": f"{pool}-1"}, {"nvidia.com/gpu": gpus})


def affinity(*terms):
    required = {"nodeSelectorTerms": list(terms)}
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    }


def term(key, operator, *values, match="matchExpressions"):
    return {match: [{"key": key, "operator": operator} | ({"values": [*values]} if values else {})]}


SMALL, LARGE = node("small", 8192), node("large", 81920)


@pytest.mark.parametrize(
    ("pod", "nodes", "reason"),
    [
        (affinity(term("pool", "In", "large")), [SMALL], "GpuMemoryUnknown"),
        (affinity(term("pool", "NotIn", "small")), [SMALL], "GpuMemoryUnknown"),
        (affinity(term("pool", "In", "large")), [SMALL, LARGE], "Fits"),
        (affinity(term("nvidia.com/gpu.memory", "Gt", "9000")), [SMALL, LARGE], "Fits"),
        (affinity(term("pool", "In", "small")), [SMALL, LARGE], "DoesNotFit"),
        (affinity(term("metadata.name", "In", "small-1", match="matchFields")), [SMALL, LARGE],
         "DoesNotFit"),
        ({"nodeSelector": {"pool": "small"}}, [SMALL, LARGE], "DoesNotFit"),
        (affinity(term("pool", "In", "small", "large")), [SMALL], "MayNotFit"),
        (affinity(term("pool", "In", "small"), term("pool", "In", "large")), [SMALL], "MayNotFit"),
        (affinity(term("pool", "Exists")), [SMALL], "MayNotFit"),
        ({"nodeSelector": {"kubernetes.io/os": "linux"}}, [SMALL], "MayNotFit"),
        ({}, [SMALL], "MayNotFit"),
    ],
)  # fmt: skip
def test_labels_are_certain_only_if_every_pool_that_the_pod_names_has_a_node(pod, nodes, reason):
    stall, findings = outcome(world_of(nodes=tuple(nodes), pod=pod))
    assert (findings["MemoryFits"], bool(stall)) == (reason, reason == "DoesNotFit")


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"engine": {"args": ["--dty=float32"]}}, "InvalidEngineArguments"),
        ({"engine": {"args": ["--seed 1"]}}, "InvalidEngineArguments"),
        ({"engine": {"args": ["--enforce-egaer"], "image": STOCK}}, "InvalidEngineArguments"),
        ({"model": {"maxLength": 131073}}, "LengthOverLimit"),
        ({"engine": {"args": ["-dcp=2"]}}, "InvalidDegree"),
        ({"gpu": {"memory": "8Gi"}}, "DoesNotFit"),
    ],
)
def test_a_refusal_comes_before_any_job_and_spares_a_revision_that_has_run(spec, reason):
    world = world_of(**spec).inspect()
    assert (world.reason, world.all("Job"), world.all("Deployment")) == (reason, [], [])
    world.resource["status"]["readyRevision"] = world.resolved().revision
    assert world.settle().reason == "Ready"
    assert reason in [each.reason for each in world.status.conditions if each.status == "False"]


def test_an_unknown_flag_on_an_unknown_engine_is_served_with_a_warning():
    world = world_of(engine={"args": ["--acme-mode=fast"]}).settle()
    assert world.reason == "Ready"
    assert "--acme-mode" in world.status.condition("ArgumentsValid").message
    assert world.change(engine={"args": []}).status.condition("ArgumentsValid") is None


def test_the_charts_arguments_and_variables_count():
    world = world_of(model={"maxLength": 10**6}, engine={"args": ["--enable-auto-tool-choice"]})
    chart = {"args": ("--tool-call-parser=hermes",), "env": {"VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1"}}
    engine = world.settings.engine.model_copy(update=chart)
    world.settings = world.settings.model_copy(update={"engine": engine})
    assert outcome(world)[0] is None


FLAGS = [
    "-sc", "-sc.method", "-sc.model", "-sc.num_speculative_tokens", "-dcp", "-q", "--hf-overrides",
    "--cpu-offload-gb", "--offload-group-size", "--offload-num-in-group", "--kv-cache-dtype",
    "--kv-cache-memory-bytes", "--gpu-memory-utilization", "--limit-mm-per-prompt", "-O",
    "--quantization-config", "--hf-overrides" + 900 * ".a",
]  # fmt: skip
VALUES = ["0", "-1", "2", "nan", "inf", "1e-320", 400 * "9", "[]", "{}", '{"a": []}', "'", "None"]


@settings(deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(FLAGS), st.sampled_from(VALUES) | st.text(' -=.{}"\\1é', max_size=6)
        )
    )
)
def test_no_arguments_crash_the_checks(pairs):
    args = [word for pair in pairs[:4] for word in pair]
    world = world_of(gpu={"memory": "24Gi", "fraction": 0.5}, engine={"args": args})
    world.inspect()
    world.resource["status"]["readyRevision"] = world.resolved().revision
    assert outcome(world, REPORTED)[0] is None
