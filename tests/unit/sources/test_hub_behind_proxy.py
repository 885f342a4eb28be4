"""A container reaches the hub through a proxy that signs with a private authority."""

import os
import ssl
import subprocess
import sys

import certifi
import pytest

from shardlift.contract.layout import CA_VARIABLE, INSPECT_COMMAND
from shardlift.contract.model import ModelSettings, Source
from shardlift.contract.tasks import TASK_VARIABLE, InspectTask
from tests.support.checkpoints import tiny_llama
from tests.support.company import HUB_HOST, Authority, intercepting_proxy
from tests.support.faulty_store import faulty_store
from tests.support.hub import serve_hub
from tests.support.tls_proxy import tls_proxy


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def inspect(authority, tmp_path):
    work = InspectTask(source=Source(uri="hf://acme/tiny"), settings=ModelSettings())
    with (
        serve_hub({"acme/tiny": tiny_llama(tmp_path / "model")}) as hub,
        intercepting_proxy(authority, hub) as (url, _),
    ):
        environment = {
            "HOME": tmp_path,
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "TMPDIR": tmp_path,
            "HTTPS_PROXY": url,
            "HF_ENDPOINT": f"https://{HUB_HOST}",
            TASK_VARIABLE: work.model_dump_json(),
        }
        yield lambda given: subprocess.run(
            [sys.executable, *INSPECT_COMMAND[1:]],
            env=environment | given,
            capture_output=True,
            text=True,
        )


def roots(file):
    return set(ssl.create_default_context(cafile=file).get_ca_certs(binary_form=True))


def test_the_private_authority_is_trusted_and_the_public_ones_still_are(
    inspect, authority, tmp_path
):
    done = inspect({CA_VARIABLE: os.fspath(authority.file)})
    assert done.returncode == 0, done.stderr
    [bundle] = tmp_path.glob("*bundle*")
    assert roots(bundle) == roots(certifi.where()) | roots(authority.file)


def test_without_it_the_failure_names_the_value_to_set(inspect):
    done = inspect({})
    assert done.returncode
    assert f"{HUB_HOST} cannot be verified" in done.stderr
    assert "pods.ca" in done.stderr


@pytest.mark.parametrize("dot", ["", "."])
def test_the_proxy_may_itself_be_reached_over_tls(inspect, authority, tmp_path, dot):
    with (
        serve_hub({"acme/tiny": tmp_path / "model"}) as hub,
        faulty_store(hub.endpoint, authority.tls) as front,
        tls_proxy(authority.tls) as proxy,
    ):
        address = f"{HUB_HOST}{dot}:{front.server_port}"
        given = {"HTTPS_PROXY": proxy.url, "HF_ENDPOINT": f"https://{address}"}
        done = inspect(given | {CA_VARIABLE: os.fspath(authority.file)})
    assert done.returncode == 0, done.stderr
    assert {method for method, _ in proxy.asked} == {"CONNECT"}
