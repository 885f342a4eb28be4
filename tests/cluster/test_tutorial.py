"""Runs the `sh` blocks of docs/tutorial.md in order, in one shell, with real vLLM.

A `text` block on the page must match the end of what the `sh` block before it prints. The test
differs from a reader only in these ways:

- It gives the variables of the page's first step the embedded cluster's values.
- It skips the block that builds and pushes the image, since the nodes already have one.
- It reads the models from the store, since no route leads to the hub, and serves them in float32,
  which vLLM's kernels support on every CPU.
"""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from dataclasses import dataclass

import pytest

from sandbox import chart, images
from sandbox.paths import CHAT_MODEL, CHECKOUT, EMBEDDING_MODEL, RERANK_MODEL, model_folder
from sandbox.store import ACCESS_KEY, REGION, SECRET_KEY
from sandbox.waiting import wait_for
from tests.cluster.conftest import VALUES, describe
from tests.support.manifests import merged

PAGE = (CHECKOUT / "docs/tutorial.md").read_text()
NAMESPACE = "tutorial"
MODELS = [CHAT_MODEL, EMBEDDING_MODEL, RERANK_MODEL]
HUB_SOURCE = re.compile(r"^( +)source: hf://(\S+)$", re.MULTILINE)
NOT_RUN = 'docker build -t "$IMAGE" .\ndocker push "$IMAGE"\n'


@dataclass
class Block:
    """An `sh` block of the page, and the end of its output as the page shows it."""

    commands: str
    shown: str = ""


def read_blocks():
    blocks = []
    for language, text in re.findall(r"```(\w*)\n(.*?)```", PAGE, re.DOTALL):
        if language == "sh":
            blocks.append(Block(text))
        else:
            assert language == "text" and not blocks[-1].shown, f"nothing would check:\n{text}"
            blocks[-1].shown = text
    return blocks


def ends_as_shown(printed, shown):
    """Whether `printed` ends with the lines of `shown`, in which `...` stands for any text."""

    def lines(text):
        return [" ".join(line.split()) for line in text.strip().splitlines()]

    def matches(line, wanted):
        return re.fullmatch(".*".join(re.escape(p.strip()) for p in wanted.split("...")), line)

    found, wanted = lines(printed), lines(shown)
    return len(found) >= len(wanted) and all(map(matches, reversed(found), reversed(wanted)))


class Shell:
    """One bash for the whole page, so that variables and the port forward outlast their block."""

    def __init__(self, process, folder):
        self._process, self._folder = process, folder

    def run(self, commands):
        """Returns the commands' standard output. Fails the test if one of them fails."""
        script, output, done = (self._folder / name for name in ("block.sh", "output", "done"))
        script.write_text(commands)
        done.unlink(missing_ok=True)
        print(f"\n$ {commands}", flush=True)
        line = "source {} </dev/null >{}; touch {}".format(
            *(shlex.quote(str(file)) for file in (script, output, done))
        )
        print(line, file=self._process.stdin, flush=True)
        try:
            wait_for(
                lambda: done.exists() or self._process.poll() is not None, commands, timeout=900
            )
        finally:
            print(output.read_text(), flush=True)
        assert done.exists(), f"bash exited with status {self._process.returncode} in:\n{commands}"
        return output.read_text()


@pytest.fixture
def empty_cluster(cluster, own_release):
    """The session's cluster with no operator and no CRDs. `own_release` installs them again."""
    kube, system = cluster.kubectl(NAMESPACE), chart.OPERATOR_NAMESPACE
    cluster.helm("uninstall", chart.RELEASE, f"--namespace={system}")
    kube.run("delete", f"--filename={CHECKOUT / 'crds'}", "--timeout=300s")
    kube.delete("namespace", system)
    yield cluster
    if kube.find("namespace", NAMESPACE):  # the test failed before the page's own clean-up
        print(*describe(kube), sep="\n")
        kube.delete("namespace", NAMESPACE, wait=False)
        kube.run("delete", "pods", "--all", "--grace-period=1", "--wait=false")
    cluster.bucket.delete(f"{NAMESPACE}/")


@pytest.fixture
def shell(empty_cluster, tmp_path):
    """A shell at the root of the checkout, whose kubectl and helm reach the cluster."""
    for program in ("curl", "jq"):
        assert shutil.which(program), f"{program} is missing. On Debian: apt-get install {program}"
    with subprocess.Popen(
        ["bash", "-euo", "pipefail"],
        cwd=CHECKOUT,
        stdin=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        yield Shell(process, tmp_path)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # a failure leaves the port forward running


def sandbox_variables(cluster, folder):
    """Returns the values for the page's first step, in bash's syntax."""
    engine = merged(chart.chart_values(cluster), VALUES)["engine"]
    values = folder / "values.json"
    store = {"endpoint": cluster.bucket.store.endpoint}
    values.write_text(json.dumps({"engine": engine, "store": store}))
    return {
        "IMAGE": images.SHARDLIFT,
        "BUCKET": cluster.bucket.uri,
        "REGION": REGION,
        "KEY_ID": ACCESS_KEY,
        "SECRET_KEY": SECRET_KEY,
        "HELM_FLAGS": f"(--values {shlex.quote(str(values))})",
    }


def follow(shell, block):
    """Runs a block, and checks its output against the page."""
    commands = HUB_SOURCE.sub(r"\1source: store://\2\n\1dtype: float32", block.commands)

    def prints_what_is_shown():
        return ends_as_shown(shell.run(commands), block.shown)

    if commands.startswith(f"kubectl -n {NAMESPACE} get "):
        # A status can trail an answer by a moment, which a reader is too slow to notice.
        wait_for(prints_what_is_shown, f"this output:\n{block.shown}", timeout=30, interval=2)
    else:
        assert prints_what_is_shown(), f"after:\n{commands}\nthe page shows:\n{block.shown}"


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_the_tutorial_prints_what_it_shows_and_leaves_the_cluster_empty(
    empty_cluster, shell, tmp_path
):
    settings, build, *blocks = read_blocks()
    variables = sandbox_variables(empty_cluster, tmp_path)
    assert re.findall(r"^(\w+)=", settings.commands, re.MULTILINE) == list(variables)
    assert build.commands == NOT_RUN
    assert [model for _, model in HUB_SOURCE.findall(PAGE)] == MODELS
    for model in MODELS:
        empty_cluster.bucket.upload(model_folder(model), f"{NAMESPACE}/{model}")

    shell.run(settings.commands)
    shell.run("".join(f"{name}={value}\n" for name, value in variables.items()))
    for block in blocks:
        follow(shell, block)

    left = shell.run("kubectl get namespaces,crds,clusterroles,clusterrolebindings --output=name")
    assert not [name for name in left.split() if "shardlift" in name or name.endswith("/tutorial")]
    assert any(key.endswith("/manifest.json") for key in empty_cluster.bucket.keys(f"{NAMESPACE}/"))
