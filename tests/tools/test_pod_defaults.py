"""The chart's `pods` values, as they reach the operator's own pod and its settings."""

import shutil
import ssl

import pytest
import yaml

from sandbox.paths import CHART
from shardlift_operator.api.settings import Settings
from tests.support.company import Authority
from tests.support.helm import helm_template


def installed(*options, chart=CHART):
    """Renders the chart.

    Returns the `pods` defaults in its settings, and the operator's pod spec.
    """
    done = helm_template(*options, chart=chart)
    assert done.returncode == 0, done.stderr
    found = {each["kind"]: each for each in yaml.load_all(done.stdout, yaml.CSafeLoader) if each}
    settings = Settings.model_validate(yaml.safe_load(found["ConfigMap"]["data"]["settings.yaml"]))
    return settings.pods, found["Deployment"]["spec"]["template"]["spec"]


def test_the_defaults_are_the_operators_own_also_with_the_last_releases_values(tmp_path):
    older = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((older / "values.yaml").read_text())
    del values["pods"]["proxy"]["httpSecret"], values["pods"]["proxy"]["httpsSecret"]
    (older / "values.yaml").write_text(yaml.safe_dump(values))
    defaults, pod = installed()
    assert (defaults.without_defaults(), pod["securityContext"]["runAsUser"]) == ({}, 1000)
    assert installed(chart=older) == (defaults, pod)


@pytest.mark.parametrize(("given", "user"), [("1000680000", 1000680000), ("none", None)])
def test_the_user_holds_for_the_operator_too(tmp_path, given, user):
    # From a file, Helm reads a number as a float, and would print a large one as 1.00068e+09.
    (tmp_path / "values.yaml").write_text(f"pods: {{user: {given}}}")
    defaults, pod = installed(f"--values={tmp_path / 'values.yaml'}")
    context = pod["securityContext"]
    assert (defaults.user, context.get("runAsUser"), context.get("runAsGroup")) == (user,) * 3


def test_the_proxy_is_named_in_both_spellings_and_spares_the_cluster():
    proxy = '{"https": "http://a:p$(x)@proxy:3128", "noProxy": " .corp, 10.0.0.0/8,\\n.svc,"}'
    defaults, pod = installed(f"--set-json=pods.proxy={proxy}")
    direct = "localhost,127.0.0.1,.svc,.cluster.local,.corp,10.0.0.0/8"
    upper = {"HTTPS_PROXY": "http://a:p$(x)@proxy:3128", "NO_PROXY": direct}
    assert defaults.env == upper | {name.lower(): value for name, value in upper.items()}
    own = {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}
    assert own["no_proxy"] == f"{direct},$(KUBERNETES_SERVICE_HOST)"
    assert own["https_proxy"] == "http://a:p$$(x)@proxy:3128"


def test_a_proxy_from_a_secret_is_only_named_in_the_operators_pod_and_settings():
    proxy = '{"httpsSecret": {"name": "egress"}, "httpSecret": {"name": "plain", "key": "a"}}'
    defaults, pod = installed(f"--set-json=pods.proxy={proxy}")
    upper = {
        "HTTPS_PROXY": {"name": "egress", "key": "url"},
        "HTTP_PROXY": {"name": "plain", "key": "a"},
    }
    entries = upper | {name.lower(): entry for name, entry in upper.items()}
    assert defaults.without_defaults()["secretEnv"] == entries
    assert defaults.env.keys() == {"NO_PROXY", "no_proxy"}
    own = {each["name"]: each for each in pod["containers"][0]["env"]}
    assert {name: own[name]["valueFrom"]["secretKeyRef"] for name in entries} == entries
    assert own["no_proxy"]["value"].endswith(",$(KUBERNETES_SERVICE_HOST)")


def test_the_operator_has_minutes_to_start():
    probe = installed()[1]["containers"][0]["startupProbe"]
    assert probe["periodSeconds"] * probe["failureThreshold"] >= 300


def test_an_authority_is_the_same_however_its_file_was_saved(tmp_path):
    pem, file = Authority(tmp_path).pem, tmp_path / "saved.pem"
    key = (tmp_path / "ca.key").read_text()
    file.write_bytes(
        f"\ufeff# Zürich root\n\n{pem}{key}\n{pem.strip()}".replace("\n", "\r\n").encode()
    )
    defaults, _ = installed(f"--set-file=pods.ca={file}")
    assert defaults.ca == pem * 2
    assert len(ssl.create_default_context(cadata=defaults.ca).get_ca_certs()) == 1


def test_resources_reach_the_operator():
    defaults, _ = installed("--set=pods.resources.slicer.limits.cpu=8")
    assert defaults.resources["slicer"].limits == {"cpu": "8"}


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("pods.ca=ca.crt", "--set-file pods.ca"),
        ("pods.user=0", "user"),
        ("pods.user=nobody", "user"),
        ("pods.proxy.https=proxy:3128", "https"),
        ("pods.proxy.https=http://a,pods.proxy.httpsSecret.name=b", "Set only one of pods.proxy"),
        ("pods.proxy.httpSecret.name=My Secret", "name"),
        ("pods.resources.engine.limits.cpu=1", "engine"),
        ("pods.resources.slicer.limits.memory=4GB", "memory"),
    ],
)
def test_a_bad_value_is_refused_before_anything_is_installed(value, words):
    done = helm_template(f"--set={value}")
    assert done.returncode
    assert words in done.stderr
