"""`shardlift report`, on what the real controller makes of specs that are full of private text."""

import asyncio
import json
import tarfile

import pytest
import yaml

from shardlift.contract.assignments import PodAssignment
from shardlift.contract.reports import Problem, TerminationMessage
from shardlift.errors import ShardliftError
from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.api.settings import Settings
from shardlift_operator.cli.bug_report.archive import write_report
from shardlift_operator.cli.bug_report.cluster import LOG_BYTES
from shardlift_operator.cli.bug_report.contents import MOST_PODS
from shardlift_operator.controller.render.adapters import adapters_config
from shardlift_operator.controller.render.batch import batch_job
from shardlift_operator.controller.render.evaluation import evaluation_job
from shardlift_operator.controller.render.objects import ASSIGNMENT_ANNOTATION, name_of
from tests.support.fake_api_server import FakeApiServer
from tests.support.gateways import resource
from tests.support.manifests import merged
from tests.support.world import SETTINGS, World

OPERATOR = {"labels": {"app.kubernetes.io/name": "shardlift", "app.kubernetes.io/version": "9.9"}}
RUNNING = {"state": {"running": {}}}
STAMP = "2030-01-01 05:00:00,123"
TEMPLATE = "You are MARK-template.\nAnswer in one word: {prompt}"


def env(place):
    return [{"name": place.upper(), "value": f"MARK-{place}"}]


SPEC = {
    "engine": {
        "env": env("engine"),
        "args": ["--max-num-seqs=8", "--chat-template", "Be MARK-chat", "--seed", "1"],
    },
    "pod": {
        "env": env("pod"),
        "annotations": {"example.com/note": "MARK-annotation"},
        "volumes": [{"name": "v", "csi": {"driver": "d", "volumeAttributes": {"a": "MARK-csi"}}}],
        "sidecars": [
            {"name": "router", "image": "agent:1", "args": ["MARK-args"], "env": env("sidecar")}
        ],
    },
    "service": {"annotations": {"example.com/note": "MARK-service"}},
}
CHART = SETTINGS.to_json() | {
    "engine": {"image": "vllm:1", "args": ["--root-path=MARK-chart"], "env": {"A": "MARK-env"}},
    "pods": {"env": {"HTTPS_PROXY": "http://me:MARK-proxy@proxy"}},
    "prometheus": {"url": "https://me:MARK-url@prometheus", "headers": {"X-Org": "MARK-header"}},
}


def add(world, kind, name, namespace="team", metadata=None, **fields):
    metadata = {"name": name, "namespace": namespace} | (metadata or {})
    return world.api.add({"kind": kind, "metadata": metadata, **fields})


def add_event(world, kind, name, message, reason="Failed"):
    about = {"kind": kind, "name": name}
    add(world, "Event", f"{name}.{reason}", involvedObject=about, message=message, reason=reason)


def ended(message):
    return {"terminated": {"exitCode": 1, "message": message}}


def add_operator(world):
    command = ["python", "-m", "shardlift_operator", "operator"]
    spec = {"containers": [{"name": "operator", "command": command, "env": env("operator")}]}
    status = {"containerStatuses": [{"name": "operator", **RUNNING}]}
    add(world, "Deployment", "shardlift", "system", OPERATOR, spec={"template": {"spec": spec}})
    add(world, "Pod", "operator", "system", OPERATOR, spec=spec, status=status)
    settings = {"settings.yaml": yaml.safe_dump(CHART), "other": "MARK-file"}
    add(world, "ConfigMap", "shardlift", "system", OPERATOR, data=settings)


def add_jobs(world):
    model, head = world.deployment, {"metadata": {"namespace": "team"}}
    common = {"modelRef": {"name": "chat"}, "env": env("job")}
    texts = {"template": TEMPLATE, "answerSchema": '{"title": "MARK-schema"}'}
    batch = merged(resource("ModelBatch", "b", input="store://in.txt", **common, **texts), head)
    evaluation = merged(resource("ModelEvaluation", "e", tasks=["gsm8k"], **common), head)
    world.api.add(batch)
    world.api.add(evaluation)
    batch, evaluation = ModelBatch.model_validate(batch), ModelEvaluation.model_validate(evaluation)
    world.api.add(evaluation_job(evaluation, model, "s3://s/r.json", world.settings, "inputs"))
    job = world.api.add(batch_job(batch, "run", {"chat": model}, world.settings, "inputs"))
    problem = Problem(reason="AllRowsFailed", message="all failed. The first says: MARK-row")
    state = ended(TerminationMessage(problem=problem).model_dump_json())
    pod = world.add_pod(job, name="batch")
    pod["status"]["containerStatuses"] = [{"name": "batch", "state": state}]


@pytest.fixture
def world():
    world = World(**SPEC)
    world.settings = Settings.model_validate(CHART)
    world.settle()
    add_operator(world)
    world.server = FakeApiServer(world.api)
    (world.pod,) = world.all("Pod", "engine")
    restarted = {"name": "engine", "restartCount": 1, "lastState": ended("RuntimeError: no")}
    world.pod["status"]["containerStatuses"] = [restarted | RUNNING]
    return world


@pytest.fixture
def report(world, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))

    async def write(names, output, operator):
        async with world.server.running(tmp_path / "kubeconfig"):
            await write_report(names, None, output, operator)

    def files(*names, output=tmp_path / "report.tgz", operator=None):
        asyncio.run(write(names, output, operator))
        with tarfile.open(output) as archive:
            return {
                entry.name.partition("/")[2]: archive.extractfile(entry).read().decode()
                for entry in archive
            }

    return files


def plant_markers(world):
    """Puts private marker text in the places to which the controller has not copied it."""
    pod, name = world.pod, name_of(world.pod)
    (revision,) = world.observed().revisions.values()
    world.api.add(adapters_config(world.deployment, revision, ()))
    assignment = PodAssignment(revision=revision.name, task=revision.task).model_dump_json()
    pod["metadata"]["annotations"][ASSIGNMENT_ANNOTATION] = assignment
    probe = {"httpGet": {"httpHeaders": [{"name": "X", "value": "MARK-probe"}]}}
    pod["spec"]["ephemeralContainers"] = [
        {"name": "debug", "command": ["MARK-debug"], "livenessProbe": probe}
    ]
    pod["status"]["containerStatuses"][0]["lastState"] = ended("ValueError: bad 'MARK-engine'")
    pod["status"]["initContainerStatuses"] = [{"name": "router", "state": ended("MARK-exit")}]
    add_jobs(world)
    world.resource["metadata"] |= {
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(SPEC)},
        "managedFields": [{"fieldsV1": {'v:"MARK-managed"': {}}}],
    }
    world.resource["spec"]["engine"]["args"] += ["--api-k", "MARK-key", "--hf-token=MARK-token"]
    world.resource["status"]["conditions"][0]["message"] = "vLLM said: no MARK-pod"
    add(world, "Secret", "key", data={"key": "MARK-secret"})
    add(world, "ConfigMap", "tasks", data={"task.yaml": "MARK-task: 1"})
    add_event(world, "Pod", name, "cannot get https://cdn/a?sig=MARK-signature")
    add_event(world, "Pod", "foreign", "MARK-foreign")
    earlier_spec = 'vLLM would read "--x MARK-earlier" as one word'
    add_event(world, "ModelDeployment", "chat", earlier_spec, "InvalidEngineArguments")
    world.server.logs = {
        (name, "engine", False): "Request a details: prompt: 'MARK-prompt'\n",
        (name, "engine", True): f"cannot use Be MARK-chat, MARK-env or {TEMPLATE!r}\n",
        (name, "router", False): "MARK-sidecar-log\n",
        ("batch", "batch", False): "MARK-printed\n",
        ("operator", "operator", False): (
            f"{STAMP} INFO ModelBatch/b in other: Failed: MARK-tenant\nMARK-more\n"
            f"{STAMP} INFO ModelDeployment/chat in team: Failed: bad MARK-key\n"
        ),
    }


def test_no_private_value_is_anywhere_in_the_archive(world, report, capsys):
    plant_markers(world)
    files = report()
    assert [line for text in files.values() for line in text.splitlines() if "MARK" in line] == []
    assert "MARK" not in capsys.readouterr().out
    assert "secrets" not in world.server.asked

    kinds = {path.split("/")[2] for path in files if path.startswith("objects/team/")}
    assert kinds >= {"ModelDeployment", "ModelBatch", "ModelEvaluation", "Job", "Pod"}
    assert kinds >= {"ControllerRevision", "ConfigMap", "Deployment", "Service"}
    assert "chat in team: Failed: bad [removed]" in files["logs/system/operator/operator.log"]
    assert "cannot get https://cdn/a?[removed]" in files["events/team.txt"]
    assert "AllRowsFailed" in files["objects/team/Pod/batch.json"]
    assert "s3://models" in files["objects/system/ConfigMap/shardlift.json"]


def test_what_a_maintainer_needs_stays(world, report, tmp_path):
    name = name_of(world.pod)
    world.server.logs = {(name, "engine", False): "now\n", (name, "engine", True): "before\n"}
    workload = name_of(world.one("Deployment", "engine"))
    add_event(world, "ReplicaSet", f"{workload}-5d8f", "exceeded quota")
    add_event(world, "Pod", f"{workload}-5d8f-gone", "evicted")
    labels = {"labels": {"nvidia.com/gpu.product": "L4", "owner": "someone"}}
    add(world, "Node", "node", "", labels, status={"nodeInfo": {"kernelVersion": "6.1"}})
    files = report()

    assert "Nothing is missing" in files["README.txt"]
    assert "1 of 1 ready" in files["status.txt"]
    assert files[f"logs/team/{name}/engine.log"] == "now\n"
    assert files[f"logs/team/{name}/engine.previous.log"] == "before\n"
    assert "exceeded quota" in files["events/team.txt"]
    assert "evicted" in files["events/team.txt"]
    versions = json.loads(files["versions.json"])
    assert (versions["kubernetes"], versions["operator"]) == ("v1.34.0", ["9.9"])
    assert "vllm:1" in versions["images"]
    assert versions["nodes"]["node"]["labels"] == {"nvidia.com/gpu.product": "L4"}
    pod = json.loads(files[f"objects/team/Pod/{name}.json"])
    variables = {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}
    assert variables["ENGINE"] == "[removed]"
    assert "shardlift-store" in [
        each.get("value") for each in pod["spec"]["initContainers"][0]["env"]
    ]
    assert "--max-num-seqs=8" in variables["SHARDLIFT_TASK"]["engineArgs"]
    assert "RuntimeError: no" in json.dumps(pod["status"])
    assert (tmp_path / "report.tgz").stat().st_mode & 0o777 == 0o600


def test_a_tenant_gets_an_archive_that_says_what_it_lacks(world, report, capsys):
    world.server.allows = lambda namespace, what: namespace == "team" and what != "pods/log"
    files = report()
    assert "objects/team/ModelDeployment/chat.json" in files
    for text in (files["README.txt"], capsys.readouterr().out):
        assert "the operator's version, settings and log: you may not look" in text
        assert f"{name_of(world.pod)}/engine.previous.log): you may not read them" in text
        assert "(nodes): you may not read them" in text

    world.server.allows = lambda namespace, what: namespace is not None
    assert "logs/system/operator/operator.log" in report(operator="system")
    world.server.allows = lambda namespace, what: False
    assert "objects of team (" in report()["README.txt"]


def test_a_long_log_keeps_its_end_in_whole_lines(world, report):
    line = f"{STAMP} {'word ' * 100}\n"
    world.server.logs = {(name_of(world.pod), "engine", False): f"{line * 3000}the crash\n"}
    log = report()[f"logs/team/{name_of(world.pod)}/engine.log"]
    assert LOG_BYTES - len(line) <= len(log) <= LOG_BYTES
    assert log.startswith(line)
    assert log.endswith("the crash\n")


def test_of_many_pods_the_operators_the_named_and_the_failing_have_their_logs(world, report):
    def add_copy(name, owner, ready="True"):
        status = {
            "conditions": [{"type": "Ready", "status": ready}],
            "containerStatuses": [{"name": "engine", **RUNNING}],
        }
        metadata = {"name": name, "annotations": {"shardlift.dev/owner": owner}}
        world.api.add(merged(world.pod, {"metadata": metadata, "status": status}))

    for number in range(MOST_PODS):
        add_copy(f"well-{number}", "ModelDeployment/chat")
    add_copy("unready", "ModelDeployment/chat", "False")
    add_copy("named", "ModelDeployment/mine")
    files = report("sld/mine")
    pods = {path.split("/")[2] for path in files if path.startswith("logs/")}
    assert len(pods) == MOST_PODS
    assert pods >= {"operator", "named", "unready", name_of(world.pod)}
    assert "mine: no resource with this name" in files["README.txt"]
    assert f"the logs of 4 of {MOST_PODS + 4} pods" in files["README.txt"]


@pytest.mark.parametrize("output", ["absent/report.tgz", "."])
def test_an_output_that_cannot_be_written_is_explained(report, tmp_path, output):
    with pytest.raises(ShardliftError, match="with --output"):
        report(output=tmp_path / output)


def test_an_api_server_that_is_down_leaves_no_archive(report, tmp_path):
    report()  # leaves a kubeconfig whose server has stopped
    with pytest.raises(ShardliftError, match="cannot use the API server"):
        asyncio.run(write_report((), None, tmp_path / "second.tgz", None))
    assert not (tmp_path / "second.tgz").exists()
