"""The chart's `prePull` values, which keep images on nodes."""

import json
import shutil

import pytest
import yaml

from sandbox.paths import CHART
from tests.support.helm import helm_template

ON = "--set=prePull.enabled=true"


def rendered(*options, chart=CHART):
    """Renders the chart, and returns its objects by kind."""
    done = helm_template(*options, chart=chart)
    assert done.returncode == 0, done.stderr
    return {each["kind"]: each for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each}


def pod(*options):
    return rendered(ON, *options)["DaemonSet"]["spec"]["template"]["spec"]


def test_it_is_off_by_default_and_turning_it_on_changes_nothing_else():
    off, on = rendered(), rendered(ON)
    assert on.keys() - off.keys() == {"DaemonSet"}
    assert {kind: on[kind] for kind in off} == off


def test_it_works_with_the_last_releases_values(tmp_path):
    older = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((older / "values.yaml").read_text())
    del values["prePull"]
    (older / "values.yaml").write_text(yaml.safe_dump(values))
    assert rendered(chart=older) == rendered()
    assert rendered(ON, chart=older) == rendered(ON)


def test_each_image_runs_once_with_no_gpu_and_no_token():
    spec = pod("--set=engine.image=vllm:2", "--set=prePull.extraImages={vllm:1,vllm:2,other:1}")
    assert [each["image"] for each in spec["containers"]] == ["vllm:2", "vllm:1", "other:1"]
    assert spec["automountServiceAccountToken"] is False
    for container in spec["containers"]:
        assert container["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]
        assert container["resources"]["requests"] == {"cpu": "1m", "memory": "8Mi"}
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}


def test_the_placement_and_the_pull_secrets_reach_the_pod():
    term = {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}
    placement = {
        "nodeSelector": {"nvidia.com/gpu.present": "true"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}
            }
        },
        "priorityClassName": "low",
    }
    options = [f"--set-json=prePull.{name}={json.dumps(each)}" for name, each in placement.items()]
    spec = pod(*options, "--set=imagePullSecrets[0].name=registry")
    assert {name: spec[name] for name in placement} == placement
    assert spec["imagePullSecrets"] == [{"name": "registry"}]


@pytest.mark.parametrize(("given", "user"), [("2000", 2000), ("none", None)])
def test_the_pods_run_as_the_charts_user(given, user):
    context = pod(f"--set=pods.user={given}")["securityContext"]
    assert (context.get("runAsUser"), context["runAsNonRoot"]) == (user, True)


def test_the_operators_selector_does_not_match_the_pods():
    found = rendered(ON)
    labels = found["DaemonSet"]["spec"]["template"]["metadata"]["labels"]
    assert not found["Deployment"]["spec"]["selector"]["matchLabels"].items() <= labels.items()


@pytest.mark.parametrize(
    "value", ['enabled="yes"', 'extraImages="a:1"', 'extraImages=[""]', 'image="a:1"']
)
def test_a_bad_value_is_refused(value):
    done = helm_template(f"--set-json=prePull.{value}")
    assert done.returncode
    assert value.partition("=")[0] in done.stderr
