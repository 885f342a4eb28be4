"""A sidecar may not take a port that its pod uses. tests/tools asks the API server the same."""

import pytest

from shardlift_operator.api.base import Resource
from shardlift_operator.cli.manifests.validation import validate
from tests.support.pod_options import FREE_PORTS, TAKEN_PORTS


@pytest.mark.parametrize(("manifest", "words"), TAKEN_PORTS)
def test_a_port_that_the_pod_uses_is_refused(manifest, words):
    [mistake] = validate(manifest)
    assert words in mistake.message


@pytest.mark.parametrize("manifest", FREE_PORTS)
def test_a_port_that_only_other_pods_use_is_accepted(manifest):
    assert isinstance(validate(manifest), Resource)
