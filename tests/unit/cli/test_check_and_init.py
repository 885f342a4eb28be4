import json
import textwrap

import pytest
import yaml

from shardlift.contract.model import ModelFacts
from shardlift.errors import ShardliftError
from shardlift_operator.api.deployment_status import DeploymentStatus
from shardlift_operator.cli import check, init
from shardlift_operator.cli.manifests import model_size
from shardlift_operator.cli.manifests.status_text import describe_status
from shardlift_operator.controller.plan.footprint import GIB
from tests.support.checkpoints import tiny_llama

HEAD = "apiVersion: shardlift.dev/v1alpha1\nkind: ModelDeployment\nmetadata:\n  name: chat\nspec:\n"
VALID = HEAD + "  model:\n    source: store://café\n"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"


@pytest.fixture
def run_check(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, **options):
        (tmp_path / "m.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        check.command("m.yaml", **options)
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tiny_llama(tmp_path_factory.mktemp("llama"))


@pytest.mark.parametrize(
    "content",
    [
        VALID.encode("utf-8-sig"),
        VALID.replace("\n", "\r\n").encode("utf-16"),
        f"# notes\n---\n{SECRET}---\n\n---\n\ufeff{VALID}...\n",
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(VALID)]}),
        VALID + "  scaling:\n  parallelism: {tensor: 1.0}\nstatus: {ofANewerOperator: 1}\n",
        VALID + "  pod: {labels: &a {day: 2026-01-01}, annotations: {<<: *a}}\n",
    ],
)
def test_yaml_is_read_as_people_save_it(run_check, content):
    assert run_check(content, offline=True) == "ModelDeployment chat is valid.\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VALID + "  scaling:\n    minReplica: 0\n", ":9: spec.scaling.minReplica: there is no such "
         "field. Did you mean spec.scaling.minReplicas?"),
        (VALID + "  scaling: {min_replicas: 0}\n", "Did you mean spec.scaling.minReplicas?"),
        (VALID + "  maxReplicas: 2\n", "Did you mean spec.scaling.maxReplicas?"),
        (VALID + "    adapters:\n    - {name: a, sorce: x}\n", ":9: spec.model.adapters[0].sorce"),
        (VALID + "  zzz: 1\n", "no such field. Remove it."),
        (VALID + "  scaling: {minReplicas: '2'}\n", "without quotes"),
        (VALID + "  engine: {env: [{name: A, value: 1}]}\n", "Put it in quotes"),
        (VALID + "  engine: {args: [-tp, '2']}\n", "set parallelism.tensor instead"),
        (VALID + "  model: {}\n", ":8: model is given twice"),
        (VALID + "\tgpu: {}\n", ":8: YAML does not allow a tab"),
        (f"{VALID}---\n{VALID}", ":9: ModelDeployment chat is given twice"),
        (VALID.replace("ModelD", "Modeld"), ":2: kind: must be ModelDeployment"),
        (VALID.replace("v1alpha1", "v1"), "must be shardlift.dev/v1alpha1"),
        (VALID.replace("apiVersion", "apiversion"), "apiVersion is missing"),
        (VALID.encode("cp1252"), ":7: this is not UTF-8"),
        (VALID + "\0", "control character"),
        (HEAD + "  gpu: {}\n", "spec.model: is required"),
        (VALID.replace("kind: ", "kind:\xa0"), "no-break space"),
        (f"```yaml\n{VALID}```", "Remove the ``` lines"),
        (VALID.replace("chat", "Chat"), ":4: metadata.name: may hold only a-z"),
        (SECRET, "holds no Shardlift object"),
        ("hello", "not a Kubernetes object"),
        ("a: &a [*a]", "expands too far"),
    ],
)  # fmt: skip
def test_a_mistake_is_named_with_its_line_and_its_fix(run_check, content, message):
    with pytest.raises(ShardliftError) as caught:
        run_check(content, offline=True)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_source_that_cannot_be_read_from_here_only_skips_the_fit(run_check):
    assert "The fit was not checked" in run_check(VALID)


def test_the_fit_is_shown_and_what_would_stall_is_refused(run_check, checkpoint):
    table = run_check(VALID, local_copy=checkpoint, gpu_memory="8 GB")
    assert " ".join(table.split()).count("engine 7.4 GiB Replicas that fit on one GPU 7 ") == 1
    assert "memory is unknown" in run_check(VALID, local_copy=checkpoint)
    warned = run_check(VALID + "  gpu: {memory: 512Mi}\n", local_copy=checkpoint)
    assert "may use only 0.5 GiB. This is an estimate" in warned
    with pytest.raises(ShardliftError, match="Each GPU needs at least"):
        run_check(VALID + "  gpu: {memory: 16Ki}\n", local_copy=checkpoint)
    with pytest.raises(ShardliftError, match="one of 1, 2, 4, 8"):
        run_check(VALID + "  parallelism: {tensor: 3}\n", local_copy=checkpoint)


def test_init_writes_a_manifest_that_check_accepts(run_check, checkpoint, capsys):
    init.command("store://Tiny_Llama-1.5", local_copy=checkpoint)
    assert "tiny-llama-1-5 is valid" in run_check(capsys.readouterr().out, local_copy=checkpoint)
    with pytest.raises(ShardliftError, match="pods cannot read the folder"):
        init.command(str(checkpoint))
    with pytest.raises(ShardliftError, match=r"metadata\.name"):
        init.command("store://a", name="Not Legal")


@pytest.mark.parametrize(
    ("gibibytes", "layers", "memory", "expected"),
    [
        (15, 32, "80Gi", {}),
        (15, 32, "24Gi", {"maxLength": 16384}),
        (132, 80, "80Gi", {"tensor": 4}),
        (756, 126, "80Gi", {"tensor": 8, "pipeline": 2, "nodes": 2}),
    ],
)
def test_init_takes_the_fewest_gpus(monkeypatch, capsys, gibibytes, layers, memory, expected):
    facts = ModelFacts(
        identity="x",
        architecture="LlamaForCausalLM",
        dtype="bfloat16",
        weight_bytes=gibibytes * GIB,
        source_bytes=0,
        layers=layers,
        hidden_size=1,
        attention_heads=64,
        kv_heads=8,
        head_size=128,
        max_length=131072,
        tensor_degrees=(1, 2, 4, 8, 16),
    )
    monkeypatch.setattr(model_size, "read_facts", lambda *_: facts)
    init.command("acme/llama", gpu_memory=memory)
    spec = yaml.safe_load(capsys.readouterr().out)["spec"]
    assert spec["model"] | spec.get("parallelism", {}) == {"source": "hf://acme/llama"} | expected


def test_status_shows_a_problem_once_progress_phases_and_the_last_decision():
    time = "2026-01-01T00:00:00Z"
    problem = {"reason": "Crash", "message": "It\x1b crashed.", "lastTransitionTime": time}
    status = DeploymentStatus(
        observed_generation=1,
        phase="Stalled",
        conditions=[
            problem | {"type": "Ready", "status": "False"},
            problem | {"type": "Stalled", "status": "True"},
        ],
        desired_replicas=2,
        transfer={"bytesDone": 10**9, "bytesTotal": 3 * 10**9},
        last_scaling={"time": time, "fromReplicas": 1, "toReplicas": 2}
        | {"reason": "LoadRose", "message": "20 running."},
        last_start={"pod": "p", "time": time, "totalSeconds": 20, "phases": {"imports": 10}},
    )
    assert describe_status("team/chat", 1, status) == textwrap.dedent("""\
        team/chat: Stalled
          Stalled     Crash: It  crashed.
          Replicas    0 of 2 ready, 0 up to date
          Streaming   ##########.................... 1.00 GB of 3.00 GB
          Scaled      1 -> 2 at 2026-01-01T00:00:00Z (LoadRose). 20 running.
          Last start  20 s, cold, p
            imports     ###############...............  10.0 s""")
    assert "has not seen this spec" in describe_status("team/chat", 2, status)
