"""What the examples and the manual show is accepted, and what they promise of RBAC holds."""

import json
import re
import subprocess

import pytest
import yaml

from sandbox.chart import OPERATOR_NAMESPACE, RELEASE
from sandbox.kubectl import KubectlError
from sandbox.paths import CHECKOUT
from tests.support.manifests import model_deployment

OTHER_TOOLS = (
    "argoproj.io/",
    "kustomize.config.k8s.io/",
    "gateway.networking.",
    "inference.networking.",
)


def documents():
    for file in sorted((CHECKOUT / "examples").rglob("*.yaml")):
        if not (file.parent / "kustomization.yaml").exists():  # test_gitops.py applies those
            yield file, file.read_text()
    for page in (CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))):
        for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL):
            yield page, block


def whole(found):
    """Returns a complete manifest for a YAML block of the manual, or None if it is not one.

    A block that has only a `spec` is completed as a ModelDeployment.
    """
    if set(found) == {"spec"}:
        return model_deployment(**found["spec"])
    ours = "apiVersion" in found and not found["apiVersion"].startswith(OTHER_TOOLS)
    return found if ours else None


def test_every_example_and_every_manifest_in_the_manual_applies(kube):
    applied = set()
    for file, text in documents():
        for manifest in filter(None, map(whole, filter(None, yaml.safe_load_all(text)))):
            manifest["metadata"].pop("namespace", None)
            try:
                kube.run("apply", "--dry-run=server", "--filename=-", input=json.dumps(manifest))
            except KubectlError as error:
                pytest.fail(f"{file}: {error}")
            applied.add(manifest["kind"])
    assert {
        "ModelDeployment",
        "ModelBatch",
        "ModelEvaluation",
        "ModelGateway",
        "EnginePool",
    } <= applied


@pytest.mark.parametrize(
    ("request_words", "allowed"),
    [
        ("create jobs", True),
        ("get secrets", False),
        ("list secrets", False),
        ("watch secrets", False),
        ("patch secrets", False),
        ("create pods --subresource=exec", False),
        ("patch modeldeployments", False),
        ("create rolebindings", False),
    ],
)
def test_the_operator_has_no_right_that_it_does_not_need(cluster, request_words, allowed):
    operator = f"--as=system:serviceaccount:{OPERATOR_NAMESPACE}:{RELEASE}"
    answer = subprocess.run(
        ["kubectl", "auth", "can-i", *request_words.split(), operator], capture_output=True
    )
    assert answer.stdout.split()[0] == (b"yes" if allowed else b"no")
