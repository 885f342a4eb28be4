"""`shardlift selftest`, with real vLLM."""

import re
import signal
import subprocess
import sys

import pytest
import yaml

from sandbox.paths import CHAT_MODEL
from sandbox.waiting import wait_for
from shardlift_operator.cli.self_test.manifests import DEFAULT_TP2_MODEL
from tests.support.checkpoints import tiny_llama
from tests.support.hub import serve_hub
from tests.support.manifests import model_deployment

COMPILING = {
    "args": ["--no-enforce-eager"],
    "env": [{"name": "TORCH_COMPILE_DISABLE", "value": "0"}],
}
KINDS = "sld,slp,pods,jobs,deployments,services,controllerrevisions"


def start(kube, *options, **streams):
    command = [sys.executable, "-m", "shardlift_operator", "selftest", "-n", kube.namespace]
    return subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True, **streams)


def finish(process):
    """Waits for the self-test. Returns its exit status, its verdicts, and its table as one line."""
    table = process.stdout.read()
    print(table)
    verdicts = dict(re.findall(r"^(\S.*?) +(pass|FAIL|skip)\b", table, re.MULTILINE))
    return process.wait(), verdicts, " ".join(table.split())


def like(folder, source, **spec):
    file = folder / "like.yaml"
    file.write_text(yaml.safe_dump(model_deployment("mine", source, **spec)))
    return f"--like={file}"


def stored(cluster, kube):
    return set(cluster.bucket.keys(f"{kube.namespace}/"))


def assert_nothing_is_left(cluster, kube, files=frozenset()):
    assert kube.list("sld,slp,pods") == []
    wait_for(lambda: not kube.list(KINDS), "Kubernetes to delete the children")
    assert stored(cluster, kube) == files


def test_a_store_that_refuses_fails_at_once_and_starts_no_model(cluster, kube):
    kube.run("patch", "secret/shardlift-store", '-p={"stringData":{"AWS_SECRET_ACCESS_KEY":"x"}}')
    status, verdicts, table = finish(start(kube))
    assert (status, verdicts.pop("store"), set(verdicts.values())) == (1, "FAIL", {"skip"})
    assert "shardlift-store" in table
    assert_nothing_is_left(cluster, kube)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_every_check_passes_for_the_default_model(cluster, kube, chat_model, tmp_path):
    models = {CHAT_MODEL: chat_model, DEFAULT_TP2_MODEL[5:]: tiny_llama(tmp_path / "tiny")}
    with serve_hub(models, host=cluster.address) as hub:
        kube.run("create", "secret", "generic", "hub", f"--from-literal=HF_ENDPOINT={hub.endpoint}")
        model = {"secretRef": {"name": "hub"}, "dtype": "float32"}
        mine = like(tmp_path, f"hf://{CHAT_MODEL}", model=model, engine=COMPILING)
        status, verdicts, table = finish(start(kube, mine, "--gpus=2"))
    assert verdicts == {
        "store": "pass",
        "tokens at TP 1": "pass",
        "wake from zero": "pass",
        "forked workers": "pass",
        "compile cache": "pass",
        "tokens at TP 2": "pass",
        "turns in a pool": "pass",
    }
    assert status == 0
    assert "the same 32 tokens as stock vLLM, on the CPU" in table
    assert "Warning: no GPU was tested" in table
    assert_nothing_is_left(cluster, kube)


@pytest.mark.slow
def test_workers_that_cannot_be_forked_fail_one_check(cluster, kube, pvc, tmp_path):
    engine = {"env": [{"name": "VLLM_WORKER_MULTIPROC_METHOD", "value": "spawn"}]}
    mine = like(tmp_path, "store://unused", model={"dtype": "float32"}, engine=engine)
    source = pvc(tiny_llama(tmp_path / "tiny"))
    for file in (tmp_path / "tiny").iterdir():
        file.chmod(0o644)
    status, verdicts, table = finish(start(kube, mine, f"--model={source}"))
    assert (status, verdicts.pop("forked workers")) == (1, "FAIL")
    assert "FAIL" not in verdicts.values()
    assert "VLLM_WORKER_MULTIPROC_METHOD" in table
    assert "`engine.fastStart: false`" in table
    assert_nothing_is_left(cluster, kube)


@pytest.mark.slow
def test_an_interrupted_run_removes_its_shards_and_not_a_deployments(cluster, kube, tmp_path):
    cluster.bucket.upload(tiny_llama(tmp_path / "tiny"), f"{kube.namespace}/tiny")
    kube.apply(model_deployment("mine", "store://tiny"))
    kube.wait("sld", "mine", lambda found: found["status"]["artifacts"][0]["state"] == "Ready")
    kube.delete("sld", "mine")
    wait_for(lambda: not kube.list("pods"), "its pods to go")
    before = stored(cluster, kube)
    process = start(kube, "--model=store://tiny", stderr=subprocess.PIPE)

    def has_shards():
        return any(key.endswith("manifest.json") for key in stored(cluster, kube) - before)

    wait_for(has_shards, "the self-test's own shards", timeout=600)
    process.stderr.close()  # as when Ctrl-C has also ended a `tee`
    process.send_signal(signal.SIGINT)
    assert finish(process)[1] == {"store": "pass", "tokens at TP 1": "skip"}
    assert_nothing_is_left(cluster, kube, before)
